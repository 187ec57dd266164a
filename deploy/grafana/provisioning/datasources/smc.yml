apiVersion: 1

datasources:
  - name: smc results
    uid: smc-influxdb
    type: influxdb
    access: proxy
    url: $SMC_INFLUX_URL
    isDefault: true
    jsonData:
      dbName: $SMC_INFLUX_DATABASE
      version: InfluxQL
      httpMode: GET
      timeInterval: 1m
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Token $SMC_INFLUX_TOKEN

  - name: smc metrics
    uid: smc-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
