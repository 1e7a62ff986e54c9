"""What `memfloor sample` says about who holds the memory. bench/retention_accuracy.py repeats these cases."""
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from abilities import need
from harness import BUILD, MIB, PATIENCE_S, memfloor
from sampling import PASSIVE_SECONDS, VICTIMS, first_finding, functions, missing, or_skip, printed, sample, suite, whole
from tests.programs.investigation import Investigation
from tests.programs.retention import cases
from tests.programs.retention.cases import Keeper

# Each scenario once, with threads and without in turn.
LOSING = cases.LOSING[::4] + cases.LOSING[3::4]
LOST, MIXED = Keeper("keepers", "lost"), Keeper("keepers", "lost-and-kept")
LOST_OBJECTS = {Keeper("containers", "abandoned"): ("`app::Upload`", "Delete each"),
                Keeper("containers", "cycle"): ("shared `app::Connection`", "std::weak_ptr"),
                Keeper("containers", "cycle-of-new"): ("shared `app::Connection`", "std::weak_ptr")}
DISGUISED = next(case for case in cases.KEEPING if case.scenario == "disguised")
KEEPING = [case for case in cases.KEEPING if case != DISGUISED]
LIST, MAP = cases.KEEPING[0], next(case for case in cases.KEEPING if case.scenario == "map")
STRIPPED = next(case for case in cases.KEEPING if case.program == "keepers-stripped")


def diagnose(case, *options, **how):
    with or_skip(), cases.started(case, VICTIMS) as process:
        diagnosis = sample(process.pid, *options, **how)
        assert process.poll() is None, "the target died"
    return diagnosis


@pytest.fixture(scope="module")
def diagnoses():
    """The programs mostly sleep, so many are sampled at a time."""
    need("heap census", "reachability")
    with ThreadPoolExecutor(10) as pool:
        yield {case: pool.submit(diagnose, case, "--passive", seconds=PASSIVE_SECONDS)
               for case in [*KEEPING, *cases.STEADY, *LOSING, LOST, *LOST_OBJECTS]}


@pytest.mark.parametrize("case", KEEPING, ids=str)
def test_the_holder_and_the_path_are_named(diagnoses, case):
    diagnosis = diagnoses[case].result()
    finding = first_finding(diagnosis)
    assert finding["reachability"] == "retained" and re.fullmatch(case.holder, finding["retained_by"]), whole(
        diagnosis)
    assert diagnosis["heap"]["lost_blocks"] == 0


def test_a_list_behind_a_disguised_pointer_is_never_called_lost():
    """A snapshot may catch the plain pointer on a stack. The list then seems to move, and needs more snapshots."""
    need("heap census", "reachability")
    with or_skip(), cases.started(DISGUISED, VICTIMS) as process:
        investigation = Investigation(BUILD / "memfloor-sampler", process.pid, bytes_per_second=1000 * 200)
        investigation.until(lambda found: found["reachability"], 1000 * PATIENCE_S, PATIENCE_S)
    diagnosis = investigation.diagnosis
    finding = first_finding(diagnosis)
    assert finding["reachability"] == "retained", whole(diagnosis)
    assert re.fullmatch(DISGUISED.holder, finding["retained_by"])
    assert diagnosis["heap"]["lost_blocks"] == 0, whole(diagnosis)


@pytest.mark.parametrize("case", cases.STEADY, ids=str)
def test_a_healthy_program_has_lost_nothing(diagnoses, case):
    heap = diagnoses[case].result()["heap"]
    assert heap["lost_blocks"] == 0 and heap["reachable_blocks"] > 0


@pytest.mark.parametrize("case", LOSING, ids=str)
def test_lost_blocks_are_counted_as_valgrind_counts_them(diagnoses, case):
    with or_skip():
        expected = cases.lost_by_valgrind(case, VICTIMS)
    assert expected > 100
    assert diagnoses[case].result()["heap"]["lost_blocks"] == pytest.approx(expected, rel=0.05)


def test_growth_that_nothing_points_to_is_lost(diagnoses):
    diagnosis = diagnoses[LOST].result()
    finding = first_finding(diagnosis)
    assert (finding["reachability"], finding["retained_by"]) == ("lost", None)
    assert finding["retention"]["lost_with"] is None
    assert finding["retention"]["shallow_growth_blocks"] == pytest.approx(1000 * diagnosis["duration_seconds"], rel=0.5)


@pytest.mark.parametrize("case", LOST_OBJECTS, ids=str)
def test_lost_members_are_named_by_the_object_that_was_lost(diagnoses, case):
    diagnosis, (head, remedy) = diagnoses[case].result(), LOST_OBJECTS[case]
    finding = first_finding(diagnosis)
    assert finding["retention"]["lost_with"] == head and finding["summary"].endswith(head), whole(diagnosis)
    assert remedy in finding["remedy"]


def test_the_root_retains_the_nodes_as_well_as_the_objects(diagnoses):
    retention = diagnoses[MAP].result()["findings"][0]["retention"]
    objects = retention["shallow_blocks"]
    assert retention["shallow_bytes"] == objects * 304
    assert retention["retained_blocks"] == pytest.approx(2 * objects, rel=0.05)
    assert retention["retained_bytes"] == pytest.approx(objects * (304 + 64), rel=0.05)


def test_a_cursor_shares_a_list_and_does_not_take_it(diagnoses):
    retention = diagnoses[LIST].result()["findings"][0]["retention"]
    assert retention["shared_with"] == "global `a_cursor`"
    assert retention["retained_bytes"] / 2 < retention["shared_bytes"] <= retention["retained_bytes"]


def test_a_global_without_a_symbol_is_given_by_its_address(diagnoses):
    symbols = subprocess.check_output(["nm", suite.build("keepers-no-pie", VICTIMS)], text=True)
    address = int(re.search(r"^(\w+) B orders$", symbols, re.M)[1], 16)
    assert f"+{address:#x} " in diagnoses[STRIPPED].result()["findings"][0]["retained_by"]


def test_two_leaks_of_one_size_are_told_apart_by_their_stacks():
    def fates(diagnosis):
        return {name: finding["reachability"] for finding in diagnosis["findings"] for name in functions(finding)
                if name in ("lose_order", "keep_order") and finding["reachability"]}
    need("allocation stacks", "reachability")
    diagnosis = diagnose(MIXED)
    assert fates(diagnosis) == {"lose_order": "lost", "keep_order": "retained"}, whole(diagnosis)


def test_strings_and_staleness_are_shown_on_request():
    need("reachability")
    with or_skip(), cases.started(Keeper("keepers", "appended"), VICTIMS) as process:
        text = printed(process.pid, "--passive", "--strings", "--staleness", seconds=PASSIVE_SECONDS)
    assert re.search(r"Retained by global `orders` → linked blocks of 200 bytes: \+[\d.]+ [KM]iB, \+[\d,]+ blocks\.",
                     text)
    assert '100% hold "order-#"' in text and '100% hold "paid by card"' in text and "\033" not in text
    assert 20 < int(re.search(r"(\d+)% of the .* of heap went untouched for \d+s", text)[1]) < 80


def test_strings_are_in_no_other_output(diagnoses):
    assert "paid by card" not in str(diagnoses[LIST].result()) and "staleness" not in diagnoses[LIST].result()
    assert "--json" in memfloor("sample", 1, "--strings", "--json", status=2).stderr


def test_a_heap_too_large_for_the_budget_is_declined():
    need("reachability")
    with or_skip(), cases.ballast(VICTIMS, "list", 200 * MIB) as process:
        diagnosis = sample(process.pid, "--passive", "--budget", "10%", seconds=3)
    assert re.search("too large to scan within the budget; .*duration", missing(diagnosis)["reachability"])
    assert diagnosis["heap"] is None
    assert all(finding["reachability"] is None for finding in diagnosis["findings"])


def test_pages_that_are_shared_since_a_fork_stay_shared():
    def shared_bytes(pid):
        return 1024 * int(re.search(r"Shared_Dirty: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
    need("reachability")
    with or_skip(), cases.ballast(VICTIMS, "buffers", 20 * MIB, "fork") as process:
        assert sample(process.pid, "--passive", seconds=4)["heap"]["reachable_bytes"] > 19 * MIB
        assert shared_bytes(process.pid) > 19 * MIB
