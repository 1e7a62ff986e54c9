"""Counters that take turns, CPUs that come and go, and a suspect's own counters, on the emulated PMU."""
import signal
import time

import pytest

from counting import (INTERVAL, build, counted_inspection, counting, loop, one_cpu, rise, rows_around_loop,
                      set_online)

# The PMU has six counters, and one more for cycles.
SPELLINGS = [f"{pmu}{name}{level}" for pmu in ("", "perf::") for name in ("instructions", "PERF_COUNT_HW_INSTRUCTIONS")
             for level in (":u", ":u=1", ":u:k=0")]
KEYS = ["pmc_" + "".join(letter if letter.isalnum() else "_" for letter in name.lower()) for name in SPELLINGS]


def test_twelve_events_on_six_counters_are_scaled(agents):
    with one_cpu():
        rows = rows_around_loop(agents(*counting(*SPELLINGS)), 4000)
    assert [rise(rows, key) for key in KEYS] == pytest.approx([4e9] * len(KEYS), rel=0.02)


def test_an_event_of_the_model_is_encoded_and_an_unknown_one_is_named(agents):
    with one_cpu():
        agent = agents(*counting("r8:u", "branch-misses", "no-such-event"))
        rows = rows_around_loop(agent, 1000)
    assert rise(rows, "pmc_r8_u") == pytest.approx(1e9, rel=0.02)
    reason = agent.status()["collectors"]["pmc"]["reason"]
    assert "cannot encode no-such-event" in reason and reason.endswith("no counter for branch-misses")


def test_a_cpu_is_counted_whenever_it_is_online(agents):
    """Only user mode is counted, as an idle CPU would count the other's instructions as the kernel's."""
    def counts_on(cpu):
        return rise(rows_around_loop(agent, 1000, cpu), "pmc_instructions_u") == pytest.approx(1e9, rel=0.02)

    with one_cpu():
        agent = agents(*counting("instructions:u"))
    assert counts_on(1)
    with one_cpu():
        assert counts_on(0)
    assert counts_on(1)
    # Between two samples, as in a suspend.
    agent.process.send_signal(signal.SIGSTOP)
    time.sleep(INTERVAL)
    set_online(False)
    set_online(True)
    agent.process.send_signal(signal.SIGCONT)
    assert counts_on(1)
    totals = [row["pmc_instructions_u"] for row in agent.dump("host")[1:]]
    assert totals == sorted(totals) and agent.status()["collectors"]["pmc"]["state"] == "ok"


@pytest.mark.parametrize("idle_threads", [0, 30])
def test_a_suspects_own_instructions_are_counted(agents, idle_threads):
    with one_cpu(), loop("leak", 200, idle_threads):
        agent = agents(*counting())
        inspection = counted_inspection(agent)
        agent.wait_for_store()
        shown = agent.cli("show").stdout
    assert inspection["events_per_second"]["instructions"] == pytest.approx(200e6, rel=0.05)
    assert inspection["instructions_per_cycle"] == pytest.approx(1, abs=0.02) and inspection["cache_mpki"] is None
    assert ("Its 16 busiest threads, over " if idle_threads else "The process, over ") in shown
    assert "The host, since the onset: 0." in shown and "misses" not in shown


def test_a_suspect_that_gets_no_counter_has_no_rate(agents):
    """The kernel serves a CPU's events before a thread's."""
    with one_cpu(), loop("leak", 50, 0):
        inspection = counted_inspection(agents(*counting(*SPELLINGS[:6])), 2)
    rates = inspection["events_per_second"]
    assert rates.pop("page-faults") > 0 and list(rates.values()) == [None] * 5


if __name__ == "__main__":
    build()
