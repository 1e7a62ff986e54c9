"""Moving about in a recording whose every figure is known: the agent records a made-up host, which is then retimed."""
import os
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timezone

import pytest

from agent import Agent
from fake_host import FakeHost
from harness import MIB, memfloor, wait_for

BEGIN = int(datetime(2025, 3, 10, 13, 0, tzinfo=timezone.utc).timestamp())
SAMPLES = 60
UTC = {"TZ": "UTC"}
UNITS = {10: "api", 11: "api", 12: "db", 13: "cron"}

# A sample a minute from 13:00, but none from 13:40 to 14:40. Pid 10 grows, 12 is the largest, 11 the busiest,
# and 13 is gone at 13:20. Memory is short at 13:35.
RETIME = f"""
DELETE FROM sample WHERE seq > {SAMPLES};
UPDATE sample SET interval_ms = 60000, keyframe = seq % 25 = 1, clock_ms = 60000 * (seq - 1 + 61 * (seq > 40));
UPDATE host SET minor_faults = 6000 * seq, mem_available_bytes = iif(seq = 36, 1, 700) * {MIB},
    psi_memory_some_seconds = 30 * (seq >= 36);
INSERT INTO pmc SELECT seq, 'cycles', 120000000 * seq FROM sample;
UPDATE process SET last_seq = iif(pid = 13, 20, NULL), started_ms = 1000 * {BEGIN} - 5000;
DROP VIEW process_sample;
CREATE TABLE process_sample (seq, id, anon_bytes, swap_bytes, minor_faults, major_faults, cpu_seconds);
INSERT INTO process_sample (seq, id, anon_bytes, swap_bytes, minor_faults, major_faults, cpu_seconds)
    SELECT seq, id, {MIB} * CASE pid WHEN 10 THEN seq WHEN 12 THEN 500 ELSE pid END, 0, 600 * seq * (pid = 10), 0,
        30 * seq * (pid = 11) FROM sample, process WHERE seq <= ifnull(last_seq, seq);
INSERT OR REPLACE INTO cgroup_sample (seq, id, anon_bytes, limit_bytes)
    SELECT seq, id, 40 * {MIB}, iif(path LIKE '%api%', 80 * {MIB}, NULL) FROM sample, cgroup;
DELETE FROM event;
INSERT INTO event (seq, number, kind, process, detail) VALUES
    (11, 0, 'mark', NULL, 'deploy 1.4'), (36, 0, 'oom_kill', NULL, NULL),
    (21, 0, 'exit', (SELECT id FROM process WHERE pid = 13), NULL);
"""


def begin_at(store, seconds):
    with closing(sqlite3.connect(next(store.glob("segment-*.db")))) as segment, segment:
        segment.execute("UPDATE sample SET time_ms = ? + clock_ms", [1000 * seconds])
    return store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recording")
    host = FakeHost(folder / "host")
    host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n"})
    for pid, unit in UNITS.items():
        host.process(pid, f"{unit}-{pid}", cgroup=f"0::/system.slice/{unit}.service\n")
        for path in ("system.slice", f"system.slice/{unit}.service"):
            host.write(f"sys/fs/cgroup/{path}", {"memory.stat": "anon 1\n", "memory.current": "1\n"})
    agent = Agent(folder / "store", folder / "log", *host.options)
    try:
        wait_for(lambda: len(agent.dump("host")) >= SAMPLES, pause=0.5)
    finally:
        agent.stop()
    with closing(sqlite3.connect(next(agent.store.glob("segment-*.db")))) as segment:
        segment.executescript(RETIME)
    return begin_at(agent.store, BEGIN)


@pytest.fixture
def replay(store, terminals):
    def start(moment, **options):
        terminal = terminals("replay", "--store", store, "-b", moment, env=UTC, **options)
        terminal.shows(at(moment), "growth over")
        return terminal
    return start


def at(moment):
    return f"^memfloor  2025-03-10 {moment}:00 "


def order(*pids):
    return r"PID NAME .*" + "".join(rf"\n *{pid} \w.*" for pid in pids) + r"\n$"


def printed(store, *args, zone="UTC", **options):
    return memfloor("replay", "--store", store, *args, env={**os.environ, "TZ": zone}, **options)


def test_the_figures_are_those_of_the_interval(replay):
    terminal = replay("13:30")
    terminal.shows(r"^MEM 977M  avail 700M", "^PAG minflt 100/s", "mempsi 0%", r"^PMC cycles 2\.0M/s",
                   r"^ *10 api-10 +31\.0M +\+30M .*▇ +10/s +0 +0%", r"^ *11 api-11 +11\.0M +0 +▁+ +0 +0 +50%")
    terminal.press("p").shows(r"^api\.service +2 +42\.0M", r"^db\.service +1 +500M")
    terminal.press("Enter").shows(r"^service db\.service", "500 MiB ┤")
    terminal.press("G").shows(r"^/system\.slice .*\n  api\.service +40\.0M .* 50% .*\n  cron\.service")
    terminal.press("Down", "Enter").shows(r"^cgroup /system\.slice/api\.service", r"40\.0 MiB ┤")
    terminal.resize(60, 24).press("G", "M").shows(r"^…m\.slice/api\.service +40\.0M")
    terminal.press("Tab").shows("There has been no incident")


def test_what_is_critical_is_red(replay):
    red = r"\x1b\[31m(\x1b\[\d+m)*"
    terminal = replay("13:34")
    terminal.shows("avail", without=f"{red}(avail|mempsi)", styled=True)
    terminal.press("t").shows(f"{red}avail", f"{red}mempsi", "but an OOM kill at 13:35:00", styled=True)


def test_the_keys_that_move_in_time(replay):
    terminal = replay("13:30")
    terminal.shows(r"^13:00:00 ─+M─+\^─+K─*\| +─+ 15:00:00$")
    for key, moment in (("t", "13:31"), ("T", "13:30"), ("<", "13:24"), (">", "13:30"), ("r", "13:00")):
        terminal.press(key).shows(at(moment))
    terminal.press("T").shows("start of the recording", "^PAG minflt -")
    terminal.press("]").shows(at("13:10"), r"^M mark: deploy 1\.4")
    terminal.press("]").shows(at("13:35"), "^K oom_kill")
    terminal.press("]").shows("no later event")
    terminal.press("[").shows(at("13:10"))
    terminal.press("Space").shows("PLAYING", without=at("13:10"))
    terminal.press("Space").shows("PAST")
    terminal.press("Z").shows(at("15:00"), r"STALE \w+ old: no agent")
    terminal.press("e", "Down").shows(r"13:35:00 K oom_kill.*\n13:10:00 M mark")
    terminal.press("Enter").shows(at("13:10"), "PID NAME")


def test_a_process_that_exited_in_the_interval_is_listed_once_more(replay):
    terminal = replay("13:20")
    terminal.shows(r"^ *13 cron-13 +exited +13\.0M")
    terminal.press("e").shows("x exit +13 cron-13")
    terminal.press("m", "t").shows(at("13:21"), order(12, 10, 11))


def test_sorting_filtering_and_scrolling(replay):
    terminal = replay("13:30")
    for key, pids in (("C", (11, 12, 10)), ("D", (10, 12, 11)), ("M", (12, 10, 11)), ("R", (11, 10, 12)),
                      ("A", (12, 10, 11)), ("s", (10, 11, 12)), ("S", (12, 10, 11))):
        terminal.press(key).shows(order(*pids))
    terminal.type("/APIx").shows("Nothing matches")
    terminal.press("BSpace", "Enter").shows(order(10, 11), "/API +1/2$")
    terminal.type("/12\r").shows(order(12))
    terminal.press("Escape").shows(order(12, 10, 11))
    terminal.press("-N", "12", "Right").shows(r"^ *10 api-10 .* api\.service$", without="GROWTH")
    terminal.resize(80, 6).press("End").shows("3/3$", "11 api-11", without="db-12")
    terminal.press("C-b").shows("2/3$", "10 api-10")
    terminal.press("C-f").shows("3/3$")


def test_the_selection_stays_with_its_process_and_charts_zoom(replay):
    terminal = replay("13:30")
    terminal.press("+").shows(r"growth over 22m", r"api-10 .* \+22M")
    terminal.press("Down", "r").shows(order(12, 13, 11, 10), "4/4$")
    terminal.press("Enter").shows(r"^api-10 \(pid 10\) in api\.service", r"60\.0 MiB ┤", r"└\^─+M─+K",
                                  "13:00:00 .* 15:00:00$", r"M 2025-03-10 13:10:00  mark +deploy 1\.4")
    terminal.press("]", "+", "+").shows(r"┤", "13:00:00 .* 13:[12].:00$")
    for key in "h?":
        terminal.press(key).shows("previous, next sample", "LIMIT IN has a ~", without="PgDn more")
        terminal.press("Escape").shows("^api-10")


def test_a_typed_time(replay):
    terminal = replay("13:30")
    terminal.type("b1305\r").shows(at("13:05"))
    terminal.type("b14:30\r").shows(at("14:41"), "Nothing was recorded at 2025-03-10 14:30:00", "^PAG minflt -")
    terminal.type("b9:00\r").shows(at("14:41"), "runs from 2025-03-10 13:00:00 to 2025-03-10 15:00:00")
    terminal.type("bteatime\r").shows("expected a time such as")
    terminal.type("b13:10").press("Escape").shows(at("14:41"), "q quit")


@pytest.mark.parametrize("spelling", ["13:30", "1330", "1:30pm", "202503101330", "2025-03-10 13:30:00",
                                      "2025-03-10T14:30:00+01:00", str(BEGIN + 1800)])
def test_a_spelling_of_half_past_one(store, spelling):
    assert re.match(at("13:30"), printed(store, "-b", spelling).stdout)


def test_times_that_count_back_from_now(store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "store")
    for spelling, seconds in (("10m ago", 600), ("3d2h", 74 * 3600)):
        begin_at(copy, int(time.time()) - seconds - 1800)
        assert re.search(r" api-10 +3[12]\.0M", printed(copy, "-b", spelling).stdout)
    # In a zone where it is now about noon, so that the day cannot end meanwhile.
    offset = 12 - time.gmtime().tm_hour
    midnight = (int(time.time()) + 3600 * offset) // 86400 * 86400 - 3600 * offset
    begin_at(copy, midnight - 1800)
    for spelling in ("yesterday 23:50", "23:50"):
        assert re.search(r" api-10 +21\.0M", printed(copy, "-b", spelling, zone=f"LOCAL{-offset:+}").stdout)


def test_a_time_that_is_not_there_says_why(store):
    assert re.match(at("13:00"), printed(store).stdout)
    for moment in ("2025-03-10 12:00", "2031-01-01 00:00", "10m ago"):
        result = printed(store, "-b", moment, status=1)
        assert not result.stdout and "runs from 2025-03-10 13:00:00 to 2025-03-10 15:00:00" in result.stderr
    assert "nearest sample" in printed(store, "-b", "14:00").stderr
    assert "expected a time" in printed(store, "-b", "teatime", status=2).stderr
    assert "ambiguous" in printed(store, "-b", "2025-10-26 02:30", zone="CET-1CEST,M3.5.0,M10.5.0/3", status=2).stderr
    assert "expected processes, services" in printed(store, "--view", "disks", status=2).stderr


def test_a_damaged_segment_is_left_out(store, tmp_path):
    copy = shutil.copytree(store, tmp_path / "store")
    (copy / "segment-00000002.db").write_bytes(b"torn" * 5000)
    result = printed(copy, "-b", "13:30", "--view", "services")
    assert "leaving out" in result.stderr and "db.service" in result.stdout
