apiVersion: 1

providers:
  - name: smc-stream
    folder: smc-stream
    type: file
    options:
      path: /etc/grafana/dashboards
