"""The main job: a real leak beside a healthy, churning program."""
import resource
import time

import pytest
from agent import FAST, Agent, judging_only, settings
from harness import MIB, wait_for

# The cgroups are the machine's, and grow with whatever else runs on it.
ALL_PROCESSES = (*FAST, *settings(collectors__cgroup="off"))
QUICK = ("--interval", "100ms", *judging_only("leaker"),
         *settings(detector__min_duration="3s", detector__min_growth="256KiB", escalation__auto="off"))


def leaking(incidents):
    """The kernel's memory is the machine's too."""
    return [(leak["kind"], leak["pid"], leak["name"]) for leak in incidents
            if leak["state"] == "leaking" and leak["kind"] != "host"]


def test_only_the_leak_is_reported_and_it_survives_restarts(agents, subject):
    leaker = subject("leaker", "leak", 1024)
    subject("healthy", "churn")
    agent = agents(*ALL_PROCESSES)
    first = agent.wait_for_incident(kind="process", state="leaking")
    wait_for(lambda: agent.status()["processes"]["judged"] >= 3)

    expected = [("process", leaker.pid, "leaker")]
    assert leaking(agent.leaks()) == leaking(agent.status()["leaks"]) == expected
    series = [one.labels for one in agent.metrics() if one.labels.get("state") == "leaking" and "name" in one.labels]
    assert {labels["name"] for labels in series if labels["kind"] != "host"} == {"leaker"}
    assert 0.8 < first["rate_bytes_per_hour"] / (3600 * MIB) < 1.25
    assert abs(first["onset"] - agent.status()["started"]) < 6
    assert first["service"].startswith("leaker@") and first["seconds_to_limit"] > 0
    text = agent.cli("leaks").stdout
    assert "leaker" in text and "healthy" not in text and "the floor rose" in text

    for end in (Agent.stop, Agent.kill):
        end(agent)
        stale = agent.cli("leaks")
        assert "leaker" in stale.stdout and "no agent is running" in stale.stderr and " ago" in stale.stderr
        restarted = time.time()
        agent = agents(*ALL_PROCESSES)
        assert leaking(agent.leaks()) == expected
        # From a fresh history it would be a suspect, or another incident.
        again = agent.wait_for_incident(pid=leaker.pid, updated=lambda at: at > restarted)
        assert (again["id"], again["state"], again["opened"]) == (first["id"], "leaking", first["opened"])

    leaker.kill()
    wait_for(lambda: not leaking(agent.leaks()))
    closed = wait_for(lambda: [leak for leak in agent.leaks("--all") if leak["id"] == first["id"] and leak["closed"]])
    assert closed[0]["outcome"] == "exited"
    assert not [one for one in agent.metrics() if one.labels.get("name") == "leaker"]


@pytest.mark.parametrize("behaviour", ["leak-shared", "leak-beside-lazy"])
def test_a_series_goes_on_from_the_same_origin_after_a_restart(agents, subject, behaviour):
    subject("leaker", behaviour, 512)
    agent = agents(*QUICK)
    first = agent.wait_for_incident(state="leaking")
    agent.stop()
    restarted = time.time()
    agent = agents(*QUICK)
    agent.wait_for_incident(updated=lambda at: at > restarted + 4, state="leaking")
    assert [(leak["id"], leak["closed"]) for leak in agent.leaks("--all") if leak["confirmed"]] == [(first["id"], None)]


def test_a_restart_of_the_agent_keeps_a_leak_critical(agents, subject):
    leaker = subject("leaker", "leak", 256)
    resource.prlimit(leaker.pid, resource.RLIMIT_AS, (200 * MIB, 200 * MIB))
    agent = agents(*QUICK)
    agent.wait_for_incident(state="leaking", severity="critical")
    agent.stop()
    restarted = time.time()
    agent = agents(*QUICK)
    agent.wait_for_incident(updated=lambda at: at > restarted, inspection=bool, severity="critical")
    assert "is leaking, info" not in agent.log
