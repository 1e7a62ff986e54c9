"""Where the RAM is, and leaks in the kernel."""
import json
import os
from pathlib import Path

import pytest

from agent import settings
from harness import MIB, wait_for
from memory_tree import read_tree

PACED = ("--interval", "500ms", *settings(detector__min_duration="5s", detector__min_growth="256KiB"))
MESSAGE_BYTES = 256


def test_known_amounts_land_in_their_parts(zram, cgroup, spawn, subject):
    def run_in(group, script):
        assert spawn(*group.prefix, "/busybox", "sh", "-c", script).wait() == 0
    before = read_tree()
    # Half of each page compresses to nothing.
    Path("/tmp/page").write_bytes(b"".join(os.urandom(2048) + bytes(2048) for _ in range(256)))
    run_in(cgroup("/squeezed.service", limit=4 * MIB), "for i in $(seq 28); do cat /tmp/page; done >/dev/shm/swapped")
    run_in(cgroup("/spool.service"), "fallocate -l 24M /dev/shm/queue")
    holder = subject("holder", "hold", 0, 20, prefix=cgroup("/holder.service").prefix)
    Path("/proc/sys/vm/nr_hugepages").write_text("4")
    try:
        tree = read_tree()
        in_zram = int(Path("/sys/block/zram0/mm_stat").read_text().split()[2])
    finally:
        Path("/proc/sys/vm/nr_hugepages").write_text("0")
        os.remove("/dev/shm/queue")
        os.remove("/dev/shm/swapped")
    wanted = {"zram": in_zram, "tmpfs of spool.service": 24 * MIB, "holder.service": 20 * MIB, "huge pages": 8 * MIB,
              f"holder (pid {holder.pid})": 20 * MIB, "unexplained": before["unexplained"]["bytes"]}
    assert in_zram > 12 * MIB and tree["tmpfs of squeezed.service"]["bytes"] <= 4 * MIB
    assert {part: tree[part]["bytes"] for part in wanted} == pytest.approx(wanted, abs=1.5 * MIB)


def test_pipe_buffers_are_a_cgroups_leak_and_use_up_its_limit(cgroup, agents, subject):
    group = cgroup("/piper.service", limit=100 * MIB)
    agent = agents(*PACED, *settings(escalation__auto="off"))
    subject("piper", "fill-pipe", 3072, 64, prefix=group.prefix)
    leak = agent.wait_for_incident(state="leaking", kind="cgroup")
    assert (leak["signal"], leak["cgroup"], leak["limit"]["name"]) == ("kernel", group.path, group.path)
    assert leak["rate_bytes_per_hour"] == pytest.approx(3 * 3600 * MIB, rel=0.25)
    assert leak["limit"]["headroom"] < 100 * MIB - 0.9 * leak["floor"] < 92 * MIB


def test_a_leak_is_named_beside_churn_by_the_agent_and_by_hand(messages, cgroup, agents, subject):
    # The same stack and cache as the leak's, and another stack whose objects are freed without a tracepoint.
    subject("twin", "send-messages", 2000, 1)
    subject("churner", "churn-kernel", 1000)
    group = cgroup("/leaker.service")
    agent = agents(*PACED, *settings(escalation__auto="probes", escalation__duration="8s", escalation__budget="10%"))
    leaker = subject("leaker", "send-messages", 2000, prefix=group.prefix)
    leak = wait_for(lambda: next((leak for leak in agent.status()["leaks"] if leak["diagnosis"]), None), pause=1)
    assert (leak["kind"], leak["signal"], leak["cgroup"]) == ("cgroup", "kernel", group.path)
    assert "load_msg" in agent.cli("show", leak["id"]).stdout
    by_hand = agent.cli("sample", "--kernel", "--duration", "8s", "--budget", "10%", "--json")
    assert f"Filed with incident {leak['id']}" in by_hand.stderr
    for diagnosis in leak["diagnosis"], json.loads(by_hand.stdout):
        finding, = diagnosis["findings"]
        assert (finding["process"], finding["pid"], finding["cgroup"]) == ("leaker", leaker.pid, group.path)
        assert {"load_msg", "do_msgsnd"} <= {frame["function"] for frame in finding["stack"]}
        assert finding["block_bytes"] == MESSAGE_BYTES and finding["region"].endswith("-256")
        assert finding["rate_bytes_per_hour"] == pytest.approx(2000 * 3600 * MESSAGE_BYTES, rel=0.4)
        assert diagnosis["cost"]["share"] <= 0.1 and not diagnosis["missing"]
