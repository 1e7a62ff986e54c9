"""The objects of CPython, and what holds them. bench/python_versions.py runs this on other interpreters."""
import contextlib
import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from abilities import need, needs_root
from agent import judging_only, settings
from harness import BUILD, memfloor, wait_for
from sampling import VICTIMS, first_finding, functions, missing, or_skip, sample, suite, whole
from tests.programs.investigation import Investigation
from tests.programs.processes import running
from tests.programs.python import cases

SAMPLER, HOUR_MS, PATIENCE_S = BUILD / "memfloor-sampler", 3600000, 140
STEP_BYTES, RATE = 300000, 800000  # of each holder in holders.py, and of the other programs in a second
FEWEST_LOOKS, MOST_LOOKS, PROBING_SECONDS = 4, 12, 20
UNHELD = ["small", "cyclic", "no_collector", "late_collector", "connections", "inflaters", "kept_in_c", "healthy"]


def matches(finding, kind):
    return all(map(re.fullmatch, cases.HOLDERS[kind], (finding["type"] or "", finding["retained_by"] or "")))


def step_through(twin, kinds=None):
    """Looks at holders.py after each step, and claims the rate of one of its holders."""
    kinds = kinds or [kind for kind in cases.HOLDERS if kind != "numpy_arrays" or cases.has_numpy()]
    seen = SimpleNamespace(kinds=kinds, diagnoses=[], findings=[])
    with suite.serving(cases.command("holders.py", twin, *kinds), stdin=subprocess.PIPE, bufsize=0) as process:
        investigation = Investigation(SAMPLER, process.pid, STEP_BYTES)
        for steps in range(1, MOST_LOOKS):
            seen.diagnoses.append(investigation.look(HOUR_MS))
            seen.findings += seen.diagnoses[-1]["findings"]
            if steps >= FEWEST_LOOKS and (twin == "healthy" or all(
                    any(matches(finding, kind) for finding in seen.findings) for kind in kinds)):
                break
            process.stdin.write(b"\n")
            assert process.stdout.readline() == b"ready\n"
            investigation.grew(STEP_BYTES)
        seen.history = investigation.history
        seen.profile = json.loads(memfloor("heap", process.pid, "--json").stdout)
    return seen


def investigate(pid, is_done=lambda diagnoses: any(finding["cause"] for finding in diagnoses[-1]["findings"][:1])):
    investigation, diagnoses = Investigation(SAMPLER, pid, RATE), []
    wait_for(lambda: diagnoses.append(investigation.look(HOUR_MS)) or is_done(diagnoses), PATIENCE_S, pause=0.7)
    return diagnoses


def unheld(kind):
    return suite.serving(cases.command("unheld.py", suite.build("libreferences.so", VICTIMS), kind))


def investigate_unheld(kind):
    with unheld(kind) as process:
        if kind in ("kept_in_c", "healthy"):
            return investigate(process.pid, lambda diagnoses: len(diagnoses) > 5 and (
                kind == "healthy" or any(finding["type"] for finding in diagnoses[-1]["findings"][:1])))
        return investigate(process.pid)


def probe(kind):
    need("allocation stacks")
    with unheld(kind) as process:
        return sample(process.pid, seconds=PROBING_SECONDS)


@contextlib.contextmanager
def worker(*prefix, script=cases.HERE / "worker.py"):
    with running([*prefix, "-B", script], stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline())


@pytest.fixture(scope="module")
def answer():
    need("heap census", "reachability")
    with ThreadPoolExecutor(5) as pool:
        futures = {**{f"probes {kind}": pool.submit(probe, kind) for kind in ("large", "labels")},
                   **{twin: pool.submit(step_through, twin) for twin in ("leaky", "healthy")},
                   **{f"unheld {kind}": pool.submit(investigate_unheld, kind) for kind in UNHELD}}

        def result(name):
            with or_skip():
                return futures[name].result()
        yield result


def finding_of(answer, kind):
    seen = answer("leaky")
    if kind not in seen.kinds:
        pytest.skip("NumPy is not installed")
    found = [finding for finding in seen.findings if matches(finding, kind)]
    assert found, "\n".join(finding["summary"] for finding in seen.diagnoses[-1]["findings"])
    return found[-1]


@pytest.mark.parametrize("kind", cases.HOLDERS)
def test_each_kind_of_holder_is_named(answer, kind):
    finding = finding_of(answer, kind)
    assert (finding["cause"], finding["area"], finding["stack"]) == ("retained", "heap", [])
    assert finding["retained_by"] in finding["summary"] and finding["retention"]["retained_growth_bytes"] > STEP_BYTES


def test_nothing_else_is_blamed(answer):
    """Such as the cache that turns over, an alias or a weak dictionary."""
    held = [finding for finding in answer("leaky").findings if finding["cause"]]
    assert [finding["summary"] for finding in held if not any(
        re.fullmatch(holder, finding["retained_by"] or "") for _, holder in cases.HOLDERS.values())] == []


def test_the_healthy_twin_of_them_all_has_no_finding(answer):
    seen = answer("healthy")
    assert seen.findings == [] and missing(seen.diagnoses[-1]) == {}
    assert seen.profile["holders"][0]["retained_by"].startswith("local `recent` of serve")


@pytest.mark.parametrize("kind, statement", [("slots", "class Order"), ("closures", "def on_change"),
                                             ("tasks", "async def wait_for_reply")])
def test_a_class_or_a_function_comes_with_its_line(answer, kind, statement):
    assert finding_of(answer, kind)["defined_at"] == cases.place("holders.py", statement)


def test_a_variable_of_the_main_script_comes_with_its_file(answer):
    assert finding_of(answer, "slots")["retention"]["root_module"] == str(cases.HERE / "holders.py")


def test_no_key_and_no_string_is_in_any_answer(answer):
    seen = answer("leaky")
    assert "secret" not in json.dumps([seen.diagnoses, seen.history, seen.profile])


def test_heap_lists_types_and_holders(answer):
    seen = answer("leaky")
    profile, entries = seen.profile, 150 * len(seen.diagnoses)
    types = {row["type"]: row for row in profile["types"]}
    orders, = (row for row in profile["holders"] if row["retained_by"] == "shelf.stock._orders (dict)")
    assert profile["runtime"] == "cpython" and missing(profile) == {}
    assert types["Link"]["count"] == pytest.approx(entries, rel=0.1)
    assert orders["bytes"] == pytest.approx(2300 * entries, rel=0.25)
    assert sum(row["bytes"] for row in profile["types"]) == pytest.approx(profile["used_bytes"], rel=0.25)
    assert 0 <= profile["free_resident_bytes"] < profile["used_bytes"] / 2


@pytest.mark.parametrize("kind, name", [("small", "Order"), ("cyclic", "Basket")])
def test_a_leaked_reference_is_lost_with_its_type(answer, kind, name):
    finding = first_finding(answer(f"unheld {kind}")[-1])
    assert (finding["cause"], finding["type"], finding["retained_by"]) == ("lost", name, None), whole(finding)
    assert "Py_DECREF" in finding["remedy"]


@pytest.mark.parametrize("kind, name, function",
                         [("large", "bytes", "render_report"), ("labels", "str", "label_order")])
def test_probes_name_the_extension_that_leaks(answer, kind, name, function):
    diagnosis = answer(f"probes {kind}")
    finding = first_finding(diagnosis)
    assert (finding["cause"], finding["type"], functions(finding)[:1]) == ("lost", name, [function]), whole(diagnosis)
    assert "libreferences.so" in finding["summary"] and "check_order" not in whole(diagnosis)


@pytest.mark.parametrize("kind, call, reachability", [("no_collector", "gc.enable()", "lost"),
                                                      ("late_collector", "gc.collect()", None)])
def test_cycles_are_garbage_even_if_a_weak_set_has_them(answer, kind, call, reachability):
    finding = first_finding(answer(f"unheld {kind}")[-1])
    assert (finding["cause"], finding["type"]) == ("garbage", "Basket"), whole(finding)
    assert finding["reachability"] == reachability and call in finding["remedy"]


@pytest.mark.parametrize("kind, name", [("connections", "sqlite3.Connection"), ("inflaters", "zlib.Decompress")])
def test_native_memory_goes_to_the_objects_that_own_it(answer, kind, name):
    finding = first_finding(answer(f"unheld {kind}")[-1])
    assert (finding["type"], finding["retained_by"]) == (name, f"__main__.{kind} (list)"), whole(finding)
    assert finding["retention"]["retained_growth_bytes"] > RATE / 4


def test_of_objects_that_only_c_holds_the_type_is_said_and_no_holder(answer):
    diagnoses = answer("unheld kept_in_c")
    assert first_finding(diagnoses[-1])["type"] == "str"
    assert not any(finding["cause"] or finding["retained_by"] for one in diagnoses for finding in one["findings"])


def test_an_extension_that_releases_its_references_has_no_finding(answer):
    assert [finding["summary"] for one in answer("unheld healthy") for finding in one["findings"]] == []


def test_the_agent_names_a_forked_workers_leak_and_stores_none_of_its_data(agents, tmp_path):
    need("heap census")
    with or_skip(), worker(cases.interpreter()) as pid:
        agent = agents("--interval", "100ms", *settings(detector__min_duration="5s", escalation__budget="50%"),
                       *judging_only("python*", "worker*"))
        leak = agent.wait_for_incident(PATIENCE_S, pid=pid,
                                       diagnosis=lambda seen: seen and "held by" in seen["summary"])
        assert first_finding(leak["diagnosis"])["retained_by"] == "__main__._seen (dict)"
        wait_for(lambda: "secret" in agent.cli("sample", pid, "--passive", "--strings", "-d", "3s", "--budget",
                                               "100%").stdout, PATIENCE_S)
        agent.stop()
    stored = b"".join(path.read_bytes() for path in agent.store.rglob("*") if path.is_file())
    assert b"_seen" in stored and b"secret" not in stored


@needs_root
def test_libpython_in_a_container(tmp_path):
    need("heap census")
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("no mount namespace can be made")
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    shutil.copy(cases.HERE / "worker.py", tmp_path)
    entering = f'mount -t tmpfs tmpfs {hidden} && mv {tmp_path}/worker.py {hidden} && exec "$@"'
    with or_skip(), worker("unshare", "--mount", "sh", "-c", entering, "sh", *cases.embedder(tmp_path),
                           script=hidden / "worker.py") as pid:
        finding = first_finding(investigate(pid)[-1])
    assert (finding["type"], finding["retained_by"]) == ("Order", "__main__._seen (dict)")
    assert finding["defined_at"] == cases.place("worker.py", "class Order")


@pytest.mark.parametrize("minor, reason", [(99, "CPython 3.99 cannot be read"), (12, "not laid out as")])
def test_an_unknown_version_or_layout_declines_and_says_so(minor, reason):
    need("heap census")
    with or_skip(), suite.serving([suite.build("python-impostor", VICTIMS), minor]) as process:
        profile = json.loads(memfloor("heap", process.pid, "--json").stdout)
    assert reason in missing(profile).get("objects of the runtime", ""), whole(profile)
