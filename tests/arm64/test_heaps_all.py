"""Every heap walker on arm64, with the kinds of holder that depend on the CPU or on the size of a page."""
import contextlib
import json
import os
import re
import subprocess

import pytest

import test_go_objects
import test_jvm_objects
import test_node_objects
import test_python_objects
from harness import BUILD, MIB, memfloor, wait_for
from sampling import VICTIMS, missing, suite, whole
from tests.arm64 import cross
from tests.programs.go import cases as go
from tests.programs.investigation import Investigation
from tests.programs.jvm import cases as jvm
from tests.programs.node import cases as node
from tests.programs.retention import cases as native
from tests.programs.retention.cases import Keeper

HOUR_MS, PATIENCE_S, HEALTHY_LOOKS, RATE = 3600000, 120, 5, 400000
# By program, its package and Debian's release. Debian 12 has Node.js 18, whose objects are not read.
RUNTIMES = {"usr/lib/jvm/java-17-openjdk-arm64/bin/java": ("openjdk-17-jre-headless", "bookworm"),
            "usr/bin/node": ("nodejs", "trixie")}
ALLOCATORS = {"glibc": "", "jemalloc": suite.PRELOADS["jemalloc"],
              "tcmalloc": f"{BUILD}/tcmalloc.root/usr/lib/{cross.TRIPLET}/{suite.PRELOADS['tcmalloc']}"}
KEEPERS = [case for case in native.KEEPING if str(case) in (
    "keepers-thread-local", "keepers-static-thread-local", "keepers-stack", "containers-map")]
PYTHON = ["module_global", "slots", "linked_list", "thread_frame", "task_frame", "thread_local", "bytearray"]
GO = ["slice", "goroutines", "worker", "local"]
GO_COPIES = 24  # the agent reads no process of under 4 MiB, and most of these records are never touched
JVM = ["map", "threadlocal", "local", "timer", "archive"]
NODE, NODE_STEP = ["map.js", "buffers.js", "addon.js"], 400


def looks_at(pid, rate, count=HEALTHY_LOOKS):
    investigation, diagnoses = Investigation(BUILD / "memfloor-sampler", pid, rate), []
    wait_for(lambda: diagnoses.append(investigation.look(HOUR_MS)) or len(diagnoses) == count, PATIENCE_S, pause=1)
    return diagnoses


def holder_in(pid, rate):
    investigation = Investigation(BUILD / "memfloor-sampler", pid, rate)
    finding = investigation.until(lambda finding: finding["cause"], HOUR_MS, PATIENCE_S)
    assert finding, investigation.findings
    return finding["retained_by"] or finding["cause"]


def service(allocator, leak, size=2 * MIB, rate=RATE):
    return suite.serving([str(VICTIMS / "service"), leak, str(size), str(rate)],
                         env={**suite.ENVIRONMENT, "LD_PRELOAD": ALLOCATORS[allocator]})


def profile_of(pid):
    return json.loads(memfloor("heap", pid, "--json").stdout)


def named(diagnoses):
    return [finding["retained_by"] for finding in test_go_objects.held(diagnoses[-1])]


def assert_each_is_named(diagnoses, matchers):
    holders = named(diagnoses)
    assert len(holders) == len(matchers) and all(any(map(matches, holders)) for matches in matchers), (
        holders, missing(diagnoses[-1]))


def assert_none_is_named(diagnoses):
    assert not any(map(test_go_objects.held, diagnoses)), whole(diagnoses[-1])
    assert test_go_objects.ROUTE not in missing(diagnoses[-1]), whole(diagnoses[-1])


@pytest.mark.parametrize("allocator, leak", [("glibc", "map"), ("jemalloc", "hash"), ("tcmalloc", "vector")])
def test_a_native_holder_is_named_and_a_cache_is_not(allocator, leak):
    with service(allocator, leak) as process:
        assert re.fullmatch(native.SERVICE_HOLDERS[leak], holder_in(process.pid, RATE))
    with service(allocator, "none", rate=0) as process:
        diagnoses = looks_at(process.pid, RATE)
    assert not any(diagnosis["findings"] for diagnosis in diagnoses), whole(diagnoses[-1])


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_heap_that_is_only_sampled_is_counted_right(allocator):
    with service(allocator, "none", 120 * MIB, 0) as process:
        profile = profile_of(process.pid)
    assert profile["used_bytes"] == pytest.approx(120 * MIB, rel=0.25), whole(profile)
    assert profile["holders"][0]["retained_by"].startswith("global `cache`"), whole(profile)
    assert not any(holder["reachability"] == "lost" for holder in profile["holders"]), whole(profile)


@pytest.mark.parametrize("case", KEEPERS, ids=str)
def test_roots_and_types_are_named(case):
    with native.started(case, VICTIMS) as process:
        assert re.fullmatch(case.holder, holder_in(process.pid, 200 * suite.LIGHT))


def test_lost_blocks_are_told_from_those_in_registers_and_caches():
    with native.started(Keeper("keepers", "lost"), VICTIMS) as process:
        assert holder_in(process.pid, 200 * suite.LIGHT) == "lost"
    for case in Keeper("losers", "nothing", threads=8), Keeper("keepers", "fast-bins"):
        with native.started(case, VICTIMS) as process:
            profile = profile_of(process.pid)
        assert profile["holders"] and all(holder["reachability"] != "lost" for holder in profile["holders"]), profile


def test_python():
    findings = test_python_objects.step_through("leaky", PYTHON).findings
    assert all(any(test_python_objects.matches(finding, kind) for finding in findings) for kind in PYTHON), findings
    healthy = test_python_objects.step_through("healthy", PYTHON)
    assert healthy.findings == [] and missing(healthy.diagnoses[-1]) == {}


@pytest.mark.parametrize("build", test_go_objects.BUILDS)
def test_go(build):
    program = VICTIMS / f"holders-{build}"
    assert_each_is_named(test_go_objects.investigate(program, "leak", GO)[0],
                         [lambda holder, name=name: go.LEAKS[name].matches(holder, build) for name in GO])
    assert_none_is_named(test_go_objects.investigate(program, "heal", GO, looks=HEALTHY_LOOKS)[0])


def step_through_node(mode, is_done):
    """By steps, as an emulated Node.js may never catch up with the clock."""
    with node.service(str(BUILD / "node"), VICTIMS, mode, *NODE) as shop:
        investigation, diagnoses = Investigation(BUILD / "memfloor-sampler", shop.process.pid, 0), []
        while len(diagnoses) < test_node_objects.MOST_LOOKS and not (diagnoses and is_done(diagnoses)):
            shop.serve(NODE_STEP)
            investigation.grew(len(NODE) * NODE_STEP * node.BYTES_PER_SECOND / node.REQUESTS_PER_SECOND)
            diagnoses.append(investigation.look(HOUR_MS))
    return diagnoses


def test_node_leaks():
    assert_each_is_named(step_through_node("leak", lambda seen: len(named(seen)) >= len(NODE)),
                         [node.LEAKS[name].matches for name in NODE])


def test_node_twins():
    assert_none_is_named(step_through_node("heal", lambda seen: len(seen) == HEALTHY_LOOKS))


def test_java(monkeypatch):
    monkeypatch.setenv("MEMFLOOR_TEST_JAVA", str(BUILD / "java"))
    options = ["-XX:+UseG1GC", "-Xmn10m", "-XX:TieredStopAtLevel=1"]
    diagnoses, _ = test_jvm_objects.investigate(options, "leak", JVM, lambda seen: len(named([seen])) >= len(JVM))
    assert_each_is_named(diagnoses, [jvm.LEAKS[name].matches for name in JVM])
    assert any("a local variable of Shop." in holder for holder in named(diagnoses)), named(diagnoses)
    assert_none_is_named(test_jvm_objects.investigate(options, "heal", JVM, bool, HEALTHY_LOOKS)[0])


def test_the_agent_reads_the_gauges_of_each_runtime(agents):
    commands = {"go": [VICTIMS / "holders-plain", "fill", *["slice"] * GO_COPIES],
                "node": [BUILD / "node", "--max-old-space-size=64", "-e",
                         "console.log('ready'); process.stdin.resume()"],
                "java": [BUILD / "java", "-XX:+UseG1GC", "-XX:-UsePerfData", "-Xmx96m", "-cp", jvm.classes(VICTIMS),
                         "Shop", "heal", 1, "map"]}
    with contextlib.ExitStack() as stack:
        pids = {name: stack.enter_context(suite.serving(list(map(str, command)), stdin=subprocess.PIPE)).pid
                for name, command in commands.items()}
        agent = agents("--interval", "200ms")

        def latest(name, field):
            return wait_for(lambda: [row[field] for row in agent.dump("process", "--pid", pids[name])
                                     if row[field] is not None], PATIENCE_S, pause=2)[-1]
        assert latest("node", "heap_limit_bytes") == 64 * MIB and latest("java", "heap_limit_bytes") == 96 * MIB
        assert latest("go", "heap_floor_bytes") == pytest.approx(GO_COPIES * go.FILLED * 1100, rel=0.3)


def unpack_runtime(program, package, release):
    """It runs as in a container, with a /usr and an /etc of its own."""
    launcher = BUILD / os.path.basename(program)
    root = launcher.with_suffix(".root")
    cross.unpack(root, package, release=release)
    mounts = f"mount --bind {root}/etc /etc && mount --bind {root}/usr /usr"
    launcher.write_text(f"""#!/bin/sh\nexec unshare -m sh -c '{mounts} && exec /{program} "$@"' sh "$@"\n""")
    launcher.chmod(0o755)


if __name__ == "__main__":
    for name in {"service", "losers", "node-addon.so", *(case.program for case in KEEPERS)}:
        suite.build(name, VICTIMS)
    for build in test_go_objects.BUILDS:
        (VICTIMS / f"holders-{build}").unlink(missing_ok=True)
        (VICTIMS / f"holders-{build}").symlink_to(go.build(build, VICTIMS))
    jvm.classes(VICTIMS)
    for program, source in RUNTIMES.items():
        unpack_runtime(program, *source)
    cross.unpack(BUILD / "tcmalloc.root", "libtcmalloc-minimal4")
