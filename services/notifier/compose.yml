# Delivers alerts to Alertmanager, and to a webhook if one is set.
services:
  notifier:
    extends: { file: ../common.yml, service: smc }
    command: [notifier]
    environment:
      SMC_ALERTMANAGER_URL: http://alertmanager:9093
      SMC_WEBHOOK_URL: ${SMC_WEBHOOK_URL:-}
      SMC_WEBHOOK_TOKEN: ${SMC_WEBHOOK_TOKEN:-}
