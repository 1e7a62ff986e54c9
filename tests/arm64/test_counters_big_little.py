"""A guest whose CPUs have a PMU each, as big.LITTLE has. Only the second takes events of the caches and the TLB."""
import os
import time
from contextlib import suppress
from pathlib import Path

import pytest

from counting import build, counted_inspection, counting, loop, rise, rows_around_loop


def test_the_host_is_counted_on_both_kinds(agents):
    assert sorted(path.read_text() for path in Path("/sys/bus/event_source/devices").glob("*/cpus")) == ["0\n", "1\n"]
    agent = agents(*counting("instructions:u", "L1-dcache-store-misses", "dTLB-load-misses"))
    for cpu in 0, 1:
        rows = rows_around_loop(agent, 1000, cpu)
        assert rise(rows, "pmc_instructions_u") == pytest.approx(1e9, rel=0.02)
    assert rows[-1]["pmc_l1_dcache_store_misses"] is not None
    assert agent.status()["collectors"]["pmc"]["reason"] == "this machine has no counter for dTLB-load-misses"


def move_everything_to(cpu):
    """QEMU would add to a thread's count what the other CPU executes meanwhile."""
    for process in filter(str.isdigit, os.listdir("/proc")):
        # It may have exited, or be a kernel thread that is bound to its CPU.
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{process}/task"):
                os.sched_setaffinity(int(thread), {cpu})


@pytest.mark.parametrize("cpus", [[0], [1], [0, 1]], ids=["little", "big", "moving"])
def test_a_suspect_is_counted_once_wherever_it_runs(agents, cpus):
    with loop("leak", 100, 0):
        agent = agents(*counting("cycles", "instructions", "stalled-cycles-frontend"))
        for second in range(12):
            move_everything_to(cpus[second % len(cpus)])
            time.sleep(1)
        inspection = counted_inspection(agent)
    assert inspection["events_per_second"]["instructions"] == pytest.approx(100e6, rel=0.05)
    assert inspection["instructions_per_cycle"] == pytest.approx(1, abs=0.05)
    # This one is opened as on Intel's hybrid CPUs, which Arm's driver takes since Linux 6.6. QEMU never stalls.
    is_recent = tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 6)
    assert inspection["events_per_second"]["stalled-cycles-frontend"] == (0 if is_recent else None)


if __name__ == "__main__":
    build()
