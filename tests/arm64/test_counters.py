"""The emulated PMU, whose cycles are nanoseconds. While a CPU is busy, each of those is one instruction."""
import pytest

from agent import settings
from counting import build, counting, one_cpu, rise, rows_around_loop


def test_a_known_loop_is_counted_within_two_percent(agents):
    with one_cpu():
        agent = agents(*counting())
        rows = rows_around_loop(agent, 2000)
    assert rise(rows, "pmc_instructions") == pytest.approx(2e9, rel=0.02)
    assert rise(rows, "pmc_cycles") == pytest.approx(1e9 * rise(rows, "time"), rel=0.02)
    assert max(row["instructions_per_cycle"] for row in rows) == pytest.approx(1, abs=0.02)
    assert {row[key] for row in rows for key in ("cache_mpki", "tlb_mpki")} == {None}
    state = agent.status()["collectors"]["pmc"]
    assert state["state"] == "partial" and state["reason"].endswith("no counter for LLC-load-misses, dTLB-load-misses")


def test_by_default_they_are_off_in_a_guest(agents):
    state = agents(*settings(process__bpf="off")).status()["collectors"]["pmc"]
    assert state["state"] == "disabled" and "hypervisor" in state["reason"]


if __name__ == "__main__":
    build()
