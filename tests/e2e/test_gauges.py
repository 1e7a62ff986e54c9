"""What the agent reads of the heaps of real Go and Node.js programs, all under one agent."""
import json
import os
import shutil
import subprocess

import pytest

from abilities import need
from agent import FAST, Agent
from harness import BUILD, MIB, wait_for
from responses import Hook
from sampling import or_skip, suite
from tests.programs.processes import start_favoured
from tests.programs.runtimes import shops

GO = {
    "go_leak": "-leak 1000",
    "go_twin": "",
    "go_filling": "-cache 100000 -garbage 1000",
    "go_goroutines": "-goroutines 400",
    "go_mapped": "-mapped 1000",
}
NODE_CAP_MIB = 64
NODE = {
    "objects": "kept.push(Array.from({length: 20000}, () => 0.5))",
    "buffers": "kept.push(Buffer.alloc(160000, 1))",
}


@pytest.fixture(scope="module")
def hook(tmp_path_factory):
    return Hook(tmp_path_factory.mktemp("hook") / "hook.jsonl")


@pytest.fixture(scope="module")
def agent(tmp_path_factory, hook):
    need("mappings")
    scratch = tmp_path_factory.mktemp("agent")
    agent = Agent(scratch / "store", scratch / "log", *FAST, "--set", "escalation.auto=off",
                  "--set", f"alerts.command={json.dumps(hook.command)}")
    yield agent
    agent.stop()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with or_skip():
        return suite.build("service-go", tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="module")
def pids(agent, service):
    """Each has a name of its own, so that none learns a baseline from another."""
    directory = service.parent
    with or_skip():
        node = shops.installed("node")
    commands = {name: [shutil.copy(service, directory / name), *flags.split()] for name, flags in GO.items()}
    for name, statement in NODE.items():
        (directory / f"{name}.js").write_text(
            f"const kept = []; setInterval(() => {statement}, 100); setTimeout(process.exit, 600000);")
        commands[name] = ["prlimit", "--core=0", node, f"{name}.js"]
    environment = {**os.environ, "NODE_OPTIONS": f"--max-old-space-size={NODE_CAP_MIB} --max-semi-space-size=1"}
    started = {name: subprocess.Popen(command, cwd=directory, env=environment, stderr=subprocess.DEVNULL)
               for name, command in commands.items()}
    yield {name: process.pid for name, process in started.items()}
    for process in started.values():
        process.kill()
        process.wait()


def test_the_cap_of_node_is_read_from_v8_and_binds_only_its_heap(agent, pids):
    leak = agent.wait_for_incident(pid=pids["objects"], limit=lambda limit: limit and limit["kind"] == "heap")
    assert leak["limit"]["size"] == NODE_CAP_MIB * MIB
    agent.wait_for_row("process", "--pid", pids["buffers"], heap_limit_bytes=NODE_CAP_MIB * MIB)
    agent.wait_for_incident(pid=pids["buffers"], state="leaking", seconds_to_limit=lambda seconds: seconds > 300)


def test_a_go_leak_is_judged_by_its_live_heap(agent, pids):
    leak = agent.wait_for_incident(pid=pids["go_leak"], state="leaking", signal="heap",
                                   rate_bytes_per_hour=pytest.approx(1000 * 1024 * 3600, rel=0.4))
    assert leak["reason"].startswith("Go heap after collection") and leak["limit"]["kind"] != "heap"


@pytest.mark.parametrize("name, signal", [("go_goroutines", "heap"), ("go_mapped", "memory")])
def test_the_rest_of_a_go_program_is_judged_too(agent, pids, name, signal):
    agent.wait_for_incident(pid=pids[name], state="leaking", signal=signal)


def test_watch_judges_go_by_its_heap_if_it_collects_often_and_else_by_its_size(service):
    need("mappings")
    runs = [start_favoured([BUILD / "memfloor", "watch", "--json", "--duration", "16s", service, "-leak", 2000,
                            "-garbage", garbage], stdout=subprocess.PIPE) for garbage in (60000, 0)]
    reports = [json.load(run.stdout) for run in runs]
    assert [run.wait() for run in runs] == [3, 3], json.dumps(reports)
    are_heaps = [[one["series"].endswith(" heap") for one in report["series"]] for report in reports]
    assert are_heaps == [[True, False], [False]]


def test_node_that_dies_at_its_cap_is_said_to(agent, pids, hook):
    assert agent.wait_for_outcome(pids["objects"]) == "heap_exhausted"
    death, = wait_for(lambda: [one for one in hook.messages
                               if (one["event"], one["pid"]) == ("oom_killed", pids["objects"])])
    assert death["severity"] == "critical" and "died at its heap's limit" in death["text"]


def test_go_that_fills_with_garbage_is_no_leak(agent, pids):
    def rows():
        return [row for row in agent.dump("process", "--pid", pids["go_filling"]) if row["heap_floor_bytes"]]
    wait_for(lambda: (seen := rows()) and seen[-1]["anon_bytes"] > seen[0]["anon_bytes"] + 25 * MIB, pause=1)
    assert [leak["reason"] for leak in agent.leaks("--all")
            if leak["pid"] in (pids["go_twin"], pids["go_filling"]) and leak["confirmed"]] == []
    row = agent.wait_for_row("process", "--pid", pids["go_twin"], heap_floor_bytes=bool)
    assert 4 * MIB < row["heap_floor_bytes"] < 8 * MIB and row["heap_limit_bytes"] is None
