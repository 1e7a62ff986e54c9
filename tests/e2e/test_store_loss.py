"""The store's directory and its files are removed or replaced under a running agent."""
import fcntl
import json
import os
import platform
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from agent import settings
from fake_host import FakeHost
from harness import BUILD, NOBODY, json_lines, memfloor, wait_for
from responses import ONLY_LEAKERS, Hook, rules, wait_for_action

QUICK = ("--interval", "50ms")
LEAKY = (*QUICK, *ONLY_LEAKERS, *settings(detector__min_duration="3s", detector__min_growth="256KiB"))
FUTEX = {"x86_64": "202", "aarch64": "98"}


@pytest.fixture
def start(agents, tmp_path_factory):
    """Each agent has a made-up cgroup, by which it can be paused."""
    def start_recording(*args, **options):
        host = FakeHost(tmp_path_factory.mktemp("host"))
        host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n", "a/memory.stat": "anon 1\n"})
        agent = agents(*args, *settings(host__sys_root=host.root / "sys"), **options)
        agent.host = host
        agent.wait_for_store()
        return agent
    return start_recording


def writer_is_idle(agent):
    process = Path(f"/proc/{agent.process.pid}")
    return ((agent.thread("writer") / "syscall").read_text().split()[0] == FUTEX[platform.machine()]
            and not any(os.path.realpath(path).endswith("/state.db") for path in (process / "fd").iterdir()))


@contextmanager
def paused(agent):
    """So that the agent meets the finished change, as it does at its default interval. Only sampling is held, so the
    writer catches up however far behind it is."""
    with agent.host.holding_reader_of("sys/fs/cgroup/a/memory.stat"):
        wait_for(lambda: writer_is_idle(agent), pause=0.01)
        yield


def shell(script, store):
    subprocess.run(["sh", "-ec", script], cwd=store.parent, check=True)


def wait_until_whole(agent):
    """Until the command reaches the agent, and the store has a sample that was taken after that."""
    def status():
        return (json_lines(agent.cli("status", "--json", status=None).stdout) or [{}])[0]
    wait_for(lambda: status().get("pid") == agent.process.pid)
    agent.wait_for_samples(2)
    now = agent.status()["time"]
    wait_for(lambda: (status()["recording"]["last"] or 0) > now)
    agent.wait_for_health()


def query(path, text):
    """Nothing while the file is missing."""
    try:
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            return db.execute(text).fetchall()
    except sqlite3.DatabaseError:
        return []


def is_in_order(store):
    numbers = [row for path in sorted(store.glob("segment-*.db")) for row in query(path, "SELECT seq FROM sample")]
    return numbers == sorted(set(numbers))


@pytest.mark.parametrize("change", [
    "rm -r store", "rm store/*", "rm -r ../var", "mv store old", "rm -r store; mkdir store",
    "mv store old; cp -a old store", "rm store/agent.lock", "rm store/agent.sock", "rm store/segment-*.db",
    "rm store/*-wal", "rm store/*-shm", "truncate -s 0 store/segment-*",
])
def test_it_records_answers_and_locks_again(start, tmp_path, change):
    agent = start(*QUICK, store=tmp_path / "var/store")
    agent.cli("silence", "shop", "--for", "1h")
    with paused(agent):
        shell(change, agent.store)
    wait_until_whole(agent)
    with open(agent.store / "agent.lock") as lock, pytest.raises(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    agent.stop()
    assert "shop is silenced" in agent.cli("silence").stdout and is_in_order(agent.store)
    assert not list(agent.store.glob("*.db-*"))


@pytest.mark.parametrize("change", ["rm store/*-wal", "mv store old"])
def test_the_samples_so_far_stay_with_their_segment(start, change):
    agent = start(*QUICK)
    agent.wait_for_samples(5)
    before = wait_for(lambda: agent.dump("host"))
    with paused(agent):
        shell(change, agent.store)
    wait_until_whole(agent)
    kept = agent.store.with_name("old") if "old" in change else agent.store
    assert json_lines(memfloor("dump", "host", "--json", "--store", kept).stdout)[:len(before)] == before


def test_the_cap_holds_in_a_new_directory(start):
    agent = start("--interval", "10ms", *settings(store__max_size="256KiB"))
    with paused(agent):
        shell("rm -r store; mkdir store", agent.store)
    first = wait_for(lambda: sorted(agent.store.glob("segment-*.db")))[0]
    wait_for(lambda: not first.exists())
    agent.stop()
    assert sum(path.stat().st_size for path in agent.store.iterdir()) <= 256 * 1024


def test_a_new_directory_gets_the_group_and_mode_of_the_old(start):
    agent = start(*QUICK)
    group = NOBODY if os.geteuid() == 0 else os.getegid()
    os.chown(agent.store, -1, group)
    agent.store.chmod(0o2710)
    with paused(agent):
        shutil.rmtree(agent.store)
    wait_until_whole(agent)
    assert agent.store.stat().st_mode & 0o7777 == 0o2710
    assert {path.stat().st_gid for path in (agent.store, agent.store / "agent.sock")} == {group}


@pytest.mark.parametrize("change, reason, status", [
    ("mkdir -m 777 store", "anyone can write", 200),
    (f"mkdir store; chown {NOBODY} store", "another user", 200),
    ("mkdir elsewhere; ln -s elsewhere store", "symbolic link", 200),
    ("cd ..; rmdir var; touch var", "Not a directory", 503),
])
def test_it_tells_of_a_place_that_it_cannot_use_and_keeps_out(start, tmp_path, change, reason, status):
    if "chown" in change and os.geteuid():
        pytest.skip("giving a directory away needs root")
    agent = start(*QUICK, store=tmp_path / "var/store")
    with paused(agent):
        shell(f"rm -r store; {change}", agent.store)
    wait_for(lambda: reason in (agent.status()["store"]["error"] or ""))
    assert "/" not in agent.wait_for_health(status, "not recording")
    assert not list(tmp_path.glob("var/*/*")) and reason in agent.log
    with paused(agent):
        shell("rm -r var", tmp_path / "var")
    wait_until_whole(agent)


@pytest.mark.parametrize("change", ["rm -r store", "rm store/agent.lock"])
def test_a_second_agent_that_got_in_keeps_the_store_until_it_stops(start, change):
    first = start(*QUICK)
    first.cli("silence", "shop", "--for", "1h")
    with paused(first):
        shell(change, first.store)
        second = start(*QUICK)
        # Its numbers get ahead of the first one's.
        second.wait_for_samples(first.status()["samples"] + 20)
    wait_for(lambda: "another agent" in (first.status()["store"]["error"] or ""))
    first.wait_for_health(200, "not recording")
    wait_until_whole(second)
    assert second.status()["store"]["lost_samples"] == 0
    second.stop()
    wait_until_whole(first)
    first.stop()
    assert is_in_order(first.store) and "shop is silenced" in first.cli("silence").stdout


def test_it_asks_systemd_for_a_restart_when_its_mount_is_dead(spawn, tmp_path):
    """ReadWritePaths and a container's volume are bind mounts, which do not follow a new directory."""
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("a bind mount needs root")
    for name in "store", "mounted":
        (tmp_path / name).mkdir()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        script = 'mount --bind store mounted && exec "$0" --store mounted --listen off --interval 50ms'
        agent = spawn("unshare", "--mount", "sh", "-c", script, BUILD / "memfloord", cwd=tmp_path,
                      stderr=subprocess.PIPE,
                      env={**os.environ, "NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        assert b"READY" in manager.recv(4096)
        wait_for(lambda: shutil.rmtree(tmp_path / "store", ignore_errors=True) or not (tmp_path / "store").exists())
        assert agent.wait(60) == 1 and b"restart" in agent.stderr.read()


def test_all_that_the_agent_holds_is_written_again(start, subject, tmp_path):
    hook, ledger, backup = Hook(tmp_path / "hook.jsonl"), tmp_path / "store/state.db", tmp_path / "backup"
    gone = subject("leak-gone", "leak", 256)
    options = (*LEAKY, *settings(escalation__duration="1s", alerts__severity="info",
                                 alerts__command=json.dumps(hook.command)), *rules(("leaker", {"command": ["true"]})))
    agent = start(*options)
    agent.wait_for_incident(pid=gone.pid)
    agent.stop()
    shutil.copy(ledger, backup)
    gone.kill()
    ledger.unlink()

    # Its incident is number 1 of the new file. The backup's is number 7, and open.
    with closing(sqlite3.connect(backup)) as db, db:
        db.execute("UPDATE incident SET id = 7, record = json_set(record, '$.id', 7) WHERE id = 1")
    leaker = subject("leaker", "leak", 256)
    agent = start(*options)
    agent.cli("silence", "shop", "--for", "1h")
    wait_for_action(agent, leaker.pid)

    def has_all():
        notes = dict(query(ledger, "SELECT * FROM note"))
        records = [json.loads(row[0]) for row in query(ledger, "SELECT record FROM incident WHERE closed_ms IS NULL")]
        return ("shop" in notes.get("silences", "") and "leaker" in notes.get("alerts", "")
                and "leaker" in notes.get("actions", "") and query(ledger, "SELECT * FROM history")
                and [(one["pid"], bool(one["diagnosis"] or one["diagnosis_error"])) for one in records]
                == [(leaker.pid, True)])
    for change in "rm store/state.db*", "truncate -s 5000 store/state.db", "cp backup store/state.db":
        wait_for(has_all)
        with paused(agent):
            shell(change, agent.store)
    wait_for(has_all)
    assert [one["outcome"] for one in agent.leaks("--all") if one["id"] == 7] == ["lost"]
    assert agent.wait_for_incident(pid=subject("leak-next", "leak", 256).pid)["id"] > 7


def test_a_stop_saves_what_the_store_has_just_lost(start):
    agent = start("--interval", "1h")
    agent.cli("silence", "shop", "--for", "1h")
    wait_for(lambda: writer_is_idle(agent))
    shutil.rmtree(agent.store)
    agent.stop()
    assert "shop is silenced" in agent.cli("silence").stdout
