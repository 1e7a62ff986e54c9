# promtool test rules rules.test.yml
rule_files: [host.rules.yml, fleet.rules.yml]

tests:
  - name: a leak alerts with its severity, and ends with its series
    interval: 1m
    input_series:
      - series: memfloor_leak_incidents{instance="a", service="shop", signal="memory", state="leaking", severity="warning"}
        values: 1 1 stale
      - series: memfloor_leak_incidents{instance="a", service="shop", signal="memory", state="leaking", severity="critical"}
        values: _ _ 1 1 stale
      - series: memfloor_leak_incidents{instance="a", service="slow", signal="memory", state="leaking", severity="info"}
        values: 1x5
      - series: memfloor_leak_incidents{instance="a", service="new", signal="memory", state="suspect", severity="warning"}
        values: 1x5
    alert_rule_test:
      - eval_time: 1m
        alertname: MemfloorLeak
        exp_alerts:
          - exp_labels: {instance: a, service: shop, signal: memory, state: leaking, severity: warning}
            exp_annotations: &leak
              summary: shop leaks memory on a
              description: Run `memfloor leaks` there for the rate, the time left and the code responsible.
      - eval_time: 3m
        alertname: MemfloorLeak
        exp_alerts:
          - exp_labels: {instance: a, service: shop, signal: memory, state: leaking, severity: critical}
            exp_annotations: *leak
      - {eval_time: 4m, alertname: MemfloorLeak}

  - name: a forecast alerts within four hours of a kill, unless the agent finds it harmless
    interval: 1m
    input_series:
      - series: memfloor_leak_time_to_kill_seconds{instance="a", service="shop", severity="warning"}
        values: 14460 14400 14340
      - series: memfloor_leak_time_to_kill_seconds{instance="a", service="warming-up", severity="info"}
        values: 900x2
    alert_rule_test:
      - {eval_time: 1m, alertname: MemfloorOOMForecast}
      - eval_time: 2m
        alertname: MemfloorOOMForecast
        exp_alerts:
          - exp_labels: {instance: a, service: shop, severity: warning}
            exp_annotations:
              summary: shop on a runs out of memory in 3h 59m 0s
              description: Run `memfloor leaks` there, and `memfloor sample PID` before a restart takes the evidence.

  - name: the first kill alerts, with or without a name, for 15 minutes
    interval: 1m
    input_series:
      - series: memfloor_last_oom_kill_timestamp_seconds{instance="a", service="shop"}
        values: _ _ 100x30
      - series: memfloor_last_oom_kill_timestamp_seconds{instance="b"}
        values: _ _ 110x30
    alert_rule_test:
      - eval_time: 2m
        alertname: MemfloorOOMKill
        exp_alerts:
          - exp_labels: {instance: a, service: shop, severity: critical}
            exp_annotations:
              summary: The OOM killer ended shop on a
              description: &killed Run `memfloor leaks --all` there for the limit and for what grew.
          - exp_labels: {instance: b, severity: critical}
            exp_annotations: {summary: The OOM killer ended a process on b, description: *killed}
      - {eval_time: 17m, alertname: MemfloorOOMKill}

  - name: an agent that is down, stalled, blind or not recording alerts, but not for a moment of it
    interval: 1m
    input_series:
      - {series: 'up{job="memfloor", instance="down"}', values: 0x20}
      - {series: 'up{job="memfloor", instance="restarted"}', values: 1x18 0 0}
      - {series: 'up{job="other", instance="down"}', values: 0x20}
      - {series: 'memfloor_stalled{instance="stalled"}', values: 1x20}
      - {series: 'memfloor_stalled{instance="slow"}', values: 0x19 1}
      - {series: 'memfloor_collector_state{instance="blind", collector="process", state="partial"}', values: 1x20}
      - {series: 'memfloor_collector_state{instance="fine", collector="process", state="ok"}', values: 1x20}
      - {series: 'memfloor_collector_state{instance="fine", collector="pmc", state="denied"}', values: 1x20}
      - {series: 'memfloor_lost_samples_total{instance="full"}', values: 0+6x20}
      - {series: 'memfloor_lost_samples_total{instance="once"}', values: 0x17 3x2}
    alert_rule_test:
      - eval_time: 20m
        alertname: MemfloorDown
        exp_alerts:
          - exp_labels: {job: memfloor, instance: down, severity: warning}
            exp_annotations: {summary: memfloor on down cannot be scraped}
      - eval_time: 20m
        alertname: MemfloorStalled
        exp_alerts:
          - exp_labels: {instance: stalled, severity: warning}
            exp_annotations: {summary: "memfloor on stalled takes no samples, so its verdicts are old"}
      - eval_time: 20m
        alertname: MemfloorBlind
        exp_alerts:
          - exp_labels: {instance: blind, collector: process, state: partial, severity: warning}
            exp_annotations:
              summary: "memfloor on blind may miss leaks: its process collector is in the state partial"
              description: Run `memfloor doctor` there for the cause and the remedy.
      - eval_time: 20m
        alertname: MemfloorNotRecording
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations:
              summary: memfloor on full still judges, but cannot store its samples
              description: Run `memfloor status` there for the store's error.

  - name: a bad release stands out, until the old build leaks too
    interval: 1m
    input_series:
      - {series: 'memfloor_program_info{instance="a", service="shop", build_id="new"}', values: 1x2}
      - {series: 'memfloor_program_info{instance="c", service="shop", build_id="new"}', values: 1x2}
      # b is in mid-rollout: its largest process is still of the old build.
      - {series: 'memfloor_program_info{instance="b", service="shop", build_id="old"}', values: 1x2}
      - {series: 'memfloor_program_info{instance="d", service="shop", build_id="old"}', values: 1x2}
      # Two pods on one host are one host.
      - {series: 'memfloor_leak_incidents{instance="a", service="shop", build_id="new", pod="1", kind="process", state="leaking"}', values: 4x2}
      - {series: 'memfloor_leak_incidents{instance="a", service="shop", build_id="new", pod="2", kind="process", state="leaking"}', values: 1x2}
      - {series: 'memfloor_leak_incidents{instance="b", service="shop", build_id="new", kind="process", state="leaking"}', values: _ 1 1}
      - {series: 'memfloor_leak_incidents{instance="c", service="shop", build_id="new", kind="process", state="suspect"}', values: 1x2}
      - {series: 'memfloor_leak_incidents{instance="d", service="shop", build_id="old", kind="process", state="leaking"}', values: _ _ 1}
    promql_expr_test:
      - eval_time: 1m
        expr: 3 * build:memfloor_leaking_hosts:ratio
        exp_samples:
          - {labels: '{service="shop", build_id="new"}', value: 2}
          - {labels: '{service="shop", build_id="old"}', value: 0}
    alert_rule_test:
      - {eval_time: 0m, alertname: MemfloorReleaseLeaks}
      - eval_time: 1m
        alertname: MemfloorReleaseLeaks
        exp_alerts:
          - exp_labels: {service: shop, build_id: new, severity: warning}
            exp_annotations:
              summary: Build new of shop leaks on 66.67% of its hosts, unlike the other builds
              description: Look at what this release changed, or roll it back.
      - {eval_time: 1m, alertname: MemfloorServiceLeaks}
      - {eval_time: 1m, alertname: MemfloorOneHostLeaks}
      - {eval_time: 2m, alertname: MemfloorReleaseLeaks}
      - eval_time: 2m
        alertname: MemfloorServiceLeaks
        exp_alerts:
          - exp_labels: {service: shop, build_id: new, severity: warning}
            exp_annotations: &everywhere
              summary: shop leaks on 66.67% of the hosts that run this build
              description: No other build that runs now is clear of it. Run `memfloor leaks` on one of the hosts.

  - name: one bad host is no bad release, and a program needs no build id
    interval: 1m
    input_series:
      - {series: 'memfloor_program_info{instance="a", service="shop", program="shop"}', values: 1 1}
      - {series: 'memfloor_program_info{instance="b", service="shop", program="shop"}', values: 1 1}
      - {series: 'memfloor_program_info{instance="c", service="shop", program="shop"}', values: 1 1}
      # The service's start script is no other build of its server.
      - {series: 'memfloor_program_info{instance="a", service="shop", program="start.sh", build_id="sh"}', values: 1 1}
      - {series: 'memfloor_leak_incidents{instance="a", service="shop", program="shop", kind="process", state="leaking"}', values: 1 1}
      - {series: 'memfloor_leak_incidents{instance="b", service="shop", program="shop", kind="process", state="leaking"}', values: _ 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: MemfloorOneHostLeaks
        exp_alerts:
          - exp_labels: {instance: a, service: shop, program: shop, severity: info}
            exp_annotations:
              summary: shop leaks on a, and on no other host that runs this build
              description: "Look at what differs there: its traffic, its data or its configuration."
      - {eval_time: 0m, alertname: MemfloorServiceLeaks}
      - {eval_time: 1m, alertname: MemfloorOneHostLeaks}
      - {eval_time: 1m, alertname: MemfloorReleaseLeaks}
      - eval_time: 1m
        alertname: MemfloorServiceLeaks
        exp_alerts:
          - exp_labels: {service: shop, program: shop, severity: warning}
            exp_annotations: *everywhere

  - name: incidents without series alert together
    interval: 1m
    input_series:
      - {series: 'memfloor_omitted_incidents{instance="a", severity="info"}', values: 70 70}
      - {series: 'memfloor_omitted_incidents{instance="a", severity="warning"}', values: 0 60}
    alert_rule_test:
      - {eval_time: 0m, alertname: MemfloorLeaksOmitted}
      - eval_time: 1m
        alertname: MemfloorLeaksOmitted
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: 60 more incidents on a have no series, and so no alert of their own
              description: Run `memfloor leaks` there for all of them.

  - name: hosts whose leaks have one signature have the same bug
    interval: 1m
    input_series:
      - {series: 'memfloor_leak_signature_info{instance="a", service="shop", program="shop", build_id="new", signature="5f"}', values: 1}
      - {series: 'memfloor_leak_signature_info{instance="b", service="shop", program="shop", build_id="new", signature="5f"}', values: 1}
      - {series: 'memfloor_leak_signature_info{instance="c", service="shop", program="shop", build_id="old", signature="c3"}', values: 1}
    alert_rule_test:
      - eval_time: 0m
        alertname: MemfloorSameBug
        exp_alerts:
          - exp_labels: {service: shop, program: shop, build_id: new, signature: 5f, severity: info}
            exp_annotations:
              summary: shop has the same bug, 5f, on 2 hosts that run build new
              description: Run `memfloor leaks` on any one of them for the code responsible.
