# A whole configuration. Take from it what yours lacks.
route:
  receiver: operators
  # One message for a service, however many hosts it leaks on.
  group_by: [alertname, service]
  group_wait: 30s
  routes:
    - matchers: [severity = info]
      receiver: nobody

inhibit_rules:
  # The forecast says the same, with the time left.
  - source_matchers: [alertname = MemfloorOOMForecast]
    target_matchers: [alertname = MemfloorLeak]
    equal: [instance, service]

receivers:
  - name: nobody
  - name: operators
    webhook_configs:
      - url: http://localhost:5001/
