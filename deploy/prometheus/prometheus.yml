global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{ targets: ["alertmanager:9093"] }]

# A service's name resolves to an address for each of its copies.
scrape_configs:
  - job_name: gateway
    dns_sd_configs: [{ names: [gateway], type: A, port: 9470 }]
  - job_name: ingest
    dns_sd_configs: [{ names: [ingest], type: A, port: 9470 }]
  - job_name: stream
    dns_sd_configs: [{ names: [stream], type: A, port: 9470 }]
  - job_name: writer
    dns_sd_configs: [{ names: [writer], type: A, port: 9470 }]
  - job_name: notifier
    dns_sd_configs: [{ names: [notifier], type: A, port: 9470 }]
  - job_name: trainer
    dns_sd_configs: [{ names: [trainer], type: A, port: 9470 }]
