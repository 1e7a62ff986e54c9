"""More leaks in the kernel, and what only looks like one."""
import json
import os
from pathlib import Path

import pytest

from agent import settings
from harness import MIB, memfloor, wait_for
from memory_tree import read_tree

PACED = ("--interval", "500ms", *settings(detector__min_duration="5s", detector__min_growth="256KiB"))
ZSWAP = Path("/sys/module/zswap/parameters")


def sample(duration):
    return json.loads(memfloor("sample", "--kernel", "--duration", duration, "--budget", "10%", "--json").stdout)


def functions(finding):
    return {frame["function"] for frame in finding["stack"]}


@pytest.fixture
def squeeze(cgroup, spawn):
    """Writes so many MiB a second to tmpfs, in a cgroup that has to swap them. Half of each page is random."""
    group = cgroup("/squeezed.service", limit=16 * MIB)
    Path("/tmp/mib").write_bytes(b"".join(os.urandom(1900) + bytes(2196) for _ in range(256)))

    def write(mib, seconds):
        script = f"for s in $(seq {seconds}); do cat {'/tmp/mib ' * mib}; sleep 1; done >>/dev/shm/swapped"
        assert spawn(*group.prefix, "/busybox", "sh", "-c", script).wait() == 0
    yield write
    os.remove("/dev/shm/swapped")


def test_swapping_to_zram_is_no_leak_of_the_host(zram, squeeze, agents):
    squeeze(20, 1)
    agent = agents(*PACED, *settings(escalation__auto="off"))
    squeeze(4, 20)
    rows = agent.dump("host")
    assert rows[-1]["zram_bytes"] - rows[0]["zram_bytes"] > 30 * MIB
    assert [leak for leak in agent.leaks("--all") if leak["signal"] == "unaccounted"] == []


@pytest.mark.parametrize("allocator", ["zsmalloc", "zbud"])
def test_zswap_counts_once_and_is_no_kernel_memory_of_its_cgroup(swap, squeeze, agents, allocator):
    before = read_tree()["unexplained"]["bytes"]
    (ZSWAP / "zpool").write_text(allocator)
    (ZSWAP / "enabled").write_text("1")
    squeeze(24, 1)
    (ZSWAP / "enabled").write_text("0")
    tree = read_tree()
    assert tree["zswap"]["bytes"] > 6 * MIB and tree["zram"]["bytes"] < MIB / 4
    assert tree["unexplained"]["bytes"] == pytest.approx(before, abs=1.5 * MIB)
    agent = agents()
    assert wait_for(lambda: agent.dump("cgroup"))[0]["kernel_bytes"] < MIB


def test_churn_alone_has_no_culprit(messages, subject):
    subject("twin", "send-messages", 2000, 1)
    subject("churner", "churn-kernel", 2000)
    assert sample("8s")["findings"] == []


def test_the_agent_names_the_leak_of_a_hosts_incident(messages, agents, subject):
    agent = agents(*PACED, *settings(escalation__auto="probes", escalation__duration="8s", escalation__budget="10%"))
    leaker = subject("timers", "leak-timers", 2000)
    leak = agent.wait_for_incident(kind="host", signal="slab", diagnosis=bool)
    finding = leak["diagnosis"]["findings"][0]
    assert finding["pid"] == leaker.pid and "do_timer_create" in functions(finding)


def test_brief_processes_go_by_their_name_and_cgroup(messages, cgroup, subject):
    subject("job", "send-from-children", 2000, prefix=cgroup("/cron.service").prefix)
    finding = sample("8s")["findings"][0]
    assert (finding["process"], finding["pid"], finding["cgroup"]) == ("job", None, "/cron.service")


def test_a_queue_that_outlives_the_trace_is_not_blamed(messages, subject):
    def queued():
        return int(Path("/proc/sysvipc/msg").read_text().splitlines()[1].split()[4])
    subject("queue", "send-messages", 3000, 10)
    wait_for(lambda: queued() >= 30000, pause=1)
    leaker = subject("leaker", "send-messages", 1000)
    short = sample("7s")
    assert short["findings"][0]["process"] is None and short["next_duration_seconds"] == 28
    assert [finding["pid"] for finding in sample("28s")["findings"]] == [leaker.pid]
