"""The real servers and the services on loopback, without Docker: for `make up`, tests and benchmarks."""
