"""What holds the objects of a JVM. MEMFLOOR_TEST_JAVA names another java than that in PATH, and
MEMFLOOR_TEST_JAVA_OPTIONS replaces the collectors' options."""
import contextlib
import json
import os
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from abilities import need
from harness import BUILD, MIB, memfloor
from sampling import VICTIMS, missing, or_skip, whole
from tests.programs.investigation import Investigation
from tests.programs.jvm import cases
from tests.programs.processes import NICENESS

MOST_LOOKS, HEALTHY_LOOKS, LOOK_INTERVAL_S, LOOK_LIMIT_MS = 12, 5, 1.5, 1
ROUTE = "objects of the runtime"
# Two young collections a second, so that many traces meet one.
BUSY = ["-Xmn10m", "-Dgarbage=100"]


def options(usual):
    return os.environ.get("MEMFLOOR_TEST_JAVA_OPTIONS", usual).split()


def held(diagnosis):
    return [finding for finding in diagnosis["findings"] if finding["cause"] == "retained"]


def names_all(diagnosis):
    return len(held(diagnosis)) >= len(cases.LEAKS)


def has_cause(diagnosis):
    return diagnosis["findings"] and diagnosis["findings"][0]["cause"]


def investigate(jvm_options, mode, names, is_done, least_looks=0, factor=2):
    """Gives each look's diagnosis, and all that the agent would have stored."""
    diagnoses, stored = [], ""
    # The JVM and the sampler inherit it. The leaks go by the clock, so a starved sampler would see the heap run out.
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), NICENESS)
    with cases.shop(VICTIMS, jvm_options, mode, *names) as pid:
        sampler = Investigation(BUILD / "memfloor-sampler", pid, factor * cases.BYTES_PER_SECOND)
        while len(diagnoses) < MOST_LOOKS and not (len(diagnoses) > least_looks and is_done(diagnoses[-1])):
            time.sleep(LOOK_INTERVAL_S)
            diagnoses.append(sampler.look(LOOK_LIMIT_MS))
            stored += json.dumps(diagnoses[-1]) + sampler.history
    return diagnoses, stored


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("jvm") / "gc.log"


@pytest.fixture(scope="module")
def investigations(log):
    """One JVM has all the leaks, as most of a look's cost is the same for each."""
    need("mappings")
    with or_skip():
        cases.java()
    everything, quiet = [*cases.LEAKS, *cases.INNOCENT], ["-Xms600m", "-Xmn400m"]
    runs = {
        "leak": ([*options("-XX:+UseG1GC"), *BUSY, "-Dcache=50000"], "leak", everything, names_all),
        "heal": ([*options("-XX:+UseParallelGC -XX:-UseCompressedOops"), *BUSY], "heal", everything, bool,
                 HEALTHY_LOOKS),
        "garbage": ([*options("-XX:+UseSerialGC"), *quiet, "-Dgarbage=16", f"-Xlog:gc,safepoint:{log}"], "heal",
                    ["weak", "map", "dropped-deflater"], has_cause, 0, 10),
        "hidden": ([*options("-XX:+UseParallelGC"), *BUSY], "leak", ["account"], has_cause, 0, 1),
        **{name: ([*options("-XX:+UseSerialGC"), *quiet], "leak", [name], has_cause, 0, 4) for name in cases.DROPPED},
    }
    with ThreadPoolExecutor(len(runs)) as pool:
        yield {name: pool.submit(investigate, *run) for name, run in runs.items()}


@pytest.mark.parametrize("name", cases.LEAKS)
def test_the_holder_is_named(investigations, name):
    leak, (diagnoses, _) = cases.LEAKS[name], investigations["leak"].result()
    said = "\n".join(finding["summary"] for finding in diagnoses[-1]["findings"]) + str(diagnoses[-1]["missing"])
    finding = next((finding for finding in held(diagnoses[-1]) if leak.matches(finding["retained_by"])), None)
    assert finding and (finding["type"], finding["area"]) == (leak.type, leak.area), said
    assert leak.area != "heap" or name == "builder" or 1500 < finding["block_bytes"] < 3000, said


@pytest.mark.parametrize("name, call", [("threadlocal", "remove()"), ("timeout", "setRemoveOnCancelPolicy(true)")])
def test_the_remedy_names_the_call_that_is_missing(investigations, name, call):
    diagnoses, _ = investigations["leak"].result()
    finding, = (finding for finding in held(diagnoses[-1]) if cases.LEAKS[name].matches(finding["retained_by"]))
    assert call in finding["remedy"]


def test_one_growing_entry_of_a_large_map_is_found_and_never_called_garbage(investigations):
    diagnoses, _ = investigations["hidden"].result()
    assert has_cause(diagnoses[-1]) == "retained", whole(diagnoses[-1])
    finding, = held(diagnoses[-1])
    assert cases.HIDDEN.matches(finding["retained_by"]) and 1500 < finding["block_bytes"] < 3000, finding["summary"]


def test_no_look_names_another_holder_or_stores_data(investigations):
    diagnoses, stored = investigations["leak"].result()
    for finding in (finding for diagnosis in diagnoses for finding in held(diagnosis)):
        assert any(leak.matches(finding["retained_by"]) for leak in cases.LEAKS.values()), finding["summary"]
    assert cases.PRIVATE not in stored


def test_no_twin_is_accused_nor_a_cache_nor_what_weak_references_hold(investigations):
    diagnoses, _ = investigations["heal"].result()
    assert not [finding["summary"] for diagnosis in diagnoses for finding in held(diagnosis)]
    assert sum(ROUTE not in missing(diagnosis) for diagnosis in diagnoses) > HEALTHY_LOOKS / 2, whole(diagnoses[-1])


def test_a_heap_that_fills_with_garbage_says_so_and_was_never_stopped(investigations, log):
    diagnoses, _ = investigations["garbage"].result()
    assert has_cause(diagnoses[-1]) == "garbage", whole(diagnoses[-1])
    assert "Using" in log.read_text() and not re.search(r"Pause|GC\(\d+\)", log.read_text())
    # What any JVM does by itself.
    operations = set(re.findall(r'(?:Safepoint "|Entering safepoint region: )(\w+)', log.read_text()))
    assert operations <= {"Cleanup", "ICBufferFull", "EnableBiasedLocking", "RevokeBias", "BulkRevokeBias",
                          "Deoptimize", "DeoptimizeFrame", "Halt"}


@pytest.mark.parametrize("name", cases.DROPPED)
def test_native_memory_is_put_down_to_objects_that_wait_for_a_collection(investigations, name):
    diagnoses, _ = investigations[name].result()
    assert has_cause(diagnoses[-1]) == "lost", whole(diagnoses[-1])
    assert diagnoses[-1]["summary"].startswith(f"Native memory behind {cases.DROPPED[name]} objects grows by")


def heap(jvm_options, *names):
    need("mappings")
    with or_skip(), cases.shop(VICTIMS, jvm_options, "leak", *names) as pid:
        return json.loads(memfloor("heap", pid, "--json").stdout)


def test_the_heap_command_gives_types_and_holders_but_no_data():
    profile = heap([*options("-XX:+UseParallelGC"), "-Dcache=100000"], "recent")
    holders = {holder["retained_by"]: holder["bytes"] for holder in profile["holders"]}
    large = {name for name, size in holders.items() if size > 2 * MIB}
    assert large == {"static Shop.PRODUCTS (HashMap)", "static Shop.RECENT (Shop$1)"}, whole(profile)
    products, = (row["count"] for row in profile["types"] if row["type"] == "Shop$Product")
    assert 97000 < products < 103000
    assert cases.PRIVATE not in whole(profile)


def test_a_cache_of_guava_is_read_by_its_tables_and_not_along_its_queues():
    need("mappings")
    with or_skip(), cases.caches(VICTIMS) as pid:
        profile = json.loads(memfloor("heap", pid, "--json").stdout)
    holders = {holder["retained_by"]: holder["bytes"] for holder in profile["holders"] if holder["bytes"] > MIB}
    assert sorted(name.split()[1] for name in holders) == ["Caches.ORDERED", "Caches.WEAK"], whole(profile)
    assert all("Queue" not in name and 10e6 < size < 13e6 for name, size in holders.items()), holders


def test_another_collector_declines_and_says_why():
    profile = heap(["-XX:+UnlockExperimentalVMOptions", "-XX:+UseZGC"], "map")
    assert "the heap of ZGC cannot be read" in missing(profile)[ROUTE]
