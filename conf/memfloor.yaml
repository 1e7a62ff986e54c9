# memfloor's settings, at their defaults. The agent needs no file: keep only what you change.
# Check an edit with `memfloord --check-config`, and apply it with SIGHUP or
# `systemctl reload memfloord`. Before adding a secret: chgrp memfloor, chmod 640.

# Time between samples.
interval: 10s

pressure:
  # While tasks wait for memory for more than this share of the time, samples come at this
  # interval and go to the disk at once. 100% turns that off.
  threshold: 10%
  interval: 1s

store:
  # The directory of the recording. The default is LOCALSTATEDIR/lib/memfloor.
  # Under systemd, another one must also be in the unit's ReadWritePaths.
  #path: /var/lib/memfloor
  # Old samples are thinned, so that max_age fits into max_size.
  max_size: 1GiB
  max_age: 30d

http:
  # ADDRESS:PORT or off.
  listen: 127.0.0.1:9471
  # What anybody may ask: health (/healthz), metrics (/metrics too) or all.
  public: metrics
  # The rest needs this token. Without one, it answers only on loopback,
  # and only to root, the store's owner and its group.
  #token_file: /etc/memfloor/token
  # TLS. SIGHUP reads these files and the token again.
  #cert_file: /etc/memfloor/tls.crt
  #key_file: /etc/memfloor/tls.key

# Each collector is auto, on or off. `memfloor doctor` lists them.
#collectors:
#  pmc: off

pmc:
  # Performance counters of the CPU cores, by their libpfm4 names.
  events: [cycles, instructions, LLC-load-misses, dTLB-load-misses]

host:
  # In a container, where the host's /, /proc and /sys are mounted.
  root: /
  proc_root: /proc
  sys_root: /sys

process:
  # Arguments can hold secrets.
  record_arguments: off
  # Watch only this PID and its descendants. 0 watches every process.
  only_under: 0
  # The longest that a sleeping process or an idle cgroup goes unread.
  refresh: 1m
  # Read processes through a BPF task iterator: auto (while that is cheaper), on or off.
  bpf: auto

detector:
  # How long memory must rise to be called a leak without other evidence.
  min_duration: 20m
  # The smallest rise of the memory floor that counts.
  min_growth: 3MiB

escalation:
  # What is done to diagnose a leak: off, passive (only reads) or probes.
  auto: passive
  # Pause a suspect JVM for class histograms. Only ZGC and Shenandoah need them.
  force_gc: off
  # The length of a sample with stacks.
  duration: 30s
  # The CPU that all investigations together may use.
  budget: 5%

# Exceptions for some services. Every matching rule applies, and later rules win.
#services:
#  - match: {unit: redis-server}
#    expected_size: 4GiB
#  - match: {user: ci, name: "cc1*"}
#    ignore: true

alerts:
  # Set any number of these five, and try them with `memfloor test-alert`.
  # The webhook URLs of Slack (an incoming webhook) and of Teams (a workflow).
  slack: off
  teams: off
  # An integration key for Events API v2.
  pagerduty: off
  #pagerduty_url: https://events.eu.pagerduty.com
  # Each alert is posted here as JSON.
  webhook: off
  #headers: ["Authorization: Bearer TOKEN"]
  #ca_file: /etc/memfloor/ca.pem
  # A program and its arguments. It gets the same JSON on its standard input.
  command: off
  # The lowest severity that alerts: info, warning or critical.
  severity: warning
  timeout: 10s
  retry_for: 1h

# What to do about a confirmed leak: cap, signal or command. Every matching rule applies.
#actions:
#  - match: {unit: shop}
#    severity: critical
#    command: [systemctl, restart, shop]
#    dry_run: on
#  - match: {name: "php-fpm*"}
#    signal: QUIT
#    cooldown: 5m
#  - match: {unit: batch}
#    severity: warning
#    cap: +512MiB
