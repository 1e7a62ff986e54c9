"""The agent on a thrashing host, across a clock step, and under a fork storm."""
import re
import signal
import subprocess
import time
from pathlib import Path

from harness import MIB, PROGRAMS, wait_for


def gaps(rows):
    return [later["time"] - earlier["time"] for earlier, later in zip(rows, rows[1:])]


def test_pressure_wakes_it_and_thrashing_does_not_hold_it_up(swap, agents, spawn):
    agent = agents("--interval", "1h")
    assert all(agent.status()["protection"].values())
    assert spawn(PROGRAMS / "subject", "thrash", 30, 600, stdout=subprocess.DEVNULL).wait() == -signal.SIGALRM
    assert re.search(r"VmSwap:\s+0 kB", Path(f"/proc/{agent.process.pid}/status").read_text())
    wait_for(lambda: not agent.status()["under_pressure"], pause=1)

    rows = agent.dump("host")[1:]
    stalled = rows[-1]["psi_memory_some_seconds"] - rows[0]["psi_memory_some_seconds"]
    print(f"{len(rows)} samples, at most {max(gaps(rows)):.2f} s apart; tasks stalled for {stalled:.0f} s")
    assert stalled > 10 and rows[-1]["pages_swapped_in"] > rows[0]["pages_swapped_in"] + 5000
    assert len(rows) > 20 and max(gaps(rows)) < 3
    assert [row["kind"] for row in agent.dump("event") if row["kind"] in ("pressure", "calm")] == ["pressure", "calm"]


def test_a_clock_step_stops_nothing_and_expires_nothing(agents):
    agent = agents("--interval", "100ms")
    first = wait_for(lambda: agent.dump("host"))[0]
    for step in 400 * 86400, -401 * 86400, 86400:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
        agent.wait_for_samples(5)
        assert agent.get("/healthz")[0] == 200
    agent.stop()
    assert agent.dump("host")[0] == first
    assert [row["kind"] for row in agent.dump("event")].count("clock_step") == 3


def test_processes_between_two_samples_are_recorded(agents, subject):
    agent = agents("--interval", "1h")
    failing = subprocess.Popen([PROGRAMS / "subject", "leak-and-exit", "100000", "20"], stdout=subprocess.DEVNULL)
    assert failing.wait() == 1
    threaded = subject("threaded", "hold", 3, 8)
    threaded.terminate()
    threaded.wait()
    agent.stop()

    exits = {row["pid"]: row for row in agent.dump("event") if row["kind"] == "exit"}
    assert exits.keys() >= {failing.pid, threaded.pid}
    assert [row["name"] for row in exits.values()].count("threaded") == 1
    assert (exits[failing.pid]["exit_status"], exits[threaded.pid]["exit_signal"]) == (1, signal.SIGTERM)
    assert 20 * MIB <= exits[failing.pid]["peak_bytes"] < 24 * MIB and exits[failing.pid]["minor_faults"] >= 5000
    row, = agent.dump("process", "--pid", threaded.pid)
    assert 32 * MIB <= row["peak_bytes"] < 44 * MIB and row["anon_bytes"] is None


def test_a_fork_storm_is_bounded_and_its_largest_process_is_kept(agents):
    agent = agents("--interval", "1h")
    storm = "i=0; while [ $((i += 1)) -le 600 ]; do (:); done"
    subprocess.run(["/busybox", "sh", "-c", storm], check=True)
    subprocess.run([PROGRAMS / "subject", "leak-and-exit", "100000", "20"], stdout=subprocess.DEVNULL)
    subprocess.run(["/busybox", "sh", "-c", storm], check=True)
    agent.stop()
    exits = [row for row in agent.dump("event") if row["kind"] == "exit"]
    assert len(exits) <= 210 and "subject" in [row["name"] for row in exits]
    assert len(exits) + agent.dump("host")[-1]["unrecorded_exits"] >= 1203
