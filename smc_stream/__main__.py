from smc_stream.cli import main

main()
