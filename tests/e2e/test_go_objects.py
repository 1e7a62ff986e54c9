"""What holds the objects of Go. MEMFLOOR_TEST_GO names another go than that in PATH."""
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from abilities import need
from harness import BUILD, MIB, memfloor
from sampling import PASSIVE_SECONDS, VICTIMS, first_finding, functions, missing, or_skip, sample, whole
from tests.programs.go import cases
from tests.programs.investigation import Investigation

MOST_LOOKS, HEALTHY_LOOKS, LOOK_INTERVAL_S, LOOK_LIMIT_MS = 12, 5, 1, 30000
GROUPS = [list(cases.LEAKS)[i:i + 4] for i in range(0, len(cases.LEAKS), 4)]
COPIES = 24  # of a leak, as Go samples only one allocation in 512 KiB
BUILDS = ["plain", "stripped"]
ROUTE, NAMES = "objects of the runtime", "full names"


@pytest.fixture(scope="module")
def programs():
    need("mappings")
    with or_skip():
        return {build: cases.build(build, VICTIMS) for build in cases.BUILDS}


def leaking(names):
    return [name for name in names if cases.toolchain()[1] <= cases.LEAKS[name].last_version]


def held(diagnosis):
    return [finding for finding in diagnosis["findings"] if finding["cause"] == "retained"]


def investigate(program, mode, holders, beside=(), looks=MOST_LOOKS):
    """Until as many are named as leak. Gives each look's diagnosis, and all that the agent would have stored."""
    leaks = len(holders) if mode == "leak" else 1
    diagnoses, stored = [], ""
    with cases.service(program, mode, *holders, *beside) as process:
        sampler = Investigation(BUILD / "memfloor-sampler", process.pid, leaks * cases.BYTES_PER_SECOND)
        while len(diagnoses) < looks and not (diagnoses and len(held(diagnoses[-1])) >= leaks):
            time.sleep(LOOK_INTERVAL_S)
            cases.catch_up(process)
            diagnoses.append(sampler.look(LOOK_LIMIT_MS))
            stored += json.dumps(diagnoses[-1]) + sampler.history
    return diagnoses, stored


@pytest.fixture(scope="module")
def investigations(programs):
    """A process has several leaks, as most of a look's cost is the same for each."""
    futures = {}
    with ThreadPoolExecutor(len(BUILDS) * (len(GROUPS) + 1)) as pool:
        for build in BUILDS:
            futures[build, "healthy"] = pool.submit(investigate, programs[build], "heal", cases.LEAKS, cases.INNOCENT,
                                                    HEALTHY_LOOKS)
            for group in GROUPS:
                future = pool.submit(investigate, programs[build], "leak", leaking(group),
                                     cases.INNOCENT if group is GROUPS[0] else ())
                futures.update({(build, name): future for name in group})
        yield futures


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("name", cases.LEAKS)
def test_the_holder_is_named(investigations, name, build):
    if not leaking([name]):
        pytest.skip("it is no leak in this version of Go")
    leak, (diagnoses, stored) = cases.LEAKS[name], investigations[build, name].result()
    group, findings = next(group for group in GROUPS if name in group), held(diagnoses[-1])
    said = "\n".join(finding["summary"] for finding in diagnoses[-1]["findings"])
    assert len(findings) == len(leaking(group)) and findings[0] is diagnoses[-1]["findings"][0], said
    finding = next((finding for finding in findings if leak.matches(finding["retained_by"], build)), None)
    assert finding, said
    if build == "plain" or leak.holder == leak.stripped:
        assert finding["summary"].startswith(leak.subject), said
        assert 0.5 < finding["rate_bytes_per_hour"] / 3600 / cases.BYTES_PER_SECOND < 2, said
    expected = ("goroutines", ["main.fetch"]) if name == "goroutines" else ("heap", [])
    assert (finding["area"], functions(finding)) == expected
    assert cases.TOKEN_PREFIX not in stored


@pytest.mark.parametrize("build", BUILDS)
def test_no_twin_is_accused_nor_a_cache_nor_garbage(investigations, build):
    diagnoses, _ = investigations[build, "healthy"].result()
    assert not any(held(diagnosis) for diagnosis in diagnoses), whole(diagnoses[-1])
    assert ROUTE not in missing(diagnoses[-1]), whole(diagnoses[-1])


def test_one_growing_entry_of_a_large_map_is_found(programs):
    diagnoses, _ = investigate(programs["plain"], "leak", ["hidden"])
    holders = [finding["retained_by"] for finding in held(diagnoses[-1])]
    assert holders == [f"global main.hidden[*].all ({cases.RECORDS})"], whole(diagnoses[-1])


def diagnose(program, mode):
    with cases.service(program, mode, *["slice"] * COPIES, "garbage") as process:
        return sample(process.pid, "--passive", seconds=PASSIVE_SECONDS)


@pytest.fixture(scope="module")
def samples(programs):
    runs = [("profiled", "leak"), ("profiled and stripped", "leak"), ("profiled", "heal"), ("plain", "leak")]
    with ThreadPoolExecutor(len(runs)) as pool:
        return dict(zip(runs, pool.map(lambda run: diagnose(programs[run[0]], run[1]), runs)))


@pytest.mark.parametrize("build", ["profiled", "profiled and stripped"])
def test_a_heap_profile_adds_the_line_that_allocated_to_the_holder(samples, build):
    diagnosis = samples[build, "leak"]
    finding = first_finding(diagnosis)
    assert cases.LEAKS["slice"].matches(finding["retained_by"], build.replace("profiled", "plain")), whole(diagnosis)
    assert finding["summary"].endswith(f", allocated in main.newPayload ({cases.place('inlined')})"), whole(diagnosis)
    assert functions(finding)[-4:] == ["main.newPayload", "main.newRecord", "main.keep", "main.main"]
    assert finding["rate_bytes_per_hour"] == pytest.approx(COPIES * cases.BYTES_PER_SECOND * 3600, rel=0.4)


def test_without_a_profile_the_holder_is_named_and_no_stack(samples):
    diagnosis = samples["plain", "leak"]
    assert "runtime/pprof" in missing(diagnosis)["Go heap profile"] and diagnosis["next_command"] is None
    assert [(finding["retained_by"], finding["stack"]) for finding in diagnosis["findings"]] == [
        (cases.LEAKS["slice"].holder, [])], whole(diagnosis)


def test_a_healthy_program_has_no_finding_and_a_slow_leak_is_left_to_a_longer_sample(samples):
    diagnosis = samples["profiled", "heal"]
    assert diagnosis["runtime"] == "go" and diagnosis["findings"] == [] and diagnosis["heap"] is None, whole(diagnosis)
    assert diagnosis["next_duration_seconds"] == 600 and diagnosis["next_command"].endswith(" --duration 600s")


def profile_of(program, *holders):
    with cases.service(program, "fill", *holders) as process:
        output = memfloor("heap", process.pid, "--json").stdout
    assert cases.TOKEN_PREFIX not in output
    return json.loads(output)


def test_the_heap_command_gives_types_and_holders_but_no_data(programs):
    profile = profile_of(programs["plain"], "field", "subslices", "garbage")
    holders = {holder["retained_by"]: holder["bytes"] for holder in profile["holders"] if holder["bytes"] > MIB}
    assert set(holders) == {cases.LEAKS["field"].holder, cases.LEAKS["subslices"].holder}
    assert all(1 < size / cases.FILLED / 1024 < 1.2 for size in holders.values()), "a subslice holds its whole array"
    records, = (row["count"] for row in profile["types"] if row["type"] == "main.Record")
    assert records == pytest.approx(cases.FILLED, rel=0.1) and profile["missing"] == []


@pytest.mark.parametrize("build", BUILDS)
def test_the_first_buckets_of_a_large_map_stand_for_all(programs, build):
    holder = profile_of(programs[build], "wide")["holders"][0]
    counts = sorted(row["count"] for row in holder["types"])
    assert re.fullmatch(r"global (main\.wide|0x.*) \(map.*\)", holder["retained_by"]), holder
    assert counts[-2:] == pytest.approx([50 * cases.FILLED] * 2, rel=0.15), holder


def test_without_dwarf_a_global_keeps_its_name(programs):
    profile = profile_of(programs["without DWARF"], "map")
    assert profile["holders"][0]["retained_by"] == "global main.byID (map)"
    assert "no DWARF" in missing(profile)[NAMES]


def test_a_stripped_program_says_what_is_missing(programs):
    assert "stripped" in missing(profile_of(programs["stripped"], "map"))[NAMES]


def test_an_unknown_version_declines_and_says_why(programs, tmp_path):
    program = tmp_path / "holders"
    version = re.compile(rb"(\xff Go buildinf:.{19}go1\.)\d\d", re.S)
    program.write_bytes(version.sub(rb"\g<1>99", programs["plain"].read_bytes()))
    program.chmod(0o755)
    profile = profile_of(program, "map")
    assert missing(profile)[ROUTE] == "the layouts of Go 1.99 are not known" and not profile["holders"]
