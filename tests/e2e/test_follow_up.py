"""From a leak to the proof that its fix worked, and the leaks of workers that come and go."""
import json
import shutil
import sys

import pytest

from agent import Agent, judging_only, settings
from harness import BUILD, wait_for
from responses import Hook
from services import PagerDuty, serving
from tests.programs.processes import running

POOL = """
import os, time
sessions = []
def work():
    start = time.monotonic()
    for request in range(200):
        sessions.extend(bytearray(2000) for _ in range(20))
        time.sleep(max(0, start + request / 20 - time.monotonic()))
    os._exit(0)
for worker in range(180):
    if worker < 3:
        time.sleep(3)
    else:
        os.wait()
    os.fork() or work()
"""


@pytest.fixture
def pager():
    with serving(PagerDuty()) as service:
        yield service


@pytest.fixture(scope="module", autouse=True)
def pool(tmp_path_factory):
    """Its agent and its hook. It takes half a minute to judge, so it starts before the first test."""
    folder = tmp_path_factory.mktemp("pool")
    (folder / "pool.py").write_text(POOL)
    (folder / "pool").symlink_to(sys.executable)
    hook = Hook(folder / "hook.jsonl")
    agent = Agent(folder / "store", folder / "log", "--interval", "200ms", *judging_only("pool"),
                  *settings(detector__min_duration="30s", escalation__budget="25%", alerts__severity="info",
                            alerts__command=json.dumps(hook.command)))
    with running([folder / "pool", folder / "pool.py"], start_new_session=True):
        yield agent, hook
        agent.stop()


def follow_up(agent, incident, result):
    def find():
        return [leak for leak in agent.leaks("--all")
                if leak["id"] == incident["id"] and (leak["follow_up"] or {}).get("result") == result]
    return wait_for(find, pause=0.25)[0]["follow_up"]


def test_a_leak_is_diagnosed_recurs_after_a_restart_and_is_fixed_by_a_new_build(agents, spawn, pager, tmp_path):
    def deploy(build, old=None):
        if old:
            old.kill()
            old.wait()
        return spawn(shutil.copy(BUILD / "demo" / build, tmp_path / "shop"))

    hook = Hook(tmp_path / "hook.jsonl")
    options = ("--interval", "200ms", *judging_only("shop"), *pager.options,
               *settings(detector__min_duration="6s", detector__min_growth="512KiB", escalation__budget="25%",
                         alerts__severity="info", alerts__command=json.dumps(hook.command)))
    agent = agents(*options, env={"no_proxy": "*"})
    shop = deploy("leaky-shop")
    first = agent.wait_for_incident(pid=shop.pid, state="leaking", signature=bool)
    assert first["diagnosis"]["findings"][0]["cause"] == "lost" and first["pids"] == [shop.pid]

    shop = deploy("leaky-shop", shop)
    second = agent.wait_for_incident(pid=shop.pid, recurrence_of=first["id"], signature=first["signature"])
    assert follow_up(agent, first, "recurred")["incident"] == second["id"]
    assert "It has recurred" in agent.cli("show", first["id"]).stdout
    assert [one.labels["signature"] for one in agent.metrics() if "signature" in one.labels] == [first["signature"]]

    shop = deploy("healthy-shop", shop)
    follow_up(agent, second, "waiting")
    agent.stop()
    agent = agents(*options, env={"no_proxy": "*"})
    fix = follow_up(agent, second, "fixed")
    assert fix["pid"] == shop.pid and fix["build_id"] != second["build_id"] and fix["watched_seconds"] >= 12
    assert "It is fixed" in agent.cli("show", second["id"]).stdout
    wait_for(lambda: "fixed" in [message["event"] for message in hook.messages])
    told = [(message["event"], message["id"]) for message in hook.messages if message["event"] in ("recurred", "fixed")]
    assert told == [("recurred", first["id"]), ("fixed", second["id"])]
    wait_for(lambda: pager.messages and not pager.open)
    assert "fixed" not in pager.triggers


def test_recycled_workers_have_one_contained_incident_which_is_diagnosed(pool):
    agent, hook = pool
    leak = agent.wait_for_incident(timeout=150, contained=True, state="leaking", signature=bool)
    assert "sessions" in leak["diagnosis"]["summary"] and leak["severity"] == "info"
    assert [one["id"] for one in agent.leaks("--all") if one["kind"] == "process"] == [leak["id"]]
    assert "contained" in agent.cli("leaks").stdout and not hook.messages
