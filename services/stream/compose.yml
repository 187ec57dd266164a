# Runs the pipeline. Its state is in Kafka, so it needs no volume for that.
services:
  stream:
    extends: { file: ../common.yml, service: smc }
    command: [stream]
