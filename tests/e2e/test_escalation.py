"""From a verdict to a diagnosis, unattended."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from agent import ENVIRONMENT, settings
from harness import BUILD, SOURCE, json_lines, memfloor, wait_for

QUICK = ("--interval", "100ms", *settings(detector__min_duration="5s", escalation__duration="6s",
                                          escalation__budget="50%"))


def has_stack(diagnosis):
    return diagnosis and diagnosis["findings"] and diagnosis["findings"][0]["stack"]


def skip_unless(capability):
    check, = (line for line in json_lines(memfloor("doctor", "--json").stdout) if line["check"] == capability)
    if check["state"] != "ok":
        pytest.skip(check["reason"])


def test_the_demo_names_the_function_and_the_line_and_leaves_nothing_running():
    skip_unless("probes")
    demo = subprocess.run([SOURCE / "demo/run.sh", BUILD], capture_output=True, text=True, env=ENVIRONMENT, timeout=150)
    assert demo.returncode == 0, demo.stderr
    line = next(number for number, text in enumerate((SOURCE / "demo/shop.c").read_text().splitlines(), 1)
                if "malloc(" in text)
    assert re.search(rf"render_receipt \(.*shop\.c:{line}\)", demo.stdout), demo.stdout
    assert "leaky-shop" in demo.stdout and "healthy-shop" not in demo.stdout and "remember_order" not in demo.stdout
    wait_for(lambda: not [path for path in Path("/proc").glob("[0-9]*/exe") if "-shop" in os.path.realpath(path)])


def test_the_default_only_reads_and_a_rule_allows_probes(agents, subject):
    skip_unless("probes")
    read, probed = subject("read", "leak", 1024), subject("probed", "leak", 1024)
    agent = agents(*QUICK, *settings(escalation__budget="50%",
                                     services="[{match: {name: probed}, escalation: probes}]"))
    passive = agent.wait_for_incident(150, pid=read.pid, diagnosis=lambda seen: seen and seen["findings"])
    active = agent.wait_for_incident(150, pid=probed.pid, diagnosis=has_stack)
    assert passive["diagnosis"]["mode"] == "passive" and not passive["diagnosis"]["findings"][0]["stack"]
    assert f"memfloor sample {read.pid}" in agent.cli("leaks").stdout
    assert "lose_block" in [frame["function"] for frame in active["diagnosis"]["findings"][0]["stack"]]

    probed.kill()
    wait_for(lambda: probed.pid not in [leak["pid"] for leak in agent.leaks()])
    agent.stop()
    stored, = (leak for leak in agent.leaks("--all") if leak["id"] == active["id"])
    assert stored["closed"] and stored["diagnosis"] == active["diagnosis"]


def test_a_helper_that_crashes_costs_one_diagnosis(agents, subject, tmp_path):
    helper = tmp_path / "helper"
    helper.write_text('#!/bin/sh\n[ -e "$0.ran" ] || { touch "$0.ran"; kill -KILL $$; }\n'
                      'echo \'{"diagnosis": {"findings": [{"summary": "second try"}]}}\'\n')
    helper.chmod(0o755)
    leaker = subject("leaker", "leak", 1024)
    agent = agents(*QUICK, env={"MEMFLOOR_SAMPLER": str(helper)})
    leak = agent.wait_for_incident(pid=leaker.pid, diagnosis=bool)
    assert leak["diagnosis"]["findings"] == [{"summary": "second try"}] and leak["diagnosis_error"] is None
    assert agent.log.count("could not be diagnosed") == 1
