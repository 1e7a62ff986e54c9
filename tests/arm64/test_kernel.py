"""Leaks in an arm64 kernel."""
import json

from harness import memfloor


def sample():
    return json.loads(memfloor("sample", "--kernel", "--duration", "8s", "--budget", "10%", "--json").stdout)


def test_churn_has_no_culprit_and_a_leak_beside_it_has_its_stack_and_process(subject):
    subject("churner", "churn-kernel", 2000)
    assert sample()["findings"] == []
    leaker = subject("timers", "leak-timers", 2000)
    findings = sample()["findings"]
    # Before Linux 6.13 each timer also has a signal, from another cache.
    assert {finding["pid"] for finding in findings} == {leaker.pid}, json.dumps(findings)
    assert all("do_timer_create" in {frame["function"] for frame in finding["stack"]} for finding in findings)
