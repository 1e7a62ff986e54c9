"""`memfloor sample` on real JVMs: what it names, and that it signals only one that expects it."""
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from abilities import need, needs_root
from agent import settings
from harness import BUILD, MIB, NOBODY, wait_for
from sampling import first_finding, functions, missing, offered, or_skip, printed, sample, suite, whole
from tests.programs.runtimes import shops

# Each JVM has a /tmp of its own, since PIDs repeat between the namespaces of the tests.
OWN_TMP = ["sh", "-c", 'mount -t tmpfs -o mode=1777 tmpfs /tmp && cp ./*.class /tmp && cd /tmp && exec "$@"', "sh"]
CONTAINER = ["--pid", "--fork", "--mount-proc", "--kill-child"]
STRANGER = ["setpriv", "--reuid=54321", "--regid=54322", "--clear-groups"]
QUICK = ["-XX:TieredStopAtLevel=1", "-Xmx256m"]
HISTOGRAMS = "class histograms"

pytestmark = needs_root


@pytest.fixture(scope="module")
def classes():
    need("mappings")
    if subprocess.run(["unshare", "--mount", *CONTAINER, "true"]).returncode != 0:
        pytest.skip("no mount and PID namespace can be made here")
    with or_skip(), tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        shops.compile_java(Path(directory))
        yield directory


@contextmanager
def shop(classes, leak, *options, outside=(), inside=(), namespaces=()):
    """Gives the JVM's PID. It must survive, print no thread dump, and be left no request file."""
    command = [*outside, "unshare", "--mount", *namespaces, *OWN_TMP, *inside, "java", *QUICK, *options, "Shop", leak]
    with suite.serving(command, cwd=classes) as process:
        pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text() or process.pid)
        yield pid
        os.set_blocking(process.stdout.fileno(), False)
        assert process.poll() is None and not process.stdout.read()
        wait_for(lambda: all(path.is_symlink() for path in inner_tmp(pid).glob(".attach_pid*")))
        # One that has changed its user would outlive unshare.
        os.kill(pid, signal.SIGKILL)


def inner_tmp(pid):
    return Path(f"/proc/{pid}/root/tmp")


CASES = {
    "map": ("sessions", ["-XX:+UseShenandoahGC"], {}),
    "twin": ("nothing", ["-XX:+UseG1GC"], {}),
    "serial-twin": ("nothing", ["-XX:+UseSerialGC"], {}),
    "container": ("sessions", ["-XX:+UseZGC", "-XX:+PerfDisableSharedMem"],
                  {"namespaces": CONTAINER, "inside": STRANGER}),
    "rootless": ("sessions", ["-Xrs", "-XX:+UseZGC"],
                 {"outside": STRANGER, "namespaces": ["--user", "--map-root-user", *CONTAINER]}),
    "classes": ("classes", ["-XX:+UseShenandoahGC"], {}),
    "buffers": ("buffers", ["-XX:+UseShenandoahGC"], {}),
    # Garbage fills the young generation all through the sample, ten times as fast as the leak grows.
    "inflaters": ("inflaters", ["-XX:+UseSerialGC", "-Xms256m", "-Xmn220m"], {}),
}


@pytest.fixture(scope="module")
def diagnoses(classes):
    def diagnose(leak, options, how):
        with shop(classes, leak, *options, **how) as pid:
            if leak == "inflaters":
                return sample(pid)
            if leak == "buffers":
                return sample(pid, "--force-gc")
            return sample(pid, "--force-gc", "--budget", "5%", seconds=8)
    with ThreadPoolExecutor(4) as pool:
        yield {name: pool.submit(diagnose, *case) for name, case in CASES.items()}


@pytest.mark.parametrize("name", ["map", "container", "rootless"])
def test_a_growing_static_map_names_the_class(diagnoses, name):
    if name == "rootless" and subprocess.run([*STRANGER, "unshare", "--user", "--map-root-user", "true"]).returncode:
        pytest.skip("no user namespace can be made here")
    diagnosis = diagnoses[name].result()
    finding = first_finding(diagnosis)
    assert (diagnosis["runtime"], finding["area"], finding["type"]) == ("jvm", "heap", "Shop$Session"), diagnosis
    gained = {entry["name"]: entry["growth_instances"] for entry in finding["classes"]}
    assert finding["classes"][0]["name"] == "byte[]"
    assert gained["java.util.HashMap$Node"] == pytest.approx(gained["Shop$Session"], rel=0.05)
    cost = diagnosis["cost"]
    assert cost["forced_collections"] in (2, 3) and 0 < cost["longest_pause_seconds"] <= cost["pause_seconds"]
    assert offered(diagnosis).startswith(f"jcmd {diagnosis['pid']} GC.heap_dump")
    assert "stops the JVM" in diagnosis["next_cost"] and diagnosis["next_expires"] > diagnosis["time"]


@pytest.mark.parametrize("name", ["twin", "serial-twin"])
def test_a_healthy_twin_gives_no_finding(diagnoses, name):
    diagnosis = diagnoses[name].result()
    assert diagnosis["findings"] == [] and HISTOGRAMS not in missing(diagnosis)


def test_classes_that_stay_loaded_name_their_loader(diagnoses):
    diagnosis = diagnoses["classes"].result()
    assert (diagnosis["findings"][0]["area"], diagnosis["findings"][0]["type"]) == ("metaspace", "Shop$PluginLoader")
    assert offered(diagnosis).endswith("VM.classloader_stats")


def test_direct_buffers_are_named_and_the_jvms_own_stack_is_not(diagnoses):
    need("allocation stacks")
    diagnosis = diagnoses["buffers"].result()
    finding = first_finding(diagnosis)
    assert (finding["area"], finding["stack"]) == ("native", []), whole(diagnosis)
    assert "direct buffers" in finding["summary"], whole(diagnosis)


def test_a_native_leak_keeps_its_stack_while_garbage_fills_the_heap(diagnoses):
    need("allocation stacks")
    diagnosis = diagnoses["inflaters"].result()
    assert any(finding["area"] == "native" and "Java_java_util_zip_Inflater_init" in functions(finding)
               for finding in diagnosis["findings"]), whole(diagnosis)


def test_a_sample_attaches_only_with_force_gc_and_suggests_that_for_zgc(classes):
    with shop(classes, "sessions", "-XX:+UseZGC") as pid:
        diagnosis = sample(pid, seconds=1)
        assert not list(inner_tmp(pid).glob(".java_pid*"))
        assert diagnosis["cost"]["forced_collections"] == 0 and HISTOGRAMS not in missing(diagnosis)
        assert diagnosis["next_command"] == f"sudo memfloor sample {pid} --force-gc"
        assert "ZGC" in diagnosis["next_purpose"] and re.search(r"for up to \ds each", diagnosis["next_cost"])


def test_a_jvm_without_room_is_not_offered_a_full_collection(classes):
    with shop(classes, "nothing", "-XX:+UseShenandoahGC", "-Xms256m", "-XX:+AlwaysPreTouch") as pid:
        data = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
        resource.prlimit(pid, resource.RLIMIT_DATA, (data + 24 * MIB,) * 2)
        diagnosis = sample(pid, "--passive", seconds=1)
    assert diagnosis["next_command"] is None and "its ulimit has room for" in diagnosis["next_withheld"]


def test_a_heap_dump_is_not_offered_to_a_tmp_that_is_too_small(classes):
    small = ["sh", "-c", 'mount -o remount,size=8m /tmp && mount -t tmpfs -o ro tmpfs /var/tmp && exec "$@"', "sh"]
    with shop(classes, "sessions", "-XX:+UseShenandoahGC", inside=small) as pid:
        diagnosis = sample(pid, "--force-gc", seconds=6)
    assert diagnosis["next_command"] is None and "/tmp has room for" in diagnosis["next_withheld"]


def refusal(pid):
    diagnosis = sample(pid, "--force-gc", "--budget", "5%", seconds=2)
    assert diagnosis["cost"]["forced_collections"] == 0
    return missing(diagnosis)[HISTOGRAMS]


def test_a_jvm_that_would_not_take_the_signal_is_not_sent_it(classes):
    unseen = ["env", "JAVA_TOOL_OPTIONS=-XX:+DisableAttachMechanism"]
    with shop(classes, "nothing", "-XX:-UsePerfData", inside=unseen) as pid:
        assert "DisableAttachMechanism" in refusal(pid)
    with shop(classes, "nothing", "-Xrs") as pid:
        wait_for((inner_tmp(pid) / f".java_pid{pid}").exists)
        (inner_tmp(pid) / f".java_pid{pid}").unlink()
        assert "-Xrs" in refusal(pid)


def test_a_program_that_only_loads_the_library_is_not_signalled(classes, spawn):
    library = Path(shutil.which("java")).resolve().parents[1] / "lib/server/libjvm.so"
    process = spawn("unshare", "--mount", *OWN_TMP, "env", f"LD_PRELOAD={library}", "sleep", 600, cwd=classes)
    wait_for(lambda: "libjvm" in Path(f"/proc/{process.pid}/maps").read_text())
    assert "not signalled" in refusal(process.pid) and process.poll() is None


def test_nothing_else_in_its_tmp_is_followed_or_talked_to(classes):
    with shop(classes, "nothing") as pid:
        request, attach_socket = (inner_tmp(pid) / f"{name}{pid}" for name in (".attach_pid", ".java_pid"))
        request.symlink_to("elsewhere")
        assert "not a file" in refusal(pid) and not request.exists()
        request.unlink()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(attach_socket))
            listener.listen()
            assert "another process" in refusal(pid) and listener.accept()[0].recv(1) == b""
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: "stopped" in Path(f"/proc/{pid}/status").read_text())
        assert "stopped" in refusal(pid)
        os.kill(pid, signal.SIGCONT)
        text = printed(pid, "--force-gc", seconds=3)
        assert re.search(r"^[23] full collections paused it for up to ", text, re.M), "a stale socket is replaced"


def test_a_sampler_that_is_killed_while_it_attaches_leaves_no_file(classes, spawn):
    with shop(classes, "nothing") as pid:
        request, attach_socket = (inner_tmp(pid) / f"{name}{pid}" for name in (".attach_pid", ".java_pid"))
        sampler = spawn(BUILD / "memfloor-sampler", "probes", pid, 0, 60000, 50000, "force-gc",
                        stdout=subprocess.DEVNULL, start_new_session=True)
        wait_for(lambda: request.exists() or attach_socket.exists(), pause=0.001)
        os.killpg(sampler.pid, signal.SIGKILL)
        wait_for(lambda: not request.exists())


def test_the_agent_collects_only_with_force_gc(classes, agents):
    options = ["-XX:+UseSerialGC", "-Xmn4m", "-XX:MaxTenuringThreshold=0"]
    nobody = ["setpriv", f"--reuid={NOBODY}"]
    # The machine's cgroups must not take the sampler.
    rules = ("[{match: {cgroup: '*'}, ignore: true}, {match: {name: java}, ignore: false},"
             " {match: {user: nobody}, force_gc: on}]")
    with shop(classes, "sessions", *options) as read, shop(classes, "sessions", *options, inside=nobody) as probed:
        agent = agents("--interval", "100ms", *settings(
            detector__min_duration="8s", detector__min_growth="512KiB", escalation__duration="6s",
            escalation__auto="probes", services=rules))
        agent.wait_for_incident(150, pid=read, signal="heap", diagnosis=lambda seen: seen and seen["mode"] == "probes")
        wait_for(lambda: list(inner_tmp(probed).glob(".java_pid*")), 150)
        assert not list(inner_tmp(read).glob(".java_pid*"))
