# Compares the hosts that run one program of a service, build by build. Each rule
# reads those above it, so they stay in one group.
groups:
  - name: memfloor-fleet
    rules:
      # 1 where the build leaks, and 0 where it only runs.
      - record: instance_build:memfloor_leaking:bool
        expr: |
          group by (instance, service, program, build_id) (memfloor_leak_incidents{kind="process", state="leaking"})
          or 0 * group by (instance, service, program, build_id) (memfloor_program_info)

      - record: build:memfloor_hosts:count
        expr: count without (instance) (instance_build:memfloor_leaking:bool)

      - record: build:memfloor_leaking_hosts:count
        expr: sum without (instance) (instance_build:memfloor_leaking:bool)

      - record: build:memfloor_leaking_hosts:ratio
        expr: build:memfloor_leaking_hosts:count / build:memfloor_hosts:count

      # The same share among the program's other builds, where there are any.
      - record: build:memfloor_leaking_hosts_of_other_builds:ratio
        expr: |
          (
            sum without (build_id) (build:memfloor_leaking_hosts:count)
            - ignoring (build_id) group_right () build:memfloor_leaking_hosts:count
          ) / (
            sum without (build_id) (build:memfloor_hosts:count)
            - ignoring (build_id) group_right () build:memfloor_hosts:count > 0
          )

      - alert: MemfloorReleaseLeaks
        expr: |
          build:memfloor_leaking_hosts:ratio >= 0.5
          and build:memfloor_leaking_hosts:count >= 2
          and build:memfloor_leaking_hosts_of_other_builds:ratio <= 0.1
        labels:
          severity: warning
        annotations:
          summary: "Build {{ $labels.build_id }} of {{ $labels.service }} leaks on {{ $value | humanizePercentage }} of its hosts, unlike the other builds"
          description: "Look at what this release changed, or roll it back."

      - alert: MemfloorServiceLeaks
        expr: |
          build:memfloor_leaking_hosts:ratio >= 0.5
          and build:memfloor_leaking_hosts:count >= 2
          unless build:memfloor_leaking_hosts_of_other_builds:ratio <= 0.1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} leaks on {{ $value | humanizePercentage }} of the hosts that run this build"
          description: "No other build that runs now is clear of it. Run `memfloor leaks` on one of the hosts."

      - alert: MemfloorOneHostLeaks
        expr: |
          instance_build:memfloor_leaking:bool == 1
          and ignoring (instance) (build:memfloor_leaking_hosts:count == 1 and build:memfloor_hosts:count >= 3)
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.service }} leaks on {{ $labels.instance }}, and on no other host that runs this build"
          description: "Look at what differs there: its traffic, its data or its configuration."

      - record: bug:memfloor_hosts:count
        expr: count by (service, program, build_id, signature) (memfloor_leak_signature_info)

      # The builds that have it, and the others that run, tell which release brought it.
      - alert: MemfloorSameBug
        expr: bug:memfloor_hosts:count >= 2
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.service }} has the same bug, {{ $labels.signature }}, on {{ $value }} hosts that run build {{ $labels.build_id }}"
          description: "Run `memfloor leaks` on any one of them for the code responsible."
