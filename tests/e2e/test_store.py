"""The store under a real agent: other readers, caps, damage and small disks."""
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from agent import settings
from harness import BUILD, MIB, NOBODY, SOURCE, json_lines, memfloor, run, wait_for

QUICK = ("--interval", "20ms")


def segments(store):
    return sorted(store.glob("segment-*.db"))


def size(store):
    total = 0
    for entry in os.scandir(store):
        try:
            total += entry.stat().st_size
        except FileNotFoundError:
            pass
    return total


def recorded(agents, runs):
    for _ in range(runs):
        agent = agents(*QUICK)
        agent.wait_for_samples(5)
        agent.stop()
    return agent


def wait_until_stored(agent, samples):
    """The writer may lag behind the samples that /status counts."""
    wait_for(lambda: len(agent.dump("host")) >= samples)


def documented_queries(thinned):
    sections = (SOURCE / "docs/store.md").read_text().split("## Thinned files")
    return re.findall(r"```sql\n(.*?)```", sections[thinned], re.S)


def refused(store):
    return run("memfloord", "--store", store, "--listen", "off", status=1).stderr


def test_stock_sqlite_runs_the_documented_queries_on_the_active_segment(agents):
    agent = agents(*QUICK)
    wait_until_stored(agent, 20)
    queries = documented_queries(thinned=False)
    assert len(queries) >= 3
    for query in queries:
        shell = subprocess.run(["sqlite3", "-readonly", "-bail", "-cmd", ".timeout 60000", segments(agent.store)[0],
                                query], capture_output=True)
        assert shell.returncode == 0 and shell.stdout, (query, shell.stderr)


def test_a_clean_stop_leaves_single_files_and_each_start_a_new_segment(agents):
    agent = recorded(agents, 2)
    assert {path.name for path in agent.store.iterdir()} <= {"agent.lock", "state.db", "segment-00000001.db",
                                                             "segment-00000002.db"}
    with closing(sqlite3.connect(segments(agent.store)[1])) as db:
        assert db.execute("SELECT * FROM pragma_journal_mode, pragma_user_version").fetchall() == [("delete", 1)]
    assert [row["kind"] for row in agent.dump("event") if "agent" in row["kind"]] == ["agent_start", "agent_stop"] * 2


def test_a_kill_loses_nothing_that_could_be_read(agents):
    agent = agents(*QUICK)
    agent.wait_for_samples(10)
    before = wait_for(lambda: agent.dump("host"))
    agent.kill()
    assert agent.dump("host")[:len(before)] == before
    after = recorded(agents, 1)
    assert after.dump("host")[:len(before)] == before and not list(agent.store.glob("*-wal"))


def test_kills_at_any_moment_lose_at_most_the_sample_in_progress(agents):
    dice = random.Random(6)
    for _ in range(12):
        agent = agents("--interval", "10ms")
        time.sleep(dice.random() / 4)
        seen = agent.dump("host")
        agent.kill()
        assert agent.dump("host")[:len(seen)] == seen
        assert "aside" not in agent.log
    recorded(agents, 1)
    for path in agent.store.glob("*.db"):
        with closing(sqlite3.connect(path)) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("ending", ["", "-wal", "-shm"])
def test_noise_in_any_file_of_a_crashed_agent_spares_the_rest(agents, ending):
    earlier = recorded(agents, 1).dump("host")
    crashed = agents(*QUICK)
    wait_until_stored(crashed, len(earlier) + 30)
    crashed.kill()
    path = Path(f"{segments(crashed.store)[-1]}{ending}")
    content = path.read_bytes()
    path.write_bytes(content[:len(content) // 8] + random.Random(6).randbytes(len(content) * 7 // 8))
    assert crashed.dump("host")[:len(earlier)] == earlier
    began = time.time()
    rows = recorded(agents, 1).dump("host")
    assert rows[:len(earlier)] == earlier and rows[-1]["time"] > began


def test_the_size_cap_holds_while_the_ring_turns_under_readers(agents):
    agent = agents("--interval", "10ms", *settings(store__max_size="512KiB"))
    first = wait_for(lambda: agent.dump("host"))[0]["time"]

    def turned():
        assert size(agent.store) <= 512 * 1024
        result = agent.cli("dump", "process", "--json")
        times = [row["time"] for row in json_lines(result.stdout)]
        assert not result.stderr and times == sorted(times)
        return times and times[0] > first
    wait_for(turned, pause=0.5)


def test_old_segments_expire(agents):
    agent = agents(*QUICK, *settings(store__max_age="2s"))
    first = wait_for(lambda: agent.dump("host"))[0]["time"]
    rows = wait_for(lambda: (rows := agent.dump("host")) and rows[0]["time"] > first and rows)
    assert rows[-1]["time"] - first >= 2


def test_a_day_is_thinned_in_spite_of_kills_and_every_reader_says_so(agents, terminals, tmp_path):
    agent = agents("--interval", "10ms")
    wait_until_stored(agent, 100)
    agent.stop()
    with closing(sqlite3.connect(segments(agent.store)[0])) as db, db:
        db.execute("UPDATE sample SET interval_ms = 900000, clock_ms = clock_ms + 900000 * seq, "
                   "time_ms = ? + 900000 * (seq - (SELECT max(seq) FROM sample))", [int(time.time()) * 1000])
    whole, events = agent.dump("host"), agent.dump("event")
    dice = random.Random(7)
    for _ in range(4):
        agent = agents(*QUICK)
        time.sleep(dice.random() / 20)
        agent.kill()
    agent = agents(*QUICK)
    thinned = wait_for(lambda: list(agent.store.glob("thinned-00000001-*.db")))[0]
    segments(agent.store)[0].unlink()
    assert "cannot thin" not in agent.log and not list(agent.store.glob("thinned.new*"))

    end = ("-e", str(whole[-1]["time"]))
    result = agent.cli("dump", "host", "--json", *end)
    assert json_lines(result.stdout) == whole[:-1:10] + whole[-1:] and "thinned" in result.stderr
    assert agent.dump("event")[:len(events)] == events
    moment = str(whole[15]["time"])
    for command in ("status",), ("memory", "-b", moment), ("memory", "-b", moment, "-e", moment):
        result = agent.cli(*command)
        assert "2h30m apart" in (result.stdout + result.stderr).replace("h 30", "h30"), command
    series = json.loads(agent.get(f"/api/v1/series?points=1&fields=mem_free_bytes&begin=0&end={end[1]}")[1])
    free = [row["mem_free_bytes"] for row in whole]
    assert [series["fields"]["mem_free_bytes"][key] for key in ("min", "max")] == [[min(free)], [max(free)]]
    subjects = json.loads(agent.get("/api/v1/subjects?begin=0")[1])
    assert series["resolution_seconds"] == subjects["resolution_seconds"] == 9000
    agent.cli("report", "-o", tmp_path / "report.html")
    terminals("replay", "--store", agent.store, "-b", moment).shows("thinned: rates over 2h")
    for query in documented_queries(thinned=True):
        assert subprocess.check_output(["sqlite3", "-readonly", "-bail", thinned, query]), query


def test_a_stuck_reader_stops_neither_sampling_nor_the_stop(agents):
    agent = agents(*QUICK)
    with closing(sqlite3.connect(f"file:{wait_for(lambda: agent.dump('host') and segments(agent.store))[0]}?mode=ro",
                                 uri=True, isolation_level=None)) as db:
        db.execute("BEGIN")
        seen, = db.execute("SELECT count(*) FROM sample").fetchone()
        wait_for(lambda: len(agent.dump("host")) > seen + 20)
        agent.stop()
    assert not list(recorded(agents, 1).store.glob("*-wal"))


@pytest.mark.parametrize("damage", [b"", b"garbage" * 1000, 6000], ids=["empty", "garbage", "truncated"])
def test_damaged_files_are_set_aside_and_the_rest_is_read(agents, damage):
    agent = recorded(agents, 2)
    whole = agent.dump("host")
    damage = segments(agent.store)[0].read_bytes()[:damage] if isinstance(damage, int) else damage
    for path in segments(agent.store)[0], agent.store / "state.db":
        path.write_bytes(damage)
    result = agent.cli("dump", "host", "--json")
    rest = json_lines(result.stdout)
    assert rest and rest == whole[-len(rest):] and (not damage or "segment-00000001.db" in result.stderr)
    again = recorded(agents, 1)
    assert {path.name for path in agent.store.glob("*.damaged")} == {"segment-00000001.db.damaged", "state.db.damaged"}
    assert again.log.count("aside") == 2 and again.dump("host")[:len(rest)] == rest


def test_a_lock_that_outlives_the_last_agent_for_a_moment_is_waited_for(agents, spawn):
    lock = recorded(agents, 1).store / "agent.lock"
    # It lets go once the next agent has the file open.
    script = 'echo; until ls -l /proc/[0-9]*/fd 2>/dev/null | [ "$(grep -c "$0")" -gt 1 ]; do sleep 0.01; done'
    assert spawn("flock", "--close", lock, "sh", "-c", script, lock, stdout=subprocess.PIPE).stdout.readline()
    agents(*QUICK).wait_for_samples(1)


def test_a_newer_format_is_left_untouched(agents):
    agent = recorded(agents, 1)
    with closing(sqlite3.connect(segments(agent.store)[0])) as db:
        db.execute("PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in agent.store.iterdir()}
    assert "format 99" in refused(agent.store) and "upgrade" in agent.cli("dump", "host", status=1).stderr
    assert before == {path: path.read_bytes() for path in agent.store.iterdir()}


def test_a_store_that_others_could_tamper_with_is_refused(agents, tmp_path):
    assert "another agent" in refused(agents(*QUICK).store)
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o1777)
    assert "anyone can write" in refused(tmp_path / "open") and not list((tmp_path / "open").iterdir())


def test_a_parent_that_cannot_be_made_gives_its_own_reason(tmp_path):
    shutil.copy(BUILD / "memfloord", tmp_path)
    tmp_path.chmod(0o555)
    result = subprocess.run(["./memfloord", "--store", "lib/memfloor", "--listen", "off"], cwd=tmp_path, timeout=60,
                            user=NOBODY if os.geteuid() == 0 else None, capture_output=True, text=True)
    tmp_path.chmod(0o700)
    assert result.returncode == 1 and "Permission denied" in result.stderr


def test_no_link_in_the_store_is_followed(agents, tmp_path):
    (tmp_path / "store").mkdir(mode=0o700)
    precious = tmp_path / "precious"
    precious.write_text("precious")
    for name in "state.db", "segment-00000001.db", "segment-00000002.db-wal", "agent.sock":
        (tmp_path / "store" / name).symlink_to(precious)
    assert recorded(agents, 1).dump("host") and precious.read_text() == "precious"
    (tmp_path / "store/agent.lock").unlink()
    (tmp_path / "store/agent.lock").symlink_to(tmp_path / "absent")
    assert "agent.lock" in refused(tmp_path / "store") and not (tmp_path / "absent").exists()


@pytest.fixture
def small_disk(tmp_path, spawn):
    """A file system of 16 MiB in a mount namespace, and the command prefix that enters it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=16m,mode=700 none "$0" && echo && exec cat'
    holder = spawn("unshare", "--mount", "sh", "-c", script, disk, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not holder.stdout.readline():
        pytest.skip("mounting a small file system needs root")
    return disk, Path(f"/proc/{holder.pid}/root{disk}"), ("nsenter", "--mount", "--target", holder.pid)


def test_it_records_on_a_small_disk_and_outlasts_a_full_one(agents, subject, small_disk):
    disk, from_outside, prefix = small_disk
    agent = agents(*QUICK, *settings(detector__min_duration="4s"), store=disk / "store", prefix=prefix)
    agent.wait_for_samples(50)
    store = wait_for(lambda: (store := agent.status()["store"])["bytes"] and store)
    assert store["lost_samples"] == 0 and 8 * MIB < store["max_bytes"] < 16 * MIB

    def states_of(process):
        return [leak["state"] for leak in agent.status()["leaks"] if leak["pid"] == process.pid]

    with open(from_outside / "filler", "wb", buffering=0) as filler:
        def fill():
            try:
                filler.write(bytes(16 * MIB))
            except OSError:
                pass
            return agent.status()["store"]["error"]
        assert "full" in wait_for(fill)
        wait_for(lambda: fill() and agent.get("/healthz")[1].startswith("not recording"))
        leaker = subject("leaker", "leak", 2048)
        wait_for(lambda: fill() and "leaking" in states_of(leaker))
    leaker.kill()
    assert agent.status()["store"]["lost_samples"] > 0
    agent.wait_for_health(200, "")

    (from_outside / "filler").unlink()
    wait_for(lambda: not agent.status()["store"]["error"] and not states_of(leaker))
    agent.stop()
    copy = shutil.copytree(from_outside / "store", disk / "copy")
    assert "leaker" in memfloor("leaks", "--all", "--store", copy).stdout
    assert "agent_stop" in memfloor("dump", "event", "--store", copy).stdout
