"""Hardware counters on the screen, in `show` and on the page, from a made-up recording whose figures are known."""
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from agent import Agent, settings
from browser import checked_page, chromium
from fake_host import FakeHost
from harness import MIB, memfloor, wait_for

BEGIN, SAMPLES, ONSET, RELOAD = 1741611600, 41, 21, 30
# In a minute before the onset, and in one after it.
RISES = {"cycles": (60e9, 120e9), "instructions": (90e9, 96e9), "LLC-load-misses": (90e6, 480e6),
         "dTLB-load-misses": (9e6, 192e6)}
SENTENCES = ["The process, over 10m: 0.42 instructions a cycle; 6.10 TLB misses in 1,000 instructions.",
             "The host, since the onset: 0.80 instructions a cycle; 5.00 cache and 2.00 TLB misses in 1,000 "
             "instructions.",
             "The host, before it: 1.50 instructions a cycle; 1.00 cache and 0.10 TLB misses in 1,000 instructions."]


@pytest.fixture(scope="module")
def uncounted(tmp_path_factory):
    """A sample a minute, and an incident from the middle to the end."""
    folder = tmp_path_factory.mktemp("uncounted")
    host = FakeHost(folder / "host")
    host.process(10, "api")
    agent = Agent(folder / "store", folder / "log", *host.options, *settings(collectors__pmc="off"))
    try:
        wait_for(lambda: len(agent.dump("host")) >= SAMPLES, pause=0.5)
    finally:
        agent.stop()
    with closing(sqlite3.connect(next(agent.store.glob("segment-*.db")))) as db, db:
        db.execute("DELETE FROM sample WHERE seq > ?", [SAMPLES])
        db.execute("UPDATE sample SET interval_ms = 60000, clock_ms = 60000 * seq, time_ms = 1000 * (? + 60 * seq)",
                   [BEGIN])
    onset, end = BEGIN + 60 * ONSET, BEGIN + 60 * SAMPLES
    incident = {"id": 1, "kind": "process", "pid": 10, "start_ticks": 100, "name": "api", "service": "api",
                "state": "leaking", "severity": "warning", "signal": "memory", "unit": "bytes", "reason": "It rose.",
                "rate_per_hour": 60 * MIB, "onset": onset, "opened": onset + 600, "confirmed": onset + 900,
                "updated": end, "closed": end, "outcome": "exited", "ending": "",
                "inspection": {"counted_threads": 3, "counted_seconds": 600}}
    with closing(sqlite3.connect(agent.store / "state.db")) as db, db:
        db.execute("INSERT INTO incident VALUES (1, '', 0, 0, 0, ?)", [json.dumps(incident)])
    return agent.store


@pytest.fixture(scope="module")
def store(uncounted, tmp_path_factory):
    """One count is missing, and a reload has started them all again."""
    store = shutil.copytree(uncounted, tmp_path_factory.mktemp("counted") / "store")
    with closing(sqlite3.connect(store / "state.db")) as db, db:
        incident = json.loads(db.execute("SELECT record FROM incident").fetchone()[0])
        incident["inspection"].update(instructions_per_cycle=0.42, tlb_mpki=6.1)
        db.execute("UPDATE incident SET record = ?", [json.dumps(incident)])
    with closing(sqlite3.connect(next(store.glob("segment-*.db")))) as db, db:
        for event, (before, after) in RISES.items():
            for seq in range(1, SAMPLES + 1):
                count = after * (seq - RELOAD) if seq >= RELOAD else \
                    before * min(seq, ONSET) + after * max(seq - ONSET, 0)
                db.execute("INSERT INTO pmc VALUES (?, ?, ?)",
                           [seq, event, None if (seq, event) == (25, "cycles") else int(count)])
        db.execute("UPDATE host SET instructions_per_cycle = 1.5, cache_mpki = 1, tlb_mpki = 0.1")
        db.execute("UPDATE host SET instructions_per_cycle = 0.8, cache_mpki = 5, tlb_mpki = 2 WHERE seq > ?", [ONSET])
    return store


def test_show_compares_the_host_before_and_since_the_onset(store):
    shown = memfloor("show", "--store", store).stdout
    assert "\n  ".join(["Hardware counters", *SENTENCES]) + "\nNext\n" in shown, shown


def test_the_screen_has_the_ratios_first(store, terminals):
    terminal = terminals("replay", "--store", store, "-b", BEGIN + 60 * SAMPLES, size=(80, 60))
    terminal.shows(r"^PMC ipc 0\.80  cache-mpki 5\.00  tlb-mpki 2\.00  ", r"cycles 2\.0G/s")
    terminal.press("i", "Enter").shows("^Hardware counters", r"since the onset: 0\.80 instructions")


def test_the_page_has_them_only_if_they_were_counted(store, uncounted, tmp_path):
    assert "counters" not in memfloor("show", "--store", uncounted).stdout
    titles = {"Instructions a cycle", "Misses in 1,000 instructions"}
    with chromium() as driver, checked_page(driver) as page:
        for source in store, uncounted:
            report = tmp_path / f"{source == store}.html"
            memfloor("report", "--store", source, "-b", BEGIN, "-o", report)
            page.open(f"{report.as_uri()}#/incident?id=1", "Evidence")
            assert [one in page.texts("main")[0] for one in SENTENCES] == [source == store] * 3
            page.go("#/host", "Memory outside processes")
            assert titles & set(page.texts("figcaption")) == (titles if source == store else set())
