"""The JSON API, snapshots, and the care that report and snapshot take with their files."""
import json
import re
import resource
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from urllib.parse import urlencode

import pytest

from agent import Agent, settings
from harness import MIB, PROGRAMS, SOURCE, json_lines, memfloor, run, wait_for

QUICK = ("--interval", "50ms")


def api(agent, path, status=200, **parameters):
    code, body = agent.get(f"/api/v1/{path}?{urlencode(parameters, errors='surrogateescape')}")
    assert code == status, body
    return json_lines(body)[0]


def dump(store, *args):
    return json_lines(memfloor("dump", *args, "--json", "--store", store).stdout)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two runs of the agent, each with a mark and a process of its own, beside one process that lasts."""
    folder = tmp_path_factory.mktemp("recording")
    with subprocess.Popen([PROGRAMS / "subject", "hold", "0", "8"], stdout=subprocess.PIPE) as lasting:
        try:
            lasting.stdout.readline()
            for name in "early-bird", "night-owl":
                agent = Agent(folder / "store", folder / "log", *QUICK)
                agent.wait_for_samples(5)
                (folder / name).symlink_to(PROGRAMS / "subject")
                with subprocess.Popen([folder / name, "leak", "512"], stdout=subprocess.PIPE) as brief:
                    brief.stdout.readline()
                    agent.wait_for_samples(10)
                    brief.kill()
                agent.cli("mark", name)
                agent.wait_for_samples(10)
                agent.stop()
        finally:
            lasting.kill()
    return folder / "store"


def test_the_api_agrees_with_dump(agents, subject):
    leaker = subject(b"odd\xff[*]", "leak", 4096)
    agent = agents(*QUICK)
    agent.cli("mark", "deploy")
    agent.wait_for_store(more=40)
    end = api(agent, "recording")["end"]
    rows = agent.dump("process", "--pid", leaker.pid, "-e", end)
    sizes = [row["anon_bytes"] + row["swap_bytes"] for row in rows]
    series = api(agent, "series", kind="process", pid=leaker.pid, points=4, end=end)
    memory = series["fields"]["private_bytes"]
    assert 1 < len(series["time"]) <= 4 and (series["samples"], series["thinned"]) == (len(rows), False)
    assert (min(memory["min"]), max(memory["max"])) == (min(sizes), max(sizes))
    assert series["fields"]["heap_floor_bytes"] is None and series["fields"]["minor_faults"]["per_second"]
    assert "deploy" in [event["detail"] for event in series["events"]]
    assert series["process"]["name"] == "odd\ufffd[*]" and "arguments" not in series["process"]

    row, = api(agent, "subjects", match="ODD", end=end)["subjects"]
    assert (row["subject"]["pid"], row["private_bytes"]) == (leaker.pid, sizes[-1])
    assert row["growth_bytes"] == sizes[-1] - sizes[0] > MIB
    assert len(api(agent, "subjects", kind="service", limit=1)["subjects"]) == 1
    assert api(agent, "series", kind="service", name="*")["time"] == []
    assert api(agent, "subjects", end="2001-01-01 00:00")["subjects"] == []
    assert api(agent, "incidents")["error"] is None
    assert api(agent, "subjects", end=f"{rows[-2]['time'] - 0.001:.3f}")["time"] == rows[-3]["time"]


def test_every_key_of_the_api_is_documented(agents, subject):
    leaker = subject("leaker", "leak", 2048)
    agent = agents(*QUICK, *settings(detector__min_duration="3s", escalation__auto="off"))
    leak = agent.wait_for_incident(pid=leaker.pid)
    agent.wait_for_store()
    series, subjects = api(agent, "series", kind="process", pid=leaker.pid), api(agent, "subjects")
    story = api(agent, f"incidents/{leak['id']}")
    answers = [api(agent, "recording"), api(agent, "incidents"), story, story["incident"]["words"],
               story["incident"]["lines"], story["sections"][0], story["sections"][0]["lines"][0], subjects,
               subjects["subjects"][0], series, series["process"], series["fields"]["threads"], series["events"][0],
               api(agent, "memory"), api(agent, "range", text="1h")]
    documented = set(re.findall(r"`(\w+)`", (SOURCE / "docs/api.md").read_text()))
    assert {key for answer in answers for key in answer} <= documented


def test_the_api_names_what_is_wrong_with_a_question(agents):
    agent = agents(*QUICK)
    for path, parameters, cause in [
        ("series", {"points": 2001}, "points"), ("series", {"kind": "planet"}, "kind"),
        ("series", {"kind": "process"}, "pid"), ("series", {"kind": "cgroup"}, "name"), ("series", {"pid": 1}, "pid"),
        ("series", {"begin": "soon"}, "begin"), ("series", {"begin": "now", "end": "1h"}, "after the end"),
        ("series", {"fields": "used_bytes,nope"}, "nope"), ("series", {"fields": "cpus," * 30}, "at most"),
        ("subjects", {"kind": "host"}, "kind"), ("subjects", {"order": "age"}, "order"),
        ("subjects", {"kind": "disk", "order": "cpu"}, "expected io or busy"), ("range", {"text": "1h to x"}, "end"),
        ("recording", {"\udcff": 1}, "no such parameter"), ("incidents/x", {}, "id"), ("verdict", {}, "pid"),
    ]:
        assert cause in api(agent, path, 400, **parameters)["error"]
    assert "no incident 99" in api(agent, "incidents/99", 404)["error"]
    assert "no such path" in api(agent, "nothing", 404)["error"]
    assert agent.get("/api/v1/series", headers={"Sec-Fetch-Site": "cross-site"})[0] == 403
    for path in "/", "/page.js", "/api/v1/series", "/api/v1/status":
        assert agent.get(path)[0] == 200 and agent.get(path, headers={"Host": "rebound.example"})[0] == 403


def test_stuck_queries_are_bounded_and_hold_up_nothing_else(agents):
    agents(*QUICK).stop()
    agent = agents(*QUICK)
    sealed = min(agent.store.glob("segment-*.db"))
    with closing(sqlite3.connect(sealed, isolation_level=None)) as db, ThreadPoolExecutor(30) as pool:
        db.execute("BEGIN EXCLUSIVE")
        asked = [pool.submit(agent.get, "/api/v1/series") for _ in range(30)]
        assert any(status == 503 and "too many" in body
                   for status, body in (question.result() for question in as_completed(asked)))
        agent.wait_for_samples(10)
        agent.wait_for_health()
        assert [agent.get(path)[0] for path in ("/metrics", "/api/v1/status", "/")] == [200] * 3
        assert not all(question.done() for question in asked)
        agent.stop()


def test_a_snapshot_replays_its_range_as_the_store_does(store, tmp_path):
    times = [row["time"] for row in dump(store, "host")]
    for number, span in enumerate([(), ("-b", times[9], "-e", times[-18]), ("-b", times[-8])]):
        file = tmp_path / f"{number}.db"
        memfloor("snapshot", "--store", store, "-o", file, *span)
        for what in "host", "process", "cgroup", "event":
            assert dump(file, what) == dump(store, what, *span)
    assert b"early-bird" not in file.read_bytes() and b"night-owl" not in file.read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.db", "1.db", "2.db"]


def test_every_command_opens_a_snapshot_and_none_changes_it(store, tmp_path):
    file = tmp_path / "slice.db"
    memfloor("snapshot", "--store", store, "-o", file)
    before = file.read_bytes()
    assert "is a snapshot" in memfloor("leaks", "--all", "--store", file).stderr
    status = json.loads(memfloor("status", "--json", "--store", file).stdout)
    assert status["recording"]["samples"] == len(dump(store, "host")) and not status["running"]
    assert "no incident" in memfloor("show", "--store", file).stdout
    for screen in "top", "replay":
        assert "subject" in memfloor(screen, "--store", file).stdout
    memfloor("report", "--store", file, "-o", tmp_path / "page.html")
    memfloor("snapshot", "--store", file, "-o", tmp_path / "again.db")
    assert dump(tmp_path / "again.db", "process") == dump(store, "process")
    assert "snapshot" in memfloor("mark", "x", "--store", file, status=1).stderr
    assert "not a directory" in run("memfloord", "--store", file, "--listen", "off", status=1).stderr
    assert file.read_bytes() == before
    for other, cause in (tmp_path / "page.html", "as a snapshot"), (min(store.glob("segment*")), "part of a store"):
        assert cause in memfloor("dump", "host", "--store", other, status=1).stderr


def test_a_snapshot_leaves_out_a_damaged_segment(agents, tmp_path):
    agents(*QUICK).stop()
    agent = agents(*QUICK)
    wait_for(lambda: len(list(agent.store.glob("segment-*.db"))) == 2)
    agent.wait_for_store(more=3)
    min(agent.store.glob("segment-*.db")).write_bytes(b"garbage" * 1000)
    assert "leaving out" in agent.cli("snapshot", "-o", tmp_path / "live.db").stderr
    rows = dump(tmp_path / "live.db", "host")
    assert rows and rows == agent.dump("host")[:len(rows)] and api(agent, "series")["time"]


@pytest.mark.parametrize("command", ["report", "snapshot"])
def test_the_file_is_private_whole_and_never_a_store(store, tmp_path, command):
    def write(path, *args, **options):
        return memfloor(command, "--store", store, "-o", path, *args, **options).stderr

    old, snapshot, link = tmp_path / "old", tmp_path / "snapshot", tmp_path / "link"
    old.write_text("old")
    link.symlink_to(store / "state.db")
    memfloor("snapshot", "--store", store, "-o", snapshot)
    assert "writing" in write(old, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert old.read_text() == "old"
    write(old, umask=0)
    assert old.stat().st_mode & 0o777 == 0o600 and old.stat().st_size > 9000
    for path, cause in [(store / "state.db", "in a store"), (store / "new", "in a store"), (snapshot, "snapshot"),
                        (link, "not a regular"), (store, "not a regular"), (tmp_path / "no/file", "No such")]:
        assert cause in write(path, status=1)
    assert "no incident 99" in write(old, "--incident", 99, status=1)
    assert "the recording runs from" in write(tmp_path / "empty", "-e", "2001-01-01 00:00")
    assert "after the end" in write(old, "-b", "now", "-e", "1h", status=2)
    assert "-o FILE" in memfloor(command, "--store", store, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "link", "old", "snapshot"]
