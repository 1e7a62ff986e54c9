"""What holds the objects of Node.js. MEMFLOOR_TEST_NODE names another node than that in PATH."""
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from abilities import need
from harness import BUILD, MIB, memfloor
from sampling import VICTIMS, missing, or_skip, sampling, whole
from tests.programs.investigation import Investigation
from tests.programs.node import cases
from tests.programs.runtimes import shops
from tests.programs.sampling import suite

MOST_LOOKS, HEALTHY_LOOKS, LOOK_INTERVAL_S, LOOK_LIMIT_MS = 10, 5, 1, 30000
STEP_REQUESTS = 1500
GROUPS = [list(cases.LEAKS)[i:i + 3] for i in range(0, len(cases.LEAKS), 3)]
ROUTE = "objects of the runtime"


@pytest.fixture(scope="module")
def node():
    need("mappings")
    with or_skip():
        return cases.node()


def held(diagnosis):
    return [finding for finding in diagnosis["findings"] if finding["cause"] == "retained"]


def investigate(node, mode, holders, beside=(), looks=MOST_LOOKS):
    """Until as many are named as leak. Gives each look's diagnosis, and all that the agent would have stored."""
    leaks = len(holders) if mode == "leak" else 1
    diagnoses, stored = [], ""
    with cases.service(node, VICTIMS, mode, *holders, *beside) as service:
        sampler = Investigation(BUILD / "memfloor-sampler", service.process.pid, leaks * cases.BYTES_PER_SECOND)
        while len(diagnoses) < looks and not (diagnoses and len(held(diagnoses[-1])) >= leaks):
            if diagnoses:
                time.sleep(LOOK_INTERVAL_S)
                service.serve(STEP_REQUESTS)
                sampler.grew(leaks * STEP_REQUESTS * cases.BYTES_PER_SECOND / cases.REQUESTS_PER_SECOND)
            diagnoses.append(sampler.look(LOOK_LIMIT_MS))
            stored += json.dumps(diagnoses[-1]) + sampler.history
    return diagnoses, stored


@pytest.fixture(scope="module")
def investigations(node):
    """A process has several leaks, as most of a look's cost is the same for each."""
    with ThreadPoolExecutor(len(GROUPS) + 1) as pool:
        futures = {"healthy": pool.submit(investigate, node, "heal", cases.LEAKS, cases.INNOCENT, HEALTHY_LOOKS)}
        for group in GROUPS:
            beside = cases.INNOCENT if group is GROUPS[0] else ()
            futures.update(dict.fromkeys(group, pool.submit(investigate, node, "leak", group, beside)))
        yield futures


@pytest.mark.parametrize("name", cases.LEAKS)
def test_the_holder_is_named(investigations, name):
    leak, (diagnoses, stored) = cases.LEAKS[name], investigations[name].result()
    group, findings = next(group for group in GROUPS if name in group), held(diagnoses[-1])
    said = "\n".join(finding["summary"] for finding in diagnoses[-1]["findings"])
    assert len(findings) == len(group) and findings[0] is diagnoses[-1]["findings"][0], said
    finding = next((finding for finding in findings if leak.matches(finding["retained_by"])), None)
    assert finding and finding["type"] == leak.type, said
    assert leak.file == "" or finding["retention"]["root_module"] == (leak.file or name)
    assert leak.defined_at in (None, finding["defined_at"])
    assert not leak.bytes_each or 0.7 < finding["block_bytes"] / leak.bytes_each < 2.5
    assert cases.TOKEN_PREFIX not in stored


def test_no_twin_is_accused_nor_a_cache_nor_garbage(investigations):
    diagnoses, _ = investigations["healthy"].result()
    assert not held(diagnoses[-1]), whole(diagnoses[-1])
    assert sum(ROUTE not in missing(diagnosis) for diagnosis in diagnoses) > HEALTHY_LOOKS / 2, whole(diagnoses[-1])


@pytest.fixture(scope="module")
def filled(node):
    with cases.service(node, VICTIMS, "leak", "map.js", "tenant.js", "buffers.js", "weak.js") as service:
        service.serve(9800)
        yield service.process.pid


def test_the_heap_command_gives_types_and_holders_but_no_data(filled):
    output = memfloor("heap", filled, "--json").stdout
    profile = json.loads(output)
    holders = {holder["retained_by"]: holder["bytes"] for holder in profile["holders"]}
    assert {name for name, size in holders.items() if size > MIB} == {
        "sessions (Map)", "tenants[*].history (Array)", "uploads (Array)"}
    assert 9 * MIB < holders["uploads (Array)"] < 13 * MIB, "a slab counts once"
    orders, = (row["count"] for row in profile["types"] if row["type"] == "Order")
    assert 19000 < orders < 21000, "only weak references lead to the other half"
    assert cases.TOKEN_PREFIX not in output


def test_a_program_that_never_yields_is_found_through_its_stack(node):
    with suite.serving([node, cases.HERE / "busy.js"], env=cases.ENVIRONMENT) as process:
        profile = json.loads(memfloor("heap", process.pid, "--json").stdout)
    assert profile["holders"][0]["retained_by"] == "results (Array)"


def test_the_heap_is_found_whatever_the_script_is_called(node, tmp_path):
    """The command line and the environment decide what malloc puts beside the isolate."""
    reasons = {}
    for length in range(1, 64, 3):
        script = shutil.copy(shops.HERE / "shop.js", tmp_path / f"{'x' * length}.js")
        with suite.serving([node, script.name, "buffers"], cwd=tmp_path) as process:
            reasons[length] = missing(json.loads(memfloor("heap", process.pid, "--json").stdout)).get(ROUTE, "")
    assert [length for length, reason in reasons.items() if "laid out" in reason] == []
    assert "" in reasons.values()


def test_strings_are_shown_on_request(node):
    with cases.service(node, VICTIMS, "leak", "slices.js") as service, \
            sampling(service.process.pid, "--passive", "--strings", seconds=4) as sampler:
        while sampler.poll() is None:
            service.catch_up()
            time.sleep(0.05)
        text = sampler.stdout.read()
    assert "held by prefixes (Array)" in text and cases.TOKEN_PREFIX in text, text


@pytest.mark.parametrize("build, reason", [("10 2 3", "it has V8 10.2"), ("12 4 2", "compresses its pointers"),
                                           ("13 6 3", "lacks v8dbg_")])
def test_an_unknown_build_declines_and_says_why(build, reason):
    need("mappings")
    with or_skip(), suite.serving([suite.build("node-stranger", VICTIMS), *build.split()]) as process:
        assert reason in missing(json.loads(memfloor("heap", process.pid, "--json").stdout))[ROUTE]
