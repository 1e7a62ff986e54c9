"""The agent and the probes on arm64, in brief."""
import os

import pytest

from harness import MIB, wait_for
from sampling import VICTIMS, first_finding, functions, sample, suite, victim, whole
from test_sweep import processes


def test_the_agent_records_with_the_iterator(agents, subject):
    process = subject("holder", "hold", 0, 24)
    agent = agents("--interval", "100ms", "--set", "process.bpf=on")
    wait_for(lambda: "being loaded" not in (processes(agent)["by_proc_because"] or ""))
    assert processes(agent)["by_bpf"], processes(agent)
    agent.wait_for_store(more=3)
    row = agent.dump("process", "--pid", process.pid)[-1]
    assert row["name"] == "holder" and row["anon_bytes"] == pytest.approx(24 * MIB, abs=2 * MIB)


def test_a_native_leak_has_its_line():
    with victim("200-bytes") as process:
        diagnosis = sample(process.pid)
    finding = first_finding(diagnosis)
    assert finding["stack"], whole(diagnosis)
    frame = finding["stack"][finding["own_frame"]]
    assert (os.path.basename(frame["file"]), frame["line"]) == suite.marked_line("lose_record"), whole(diagnosis)
    assert finding["block_bytes"] == 200 and "serve" in functions(finding), whole(diagnosis)


if __name__ == "__main__":
    suite.build("scenarios", VICTIMS)
