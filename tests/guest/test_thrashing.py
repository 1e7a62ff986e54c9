"""The agent on a thrashing host."""
import re
import signal
import subprocess
from pathlib import Path

from harness import PROGRAMS, wait_for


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
    # The disk is throttled by the host's clock, so on a busy host it seems faster to the guest.
    assert stalled > 3 and rows[-1]["pages_swapped_in"] > rows[0]["pages_swapped_in"] + 5000
    assert len(rows) > 20 and max(gaps(rows)) < 3
    assert [row["kind"] for row in agent.dump("event") if row["kind"] in ("pressure", "calm")] == ["pressure", "calm"]
