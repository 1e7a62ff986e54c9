"""What happened at 03:12? Each hog is found after it has exited, with the figures that atop has."""
import os
import re
import shutil

import pytest

from browser import checked_page, chromium
from harness import BUILD, MIB, memfloor
from hogs import AMOUNTS, ATOP, hogs  # noqa: F401


@pytest.fixture
def recording(hogs):  # noqa: F811
    return hogs


def rows_of(recording, kind):
    return recording.agent.dump("process", "--pid", recording.pids[kind])


def loopback(recording):
    return recording.agent.dump("interface", "--name", "lo")


def rise(rows, key):
    return rows[-1][key] - rows[0][key]


def at_peak(rows, key):
    """The time of the sample in which it rose the most."""
    return f"{max(zip(rows, rows[1:]), key=lambda pair: rise(pair, key))[1]['time']:.3f}"


def need_storage(recording):
    if not os.major(BUILD.stat().st_dev):
        pytest.skip("the build's file system has no block device")


def test_the_recording_has_what_each_did(recording):
    exits = {row["pid"] for row in recording.agent.dump("event") if row["kind"] == "exit"}
    assert exits >= set(recording.pids.values())
    assert rise(loopback(recording), "sent_bytes") == pytest.approx(AMOUNTS["network"] * MIB, rel=0.05)
    assert rise(recording.agent.dump("host"), "tcp_sent_segments") >= AMOUNTS["network"] * MIB / 65536
    assert rows_of(recording, "cpu")[-1]["cpu_seconds"] == pytest.approx(AMOUNTS["cpu"] / 1000, rel=0.05)
    assert rows_of(recording, "memory")[-1]["anon_bytes"] == pytest.approx(AMOUNTS["memory"] * MIB, rel=0.05)
    need_storage(recording)
    assert rise(rows_of(recording, "disk"), "written_bytes") >= AMOUNTS["disk"] * MIB
    assert rise(recording.agent.dump("host"), "disk_written_bytes") >= AMOUNTS["disk"] * MIB
    assert rise(rows_of(recording, "network"), "written_bytes") == 0


@pytest.mark.skipif(not ATOP, reason="there is no atop; ./quickstart test unpacks one")
def test_the_figures_are_within_5_percent_of_atops(recording):
    # Its first sample counts from the boot. Each line has a label, the host, three times and the interval.
    later = recording.atop[recording.atop.index(["SEP"]):]

    def column(label, subject, index):
        return [int(words[6 + index]) for words in later if words[0] == label and words[6:7] == [str(subject)]]

    def near(theirs):
        return pytest.approx(theirs, rel=0.05)

    disk, cpu, memory = (recording.pids[kind] for kind in ("disk", "cpu", "memory"))
    assert rise(rows_of(recording, "disk"), "read_bytes") == near(512 * sum(column("PRD", disk, 6)))
    assert rise(rows_of(recording, "disk"), "written_bytes") == near(512 * sum(column("PRD", disk, 8)))
    assert rise(rows_of(recording, "cpu"), "cpu_seconds") == near(
        sum(column("PRC", cpu, 4) + column("PRC", cpu, 5)) / column("PRC", cpu, 3)[0])
    resident = max(row["anon_bytes"] + row["file_bytes"] for row in rows_of(recording, "memory"))
    assert resident == near(1024 * max(column("PRM", memory, 5)))
    for index, key in enumerate(("received_packets", "received_bytes", "sent_packets", "sent_bytes"), 1):
        assert rise(loopback(recording), key) == near(sum(column("NET", "lo", index)))

    # Others use the disks too, so these are totals since the boot, up to the end of each recording.
    disks = [words for words in recording.atop if words[0] == "DSK" and len(words) > 11]
    for name in {words[6] for words in disks} & {row["name"] for row in recording.agent.dump("disk")}:
        rows = recording.agent.dump("disk", "--name", name, "-b", f"{recording.end:.3f}")
        for index, (key, unit) in enumerate((("busy_seconds", 0.001), ("reads", 1), ("read_bytes", 512), ("writes", 1),
                                             ("written_bytes", 512)), 7):
            theirs = unit * sum(int(words[index]) for words in disks if words[6] == name)
            assert 0.95 * rows[0][key] <= theirs <= 1.05 * rows[-1][key], (name, key)


def test_the_replay_puts_each_first(recording, terminals):
    def replay(rows, key):
        return terminals("replay", "--store", recording.store, "-b", at_peak(rows, key))

    terminal = replay(rows_of(recording, "cpu"), "cpu_seconds")
    terminal.shows("PID NAME")
    terminal.press("C").shows(rf"PID NAME .*\n *{recording.pids['cpu']} cpu-hog .* \d+%")
    terminal = replay(loopback(recording), "sent_bytes")
    terminal.shows(r"^NET .* loopback [\d.]+M/s")
    terminal.press("n").shows("no traffic by process", r"^NAME .*\nlo +loopback +[\d.]+M/s +[\d.]+M/s")
    terminal.press("Enter").shows("^interface lo", "Received, per second", "MiB ┤")
    printed = memfloor("replay", "--store", recording.store, "-b", rows_of(recording, "memory")[-1]["time"]).stdout
    assert re.search(rf"PID +NAME .*\n *{recording.pids['memory']} +memory-hog +12\dM", printed)
    need_storage(recording)
    terminal = replay(rows_of(recording, "disk"), "written_bytes")
    terminal.shows("^DSK read")
    terminal.press("d").shows("^DISK +BUSY",
                              rf"PID NAME +READ +WRITE .*\n *{recording.pids['disk']} disk-hog +\S+ +[\d.]+[KM]/s")
    terminal.press("Enter").shows("^disk-hog", "per second", "[KM]iB ┤")
    terminal.press("f").shows("^MOUNT +FULL", r"^/\S* +[\d.]+% ")
    terminal.press("Enter").shows("^filesystem /", "Space in use", "B ┤")


def test_the_page_and_the_report_put_each_first_with_the_same_figures(recording, agents, tmp_path):
    def mib(text):
        return float(text.removesuffix(" MiB"))

    def check(page, span):
        def first(order, title):
            page.go(f"#/list?order={order}{span}", title)
            # The test itself may have used more CPU than the hog.
            return next(row for row in page.rows(title) if order != "cpu" or row["State"].startswith("exited"))

        tiles = page.texts(".resources div")
        assert re.search(r"memory-hog \+12\d MiB, exited", tiles[0]) and re.search("loopback.*\n.* lo ", tiles[3])
        rows = {"memory": first("growth", "Who gained memory"), "cpu": first("cpu", "Who used the CPU")}
        memory = rows_of(recording, "memory")
        assert mib(rows["memory"]["Peak"]) == pytest.approx(max(row["anon_bytes"] or 0 for row in memory) / MIB, abs=1)
        assert float(rows["cpu"]["CPU time"].removesuffix("s")) == pytest.approx(
            rise(rows_of(recording, "cpu"), "cpu_seconds"), abs=0.1)
        if os.major(BUILD.stat().st_dev):
            rows["disk"] = first("io", "Who used the disks")
            assert mib(rows["disk"]["Written"]) == pytest.approx(
                rise(rows_of(recording, "disk"), "written_bytes") / MIB, abs=0.1)
            assert "disk-hog" in tiles[2] and page.rows("Disks")
        for kind, row in rows.items():
            assert (row["Name"], int(row["Pid"])) == (f"{kind}-hog", recording.pids[kind])
            assert row["State"].startswith("exited")
        page.go(f"#/list?order=network{span}", "Interfaces")
        busiest = page.rows("Interfaces")[0]
        assert busiest["Name"] == "lo"
        assert mib(busiest["Sent"]) == pytest.approx(rise(loopback(recording), "sent_bytes") / MIB, abs=0.1)
        page.click("td a", "lo", "Packets a second")

    begin, end = f"{recording.begin:.3f}", f"{recording.agent.dump('host')[-1]['time']:.3f}"
    memfloor("report", "--store", recording.store, "-b", begin, "-o", tmp_path / "report.html")
    agent = agents(store=shutil.copytree(recording.store, tmp_path / "store"))
    with chromium() as driver, checked_page(driver) as page:
        page.open(f"{agent.url}/#/?begin={begin}&end={end}", "Who gained")
        check(page, f"&begin={begin}&end={end}")
        page.open((tmp_path / "report.html").as_uri(), "Who gained")
        check(page, "")
