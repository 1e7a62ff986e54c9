# A whole configuration. Take from it what yours lacks.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - host.rules.yml
  - fleet.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["localhost:9093"]

scrape_configs:
  - job_name: memfloor
    # `service`, `namespace`, `pod` and `container` name what is watched, not the agent.
    honor_labels: true
    static_configs:
      - targets: ["localhost:9471"]
