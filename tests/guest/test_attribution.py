"""Leaks that resident memory does not show."""
from agent import settings
from harness import MIB

PACED = ("--interval", "500ms", *settings(detector__min_duration="15s"))


def leaking(agent):
    return [leak for leak in agent.status()["leaks"] if leak["state"] == "leaking"]


def test_a_leak_that_goes_to_swap_is_the_processes(swap, cgroup, agents, subject):
    group = cgroup("/swapping.service", limit=12 * MIB)
    agent = agents(*PACED)
    leaker = subject("leaker", "leak", 1024, prefix=group.prefix)
    leak = agent.wait_for_incident(state="leaking", floor=lambda size: size > 30 * MIB)
    assert (leak["kind"], leak["pid"], leak["service"]) == ("process", leaker.pid, "swapping.service")
    assert abs(leak["rate_bytes_per_hour"] / (3600 * MIB) - 1) < 0.2 and len(leaking(agent)) == 1
    row = agent.dump("process", "--pid", leaker.pid)[-1]
    assert row["anon_bytes"] <= 12 * MIB < row["swap_bytes"]


def test_a_tmpfs_that_fills_is_the_cgroups_and_no_processes(cgroup, agents, spawn):
    group = cgroup("/spooler.service", limit=200 * MIB)
    agent = agents(*PACED)
    script = "while :; do dd if=/dev/zero bs=512k count=1 2>/dev/null; sleep 0.25; done >/dev/shm/spool"
    spawn(*group.prefix, "/busybox", "sh", "-c", script)
    leak = agent.wait_for_incident(state="leaking")
    assert (leak["kind"], leak["signal"], leak["cgroup"]) == ("cgroup", "shmem", group.path)
    assert leak["limit"]["name"] == group.path
    agent.wait_for_samples(20)
    assert [one["id"] for one in leaking(agent)] == [leak["id"]]
