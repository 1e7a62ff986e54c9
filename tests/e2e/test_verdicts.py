"""Verdicts on real processes."""
import resource
import sys
from types import SimpleNamespace

import pytest

from abilities import need
from agent import FAST, Agent, judging_only, settings
from fixtures import subjects
from harness import MIB, PROGRAMS, wait_for


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


@pytest.fixture(scope="module", autouse=True)
def large(tmp_path_factory):
    """Two large processes and their agent. They are judged while the first test runs."""
    folder = tmp_path_factory.mktemp("large")
    with subjects(folder) as start:
        lazy, leak = start("large-lazy", "large-lazy", 1024), start("large-leak", "large-leak-beside-lazy", 1024)
        agent = Agent(folder / "store", folder / "log", *FAST, *judging_only("large-*"),
                      *settings(escalation__auto="off"))
        yield SimpleNamespace(agent=agent, lazy=lazy, leak=leak)
        agent.stop()


def test_every_kind_of_leak_is_found_and_its_lookalikes_are_not(agents, subject):
    expected = {
        subject("threads", "leak-threads", 5).pid: "threads",
        subject("files", "leak-descriptors", 10, **limited(resource.RLIMIT_NOFILE, 1000)).pid: "fds",
        subject("mappings", "leak-mappings", 512, **limited(resource.RLIMIT_AS, 200 * MIB)).pid: "memory",
        subject("segments", "leak-shared", 512).pid: "shmem",
    }
    workers = [subject("worker", "leak", rate).pid for rate in (400, 600)]
    expected[workers[1]] = "memory"
    lookalikes = [subject("lazy", "lazy", 512), subject("backend", "touch-shared", 512, 256),
                  *(subject(name, "leak", 512) for name in ("ignored", "expected", "patient"))]
    rules = "[{match: {name: ignored}, ignore: true}, {match: {executable: '*/expected'}, expected_size: 1GiB}, " \
            "{match: {name: patient}, min_duration: 1h}]"
    agent = agents(*FAST, *settings(services=rules, escalation__auto="off"))
    found = {pid: agent.wait_for_incident(pid=pid, state="leaking", inspection=lambda it: it and it["seconds"] > 1)
             for pid in expected}
    assert {pid: leak["signal"] for pid, leak in found.items()} == expected
    agent.wait_for_samples(20)
    confirmed = {leak["pid"] for leak in agent.leaks("--all") if leak["confirmed"]}
    assert confirmed & {*expected, *(process.pid for process in lookalikes)} == set(expected)

    by_name = {leak["name"]: leak for leak in found.values()}
    regions = {"mappings": "anonymous mappings", "segments": "shared memory", "threads": "thread stacks",
               "worker": "the heap"}
    for name, region in regions.items():
        leak = agent.wait_for_incident(id=by_name[name]["id"], inspection=lambda it: it and it["growing"])
        assert leak["inspection"]["growing"][0]["name"] == region
    for name, kind, size, per_second in (("files", "open_files", 1000, 10),
                                         ("mappings", "address_space", 200 * MIB, MIB / 2)):
        leak = by_name[name]
        assert (leak["limit"]["kind"], leak["limit"]["size"], leak["severity"]) == (kind, size, "critical")
        assert 0.75 < leak["seconds_to_limit"] / (leak["limit"]["headroom"] / per_second) < 1.25
    agent.wait_for_row("process", "--name", "lazy", lazy_free_bytes=lambda size: size and size > MIB)
    assert all(leak["diagnosis"] is None and leak["diagnosis_error"] is None for leak in agent.leaks())
    shared = agent.wait_for_incident(name="worker", pids=workers,
                                     total_rate_bytes_per_hour=pytest.approx(1000 * 1024 * 3600, rel=0.2))
    assert [one["id"] for one in agent.leaks("--all") if one["name"] == "worker"] == [shared["id"]]


def test_in_a_large_process_madv_free_leaves_a_doubt_and_hides_no_leak_beside_it(large):
    need("page flags")
    agent = large.agent
    leak = agent.wait_for_incident(pid=large.leak.pid, state="leaking", inspection=lambda it: it and it["growing"])
    inspection = leak["inspection"]
    assert (inspection["estimated"], inspection["lazy_free_bytes"]) == (True, None)
    assert inspection["lazy_free_at_most_bytes"] > 100 * MIB and inspection["growing"][0]["name"] == "the heap"
    agent.wait_for_incident(pid=large.lazy.pid, state="suspect", reason=lambda it: "MADV_FREE" in it)
    wait_for(lambda: agent.status()["time"] > leak["confirmed"] + 5, pause=0.5)
    assert [one["pid"] for one in agent.leaks("--all") if one["confirmed"]] == [large.leak.pid]


def test_a_restart_loop_is_found_and_a_cache_is_flagged_only_once(agents, subject, spawn):
    supervisor = "import subprocess, sys\nfor _ in range(200): subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL)"
    loop = spawn(sys.executable, "-c", supervisor, PROGRAMS / "subject", "leak-and-exit", 4096, 12)
    options = ("--interval", "100ms", *settings(detector__min_duration="6s", escalation__auto="off"))
    agent = agents(*options)
    cache = subject("cache", "leak", 2048, 20)
    leak = agent.wait_for_incident(program="subject", state="leaking")
    assert leak["lives"] >= 3 and 0.6 < leak["rate_bytes_per_hour"] / (4 * MIB * 3600) < 1.4
    loop.kill()
    agent.wait_for_record(lambda: agent.leaks("--all"), {"pid": cache.pid, "confirmed": bool, "outcome": "levelled"})

    agent.stop()
    cache.kill()
    agent = agents(*options)
    again = subject("cache", "leak", 2048, 20)
    wait_for(lambda: any(row["anon_bytes"] > 20 * MIB for row in agent.dump("process", "--pid", again.pid)), pause=1)
    agent.wait_for_samples(10)
    agent.stop()
    assert not [leak for leak in agent.leaks("--all") if leak["pid"] == again.pid and leak["confirmed"]]
