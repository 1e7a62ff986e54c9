"""A small leak in a heap that is too large to follow whole, beside a cache of the same blocks.
bench/investigation.py has more leaks and larger heaps."""
import json
import os
import pty
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from abilities import need
from agent import judging_only, settings
from harness import BUILD, MIB, memfloor, wait_for
from sampling import VICTIMS, functions, or_skip, sample, whole
from tests.programs.investigation import Investigation
from tests.programs.retention import cases

CACHE_BYTES, RATE, HOUR_MS, PATIENCE_S = 40 * MIB, 400000, 3600000, 180
QUICK = ("--interval", "100ms", *settings(detector__min_duration="5s", escalation__budget="50%"))
HELD = [("", "map"), ("", "inner-list"), ("", "stale-words"), ("", "stale-tails"), ("jemalloc", "hash"),
        ("tcmalloc", "vector")]


def investigate(allocator, leak):
    with or_skip(), cases.service(VICTIMS, leak, CACHE_BYTES, RATE, allocator) as process:
        investigation = Investigation(BUILD / "memfloor-sampler", process.pid, RATE)
        return investigation.until(lambda finding: finding["cause"], HOUR_MS, PATIENCE_S), investigation


@pytest.fixture(scope="module")
def answers():
    need("heap census", "reachability")
    with ThreadPoolExecutor(3) as pool:
        yield {case: pool.submit(investigate, *case) for case in [*HELD, ("", "lost-documents"), ("", "fragments")]}


@pytest.mark.parametrize("case", HELD, ids="-".join)
def test_the_holder_is_named_with_its_share_and_a_remedy(answers, case):
    finding, investigation = answers[case].result()
    assert finding and re.fullmatch(cases.SERVICE_HOLDERS[case[1]], finding["retained_by"]), investigation.findings
    assert finding["cause"] == "retained" and finding["share"] > 0.3
    assert finding["retention"]["root"] in finding["remedy"]


@pytest.mark.parametrize("leak, cause, remedy",
                         [("lost-documents", "lost", "Free"), ("fragments", "fragmentation", "malloc_trim")])
def test_the_other_causes_have_their_remedies(answers, leak, cause, remedy):
    finding, investigation = answers["", leak].result()
    assert finding and (finding["cause"], finding["retained_by"]) == (cause, None), investigation.findings
    assert remedy in finding["remedy"]


def test_a_healthy_cache_is_not_blamed_for_a_rate_that_it_does_not_explain():
    need("heap census")
    with or_skip(), cases.service(VICTIMS, "none", CACHE_BYTES, 0) as process:
        investigation = Investigation(BUILD / "memfloor-sampler", process.pid, RATE)
        diagnoses = [investigation.look(HOUR_MS) for _ in range(5)]
    assert not investigation.findings
    assert all(diagnosis["next_look"] and "No steady growth" not in diagnosis["summary"] for diagnosis in diagnoses)


def test_the_agent_names_the_holder_and_a_sample_by_hand_is_filed_with_it(agents):
    need("reachability")
    with or_skip(), cases.service(VICTIMS, "deque", 4 * MIB, 2 * RATE) as process:
        agent = agents(*QUICK, *judging_only("service"))
        leak = agent.wait_for_incident(PATIENCE_S, pid=process.pid, state="leaking",
                                       diagnosis=lambda seen: seen and "held by" in seen["summary"])
        assert "global `backlog`" in leak["diagnosis"]["summary"]
        wait_for(lambda: "held by global `backlog`" in agent.cli("show", leak["id"]).stdout.replace("\n  ", " "))
        by_hand = agent.cli("sample", process.pid, "--passive", "--json", "-d", "4s", "--budget", "100%")
        assert f"Filed with incident {leak['id']}." in by_hand.stderr
        wait_for(lambda: any("sampled by hand" in (event["detail"] or "") for event in agent.dump("event")))


def test_what_was_counted_outlasts_a_restart_of_the_agent(agents, subject, tmp_path):
    helper, calls = tmp_path / "helper", tmp_path / "helper.calls"
    helper.write_text('#!/bin/sh\necho "$*" >>"$0.calls"\n'
                      'echo \'{"diagnosis": {"pid": \'$2\', "findings": [], "time": 1, "next_look": 2},'
                      ' "history": "[]"}\'\n')
    helper.chmod(0o755)
    leaker = subject("leaker", "leak", 1024)
    options = (*QUICK, *judging_only("leaker"))
    agent = agents(*options, env={"MEMFLOOR_SAMPLER": str(helper)})
    agent.wait_for_incident(pid=leaker.pid, state="leaking", diagnosis=bool)
    agent.stop()
    assert "history" not in calls.read_text().splitlines()[0]
    calls.unlink()
    agents(*options, env={"MEMFLOOR_SAMPLER": str(helper)})
    assert "history" in wait_for(lambda: calls.exists() and calls.read_text()).splitlines()[0]


def test_heap_divides_a_real_process_by_holder():
    need("reachability")
    with or_skip(), cases.service(VICTIMS, "none", CACHE_BYTES, 0) as process:
        profile = json.loads(memfloor("heap", process.pid, "--json").stdout)
    assert sum(kind["bytes"] for kind in profile["kinds"]) == pytest.approx(profile["resident_bytes"], abs=16)
    assert profile["used_bytes"] == pytest.approx(CACHE_BYTES, rel=0.25)
    assert profile["free_resident_bytes"] < CACHE_BYTES / 4 and profile["is_estimate"]
    assert profile["holders"][0]["retained_by"].startswith("global `cache`")
    assert profile["holders"][0]["bytes"] == pytest.approx(profile["used_bytes"], rel=0.15)
    assert profile["types"][0]["type"] == "blocks of 56 bytes"


def test_slabs_that_jemalloc_has_freed_are_neither_in_use_nor_lost():
    need("reachability")
    with or_skip(), cases.service(VICTIMS, "emptied", MIB, 0, "jemalloc") as process:
        profile = json.loads(memfloor("heap", process.pid, "--json").stdout)
    assert profile["used_bytes"] < 4 * MIB, whole(profile)
    assert sum(holder["bytes"] for holder in profile["holders"] if holder["reachability"] == "lost") < MIB


def test_probes_give_the_rate_and_the_life_spans_of_each_place():
    need("allocation stacks")
    with or_skip(), cases.started(cases.Keeper("keepers", "lost-and-kept"), VICTIMS) as process:
        diagnosis = sample(process.pid)
    site = next((site for site in diagnosis["allocations"] if "keep_order" in functions(site)), None)
    assert site and site["surviving_share"] > 0.5, whole(diagnosis)
    assert site["bytes_per_second"] == pytest.approx(200 * site["blocks_per_second"], rel=0.1)
    assert site["brief_share"] + site["longer_share"] + site["surviving_share"] == pytest.approx(1, abs=0.01)


def test_a_rise_stays_a_suspect_for_as_long_as_the_traces_call_it_garbage(agents, subject, tmp_path):
    helper, findings = tmp_path / "helper", tmp_path / "helper.findings"
    helper.write_text('#!/bin/sh\n'
                      'echo \'{"diagnosis": {"runtime": "node", "time": 1, "next_look": 1.1, "findings":\' '
                      '"$(cat "$0.findings")" }}\n')
    helper.chmod(0o755)
    findings.write_text('[{"summary": "Garbage", "cause": "garbage"}]')
    node, other = subject("node", "leak", 1024), subject("other", "leak", 1024)
    agent = agents(*QUICK, *judging_only("node", other={"escalation": "off"}), env={"MEMFLOOR_SAMPLER": str(helper)})
    agent.wait_for_incident(pid=other.pid, state="leaking")
    agent.wait_for_samples(20)
    agent.wait_for_incident(pid=node.pid, state="suspect", reason=lambda reason: "garbage" in reason)
    (tmp_path / "next").write_text("[]")
    (tmp_path / "next").rename(findings)
    agent.wait_for_incident(pid=node.pid, state="leaking")


@pytest.mark.parametrize("on_terminal, options, goes_on", [(True, [], True), (True, ["-d", "9s"], False),
                                                           (False, [], False)])
def test_only_a_person_who_names_no_duration_waits_for_the_answer(tmp_path, on_terminal, options, goes_on):
    helper = tmp_path / "helper"
    helper.write_text('#!/bin/sh\necho "$*" >"$0.call"\necho \'{"diagnosis": {"findings": []}}\'\n')
    helper.chmod(0o755)
    ours, theirs = pty.openpty()
    with open(ours), open(theirs):
        subprocess.run([BUILD / "memfloor", "sample", str(os.getpid()), "--passive", *options], check=True,
                       stdin=theirs if on_terminal else subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=theirs,
                       env={**os.environ, "MEMFLOOR_SAMPLER": str(helper)})
    assert ("until-answer" in (tmp_path / "helper.call").read_text()) == goes_on
