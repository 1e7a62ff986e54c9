"""Real JVMs, each in a container of its own and all under one agent."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from agent import FAST, Agent
from harness import MIB, SOURCE, wait_for
from tests.programs.processes import start_favoured

PRETOUCHED = "-XX:+UseG1GC -Xms256m -Xmx256m -XX:+AlwaysPreTouch -Dgarbage=50000 -Dsessions=1000 -Dsession.seconds=1"
# On a busy machine ZGC spaces its cycles further apart than this test lasts.
ZGC = "-XX:+UseZGC -Xmx256m -XX:ZCollectionInterval=1"
SMALL = "-XX:+UseSerialGC -Xms32m -Xmx32m -XX:+AlwaysPreTouch -Dgarbage=5000"
TOUCHING = "-XX:+UseSerialGC -Xms512m -Xmx512m -Dgarbage=2000"
LEAK_BYTES_PER_SECOND = 1000 * 1024
JVMS = {
    "g1_leak": f"{PRETOUCHED} -Dleak=1000",
    "g1_twin": PRETOUCHED,
    "zgc_leak": f"{ZGC} -Dleak=1000",
    "zgc_busier": f"{ZGC} -Dgarbage=2000 -Dgarbage.rise=1000",
    "confirmed_leak": f"{PRETOUCHED} -Dleak=1000 -Dgc.seconds=2",
    "old_garbage": "-XX:+UseSerialGC -Xmx256m -Xmn32m -Dgarbage=30000 -Dcache=500 -Dcache.size=5000",
    "touching": f"{TOUCHING} -XX:+PerfDisableSharedMem",
    "uncounted": f"{TOUCHING} -XX:-UsePerfData",
    "uncounted_leak": "-XX:+UseParallelGC -Xms256m -Xmx256m -Xmn8m -XX:-UsePerfData -Dgarbage=5000 -Dleak=1000",
    "dying": "-XX:+UseSerialGC -Xmx48m -Xmn4m -Dgarbage=5000 -Dleak=1000 -Dgc.seconds=1",
    "metaspace_leak": f"{SMALL} -Dclasses=150 -Dkeep.classes=true",
    "native_leak": f"{SMALL} -XX:MaxDirectMemorySize=1g -Ddirect=1000",
    "hidden": "-XX:+UnlockExperimentalVMOptions -XX:+UseEpsilonGC -Xlog:disable -Dgarbage=0",
    "embedded": SMALL,
}
TRACED = '[{match: {service: "uncounted_leak*"}, escalation: passive}]'
HEALTHY = ("g1_twin", "zgc_busier", "old_garbage", "touching", "uncounted", "hidden", "embedded")
# The JVM is PID 1 and has a /tmp of its own, to which the current directory is copied.
CONTAINED = ["--mount", "--pid", "--fork", "--mount-proc", "--kill-child",
             "sh", "-c", 'mount -t tmpfs tmpfs /tmp && cp -a . /tmp/app && cd /tmp/app && exec "$@"', "sh"]
NAMELESS = ["sh", "-c", 'chmod -R a+rX . && exec setpriv --reuid=54321 --regid=54321 --clear-groups "$@"', "sh"]


def container():
    for prefix in (["unshare", *CONTAINED], ["unshare", "--user", "--map-root-user", *CONTAINED]):
        if subprocess.run([*prefix, "true"], cwd=SOURCE / "tests" / "programs", capture_output=True).returncode == 0:
            return prefix
    pytest.skip("no mount and PID namespace can be made here")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """The compiled service, and a launcher that is not called java."""
    if not shutil.which("javac"):
        pytest.skip("no JDK is installed (default-jdk-headless)")
    jdk = Path(shutil.which("javac")).resolve().parents[1]
    app = tmp_path_factory.mktemp("app")
    subprocess.run([jdk / "bin" / "javac", "-d", app, SOURCE / "tests" / "programs" / "Service.java"], check=True)
    subprocess.run([jdk / "bin" / "jar", "-cfe", "service.jar", "Service", *(one.name for one in app.glob("*.class"))],
                   cwd=app, check=True)
    # Each has a name of its own, so that no JVM learns a baseline from another.
    for name in JVMS:
        shutil.copy(app / "service.jar", app / f"{name}.jar")
    (app / "bin").mkdir()
    (app / "bin" / "java").symlink_to(jdk / "bin" / "java")
    shutil.copy(jdk / "bin" / "java", app / "bin" / "appserver")
    (app / "lib").symlink_to(jdk / "lib")
    return app


def only_child(process):
    return int(wait_for(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text))


@pytest.fixture(scope="module")
def jvms(app):
    """They have started up, however long that took, and wait for a line."""
    prefix = container()
    started = {}
    for name, options in JVMS.items():
        launcher = "bin/appserver" if name == "embedded" else "bin/java"
        # A JVM whose user has no name publishes no file.
        user = NAMELESS if name == "confirmed_leak" and os.geteuid() == 0 else []
        started[name] = start_favoured(
            [*prefix, *user, launcher, "-XX:TieredStopAtLevel=1", "-Dgate=true", *options.split(), "-jar",
             f"{name}.jar"], cwd=app, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    assert all(b"ready\n" in process.stdout for process in started.values())
    yield started
    for process in started.values():
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def agent(jvms, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("agent")
    agent = Agent(scratch / "store", scratch / "log", *FAST, "--set", "escalation.auto=off",
                  "--set", f"services={TRACED}")
    for process in jvms.values():
        process.stdin.write(b"\n")
    yield agent
    agent.stop()


@pytest.fixture(scope="module")
def pids(jvms):
    return {name: only_child(process) for name, process in jvms.items()}


def gauge(agent, pid, key):
    return agent.wait_for_row("process", "--pid", pid, **{key: bool})[key]


def wait_until_watched(agent, pid, seconds):
    began = wait_for(lambda: agent.dump("process", "--pid", pid))[0]["time"]
    wait_for(lambda: agent.dump("process", "--pid", pid, "-b", f"{began + seconds:.3f}"), pause=1)


def test_only_a_floor_that_a_major_collection_confirmed_is_a_leak(agent, pids):
    """It comes first, because G1 confirms the floor by itself once the heap is half full."""
    presumed = agent.wait_for_incident(pid=pids["g1_leak"], signal="heap")
    assert presumed["state"] == "suspect" and "may be garbage" in presumed["reason"]
    confirmed = agent.wait_for_incident(pid=pids["confirmed_leak"], state="leaking", severity=lambda it: it != "info")
    assert "may be garbage" not in confirmed["reason"]


@pytest.mark.parametrize("name", ["zgc_leak", "confirmed_leak"])
def test_a_leak_that_anonymous_memory_hides_is_found(agent, pids, name):
    """A floor holds the garbage of one cycle, more of it on a busy machine, so the rate takes a while to settle."""
    leak = agent.wait_for_incident(pid=pids[name], state="leaking", signal="heap",
                                   rate_bytes_per_hour=pytest.approx(LEAK_BYTES_PER_SECOND * 3600, rel=0.5))
    per_second = leak["rate_bytes_per_hour"] / 3600
    assert (leak["limit"]["kind"], leak["limit"]["size"]) == ("heap", 256 * MIB)
    assert leak["seconds_to_limit"] == pytest.approx((256 * MIB - leak["floor"]) / per_second, rel=0.6)


@pytest.mark.parametrize("name, signal", [("metaspace_leak", "metaspace"), ("native_leak", "memory")])
def test_leaks_outside_the_heap_are_told_apart(agent, pids, name, signal):
    leak = agent.wait_for_incident(pid=pids[name], state="leaking", signal=signal, floor=lambda size: size > 16 * MIB)
    # As it was then: the class loaders slowly fill the heap too.
    row = agent.wait_for_record(lambda: agent.dump("process", "--pid", pids[name], "-b", f"{leak['confirmed']:.3f}"),
                                {"heap_floor_bytes": bool})
    assert row["heap_floor_bytes"] < 16 * MIB


def test_a_trace_confirms_a_growing_old_generation_before_any_full_collection(agent, pids):
    leak = agent.wait_for_incident(pid=pids["uncounted_leak"], signal="heap", state="leaking")
    assert "Service.kept" in leak["diagnosis"]["summary"]
    assert leak["floor"] < leak["limit"]["size"] == 248 * MIB


def test_the_floor_of_zgc_is_what_it_marked(agent, pids):
    wait_until_watched(agent, pids["zgc_busier"], 20)
    assert gauge(agent, pids["zgc_busier"], "heap_floor_bytes") < 4 * MIB


def test_a_jvm_that_dies_of_its_heap_is_said_to(agent, pids):
    assert agent.wait_for_outcome(pids["dying"]) == "heap_exhausted"


def test_a_hidden_heap_is_said_to_be_hidden(agent, pids):
    wait_for(lambda: any(f"PID {pids['hidden']} " in spot and "of an unknown kind" in spot
                         for spot in agent.status()["blind_spots"]))
    assert agent.status()["collectors"]["jvm"]["state"] == "partial"
    assert agent.wait_for_row("process", "--pid", pids["hidden"])["heap_limit_bytes"] is None


def test_a_jvm_under_another_launcher_is_read(agent, pids):
    agent.wait_for_row("process", "--pid", pids["embedded"], name="appserver", heap_floor_bytes=bool,
                       heap_resident_bytes=pytest.approx(32 * MIB, rel=0.1))


def test_healthy_jvms_are_never_flagged(agent, pids):
    wait_until_watched(agent, pids[HEALTHY[-1]], 50)
    healthy = {pids[name]: name for name in HEALTHY}
    assert [(healthy[leak["pid"]], leak["reason"]) for leak in agent.leaks("--all")
            if leak["pid"] in healthy and leak["confirmed"]] == []
    assert all(gauge(agent, pids[name], "heap_resident_bytes") > 64 * MIB for name in ("touching", "uncounted"))
