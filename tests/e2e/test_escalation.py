"""From a verdict to a diagnosis, unattended."""
import resource
from pathlib import Path

import pytest
from abilities import need
from agent import judging_only, settings
from harness import MIB, SANITIZED, json_lines, memfloor, wait_for

QUICK = ("--interval", "100ms", *settings(detector__min_duration="5s", escalation__duration="6s",
                                          escalation__budget="50%"))


def has_stack(diagnosis):
    return diagnosis and diagnosis["findings"] and diagnosis["findings"][0]["stack"]


@pytest.mark.skipif(SANITIZED, reason="doctor samples a copy of itself, whose heap is ASan's")
def test_doctor_finds_that_probes_work():
    need("allocation stacks", "fault stacks")
    check, = (line for line in json_lines(memfloor("doctor", "--json").stdout) if line["check"] == "probes")
    assert check["state"] == "ok", check


def test_the_default_only_reads_and_a_rule_allows_probes(agents, subject):
    need("allocation stacks", "fault stacks")
    read, probed = subject("read", "leak", 1024), subject("probed", "leak", 1024)
    agent = agents(*QUICK, *judging_only("read", probed={"escalation": "probes"}))
    passive = agent.wait_for_incident(pid=read.pid, diagnosis=lambda seen: seen and seen["findings"])
    active = agent.wait_for_incident(pid=probed.pid, diagnosis=has_stack)
    assert passive["diagnosis"]["mode"] == "passive" and not passive["diagnosis"]["findings"][0]["stack"]
    assert f"memfloor sample {read.pid}" in agent.cli("leaks").stdout
    assert "lose_block" in [frame["function"] for frame in active["diagnosis"]["findings"][0]["stack"]]

    probed.kill()
    wait_for(lambda: probed.pid not in [leak["pid"] for leak in agent.leaks()])
    agent.stop()
    stored, = (leak for leak in agent.leaks("--all") if leak["id"] == active["id"])
    # It may have been sampled once more before it was killed.
    assert stored["closed"] and (stored["diagnosis"] == active["diagnosis"]
                                 or stored["diagnosis"]["time"] > active["diagnosis"]["time"])


def test_a_helper_that_crashes_costs_one_diagnosis(agents, subject, tmp_path):
    helper = tmp_path / "helper"
    helper.write_text('#!/bin/sh\n[ -e "$0.ran" ] || { touch "$0.ran"; kill -KILL $$; }\n'
                      'echo \'{"diagnosis": {"findings": [{"summary": "second try"}]}}\'\n')
    helper.chmod(0o755)
    leaker = subject("leaker", "leak", 1024)
    agent = agents(*QUICK, *judging_only("leaker"), env={"MEMFLOOR_SAMPLER": str(helper)})
    leak = agent.wait_for_incident(pid=leaker.pid, diagnosis=bool)
    assert [finding["summary"] for finding in leak["diagnosis"]["findings"]] == ["second try"]
    assert leak["diagnosis_error"] is None
    wait_for(lambda: [event for event in agent.dump("event") if "second try" in (event["detail"] or "")])
    assert sum("could not be diagnosed" in (event["detail"] or "") for event in agent.dump("event")) == 1


def test_a_process_near_its_kill_preempts_a_slow_leak_which_is_then_sampled_again(agents, subject, tmp_path):
    helper, calls = tmp_path / "helper", tmp_path / "helper.calls"
    helper.write_text('#!/bin/sh\n[ -e "$0.calls" ] && first= || first=yes\necho "$2 $4" >>"$0.calls"\n'
                      '[ "$first" ] && exec sleep 600\n'
                      'echo \'{"diagnosis": {"findings": [{"summary": "found"}]}}\'\n')
    helper.chmod(0o755)
    slow = subject("slow", "leak", 1024)
    agent = agents(*QUICK, *judging_only("slow", "urgent"), *settings(escalation__duration="2m"),
                   env={"MEMFLOOR_SAMPLER": str(helper)})
    wait_for(lambda: calls.exists() and calls.read_text())
    urgent = subject("urgent", "leak", 2048)
    resource.prlimit(urgent.pid, resource.RLIMIT_AS, (100 * MIB, 100 * MIB))
    agent.wait_for_incident(pid=urgent.pid, diagnosis=bool)
    assert agent.wait_for_incident(pid=slow.pid, diagnosis=bool)["diagnosis_error"] is None
    pids, durations = zip(*(map(int, line.split()) for line in calls.read_text().splitlines()))
    assert pids[:2] == (slow.pid, urgent.pid) and slow.pid in pids[2:]
    assert durations[0] == 0 and 0 < durations[1] < 30000


def test_a_sample_ends_early_when_the_kill_comes_nearer(agents, subject, tmp_path):
    helper = tmp_path / "helper"
    helper.write_text('#!/bin/sh\nanswer() { echo \'{"diagnosis": {"findings": [{"summary": "early"}]}}\'; exit; }\n'
                      '[ "$4" = 0 ] && echo \'{"diagnosis": {"findings": []}}\' && exit\n'
                      'trap answer TERM\ntouch "$0.ran"\nwhile sleep 0.1; do :; done\n')
    helper.chmod(0o755)
    leaker = subject("leaker", "leak", 2048)
    agent = agents(*QUICK, *judging_only("leaker"), *settings(escalation__duration="2m", escalation__auto="probes"),
                   env={"MEMFLOOR_SAMPLER": str(helper)})
    wait_for((tmp_path / "helper.ran").exists)
    size = int(Path(f"/proc/{leaker.pid}/statm").read_text().split()[0]) * resource.getpagesize() + 30 * MIB
    resource.prlimit(leaker.pid, resource.RLIMIT_AS, (size, size))
    agent.wait_for_incident(pid=leaker.pid, diagnosis=lambda seen: seen and seen["findings"])
