# Refits the models, and promotes one only if it wins.
services:
  trainer:
    extends: { file: ../common.yml, service: smc }
    command: [trainer]
    cpu_shares: 128 # training gives way to the stream
