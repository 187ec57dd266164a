"""HTTP and MQTT, for `serve` and `gateway` alike. Both acknowledge a message only once it is stored."""
