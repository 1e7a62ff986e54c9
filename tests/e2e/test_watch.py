"""memfloor watch, on real programs. The soak runs only sleep, so they all run side by side."""
import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from abilities import need
from harness import BUILD, MIB, NOBODY, PATIENCE_S, memfloor, wait_for
from tests.programs.processes import start_favoured

SECONDS = 12
RATE_PER_HOUR = 4 * MIB * 3600
# What is held follows the clock, so a short stall changes nothing.
PROGRAM = f"""
import mmap, os, subprocess, sys, time
kind, seconds = sys.argv[1], float(sys.argv[2])
start, held, children = time.monotonic(), [], []
def block(size):
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    memory.write(bytes(size))
    return memory
while (age := time.monotonic() - start) < seconds:
    wanted = {{"leak": age * 32, "warm-up": min(age, 1.5) * 100, "sawtooth": age % 0.4 * 200, "spawn": 0}}[kind]
    del held[int(wanted):]
    held += [block({MIB // 8}) for _ in range(int(wanted) - len(held))]
    if kind == "spawn" and len(children) < age * 10:
        children.append(subprocess.Popen(["sleep", str(seconds - age)]))
    time.sleep(0.02)
held.clear()
time.sleep(0.1)
os._exit(int(sys.argv[3]) if sys.argv[3:] else 0)
"""


def program(kind, seconds=SECONDS, *rest):
    return [sys.executable, "-S", "-c", PROGRAM, kind, str(seconds), *rest]


def shell(script, **commands):
    return ["sh", "-c", script.format(**{name: shlex.join(words) for name, words in commands.items()})]


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def subject(*words, seconds=SECONDS):
    return ["--strict", "--duration", f"{seconds}s", "--", BUILD / "tests/programs/subject", *words]


# A pool fills up in the first seconds. Then jobs come and go, each with threads and files of its own.
POOL = """
import threading, time
def job(seconds):
    with open("/dev/null"), open("/dev/null"):
        time.sleep(seconds)
start = time.monotonic()
for n in range(64):
    threading.Thread(target=job, args=[60], daemon=True).start()
    time.sleep(max(0, start + n / 40 - time.monotonic()))
while True:
    jobs = [threading.Thread(target=job, args=[0.1]) for _ in range(32)]
    for each in jobs:
        each.start()
    for each in jobs:
        each.join()
    time.sleep(0.15)
"""
BUILD_LOOP = "while :; do echo 'int main(void) { return 0; }' | cc -x c -o /dev/null - && sleep 0.1 || exit; done"

SOAKS = {
    "lazy": subject("lazy", "4096"),
    # A busy virtual machine takes seconds to give these their first pages.
    "large lazy": subject("large-lazy", "2048", seconds=3 * SECONDS),
    "large leak": subject("large-leak-beside-lazy", "2048", seconds=3 * SECONDS),
    "threads": subject("leak-threads", "10"),
    "fds": subject("leak-descriptors", "20"),
    "fds to the limit": ["--duration", f"{SECONDS}s", "--", "prlimit", "--nofile=130",
                         BUILD / "tests/programs/subject", "leak-descriptors", "20"],
    "pool": ["--duration", f"{SECONDS}s", "--", sys.executable, "-S", "-c", POOL],
    "build": ["--duration", f"{SECONDS}s", "--", "sh", "-c", BUILD_LOOP],
    "leak": ["--", *program("leak")],
    "leak and failure": ["--", *program("leak", SECONDS, "7")],
    "healthy": ["--strict", "--", *shell("{a} & {b}; wait", a=program("warm-up", 3 * SECONDS),
                                         b=program("sawtooth", 3 * SECONDS))],
    "orphan": ["--", *shell("(setsid {a} &); {b}", a=program("leak", SECONDS - 2), b=program("sawtooth"))],
    "daemon": ["--", *shell("{a} &", a=program("leak"))],
    "server": ["--duration", f"{SECONDS}s", "--", *shell("{a} & wait", a=program("leak", 60))],
    "stubborn": ["--duration", "4s", "--", *shell("trap '' TERM; sleep 60")],
    "piling up": ["--", *program("spawn")],
    "expected": ["--set", "services=[{match: {name: 'python*'}, expected_size: 1GiB}]", "--",
                 *shell("{a}; true", a=program("leak"))],
}


@pytest.fixture(scope="module")
def soak():
    runs = {name: start_favoured([BUILD / "memfloor", "watch", "--json", *args], stdout=subprocess.PIPE)
            for name, args in SOAKS.items()}

    def result(name):
        output, _ = runs[name].communicate(timeout=PATIENCE_S)
        return runs[name].returncode, json.loads(output)
    yield result
    for process in runs.values():
        process.terminate()
        process.wait()


def leaking_pids(report):
    return [series["pid"] for series in report["series"] if series["state"] == "leaking" and series["pid"]]


def test_a_leak_is_found_although_it_is_freed_at_exit(soak):
    status, report = soak("leak")
    assert (status, report["state"], report["exit_status"]) == (3, "leaking", 0)
    assert report["series"][0]["rate_bytes_per_hour"] == pytest.approx(RATE_PER_HOUR, rel=0.25)
    assert report["min_duration_seconds"] == pytest.approx(report["seconds"] / 3, abs=0.01)


def test_a_leak_outranks_a_failure(soak):
    status, report = soak("leak and failure")
    assert (status, report["exit_status"]) == (3, 7)


def test_memory_given_back_with_madv_free_is_no_leak(soak):
    status, report = soak("lazy")
    assert (status, report["state"]) == (0, "ok") and report["series"][0]["floor"] < 4 * MIB


@pytest.mark.parametrize("name, per_second", [("threads", 10), ("fds", 20)])
def test_threads_and_descriptors_are_judged(soak, name, per_second):
    status, report = soak(name)
    worst = report["series"][0]
    assert (status, worst["series"], worst["state"]) == (3, f"subject[{worst['pid']}] {name}", "leaking")
    assert (worst["unit"], worst["rate_bytes_per_hour"]) == ("count", None)
    assert worst["rate_per_hour"] == pytest.approx(per_second * 3600, rel=0.25)


def test_descriptors_that_their_limit_stopped_have_not_levelled_off(soak):
    status, report = soak("fds to the limit")
    assert (status, report["stopped"], report["series"][0]["series"].split()[-1]) == (3, True, "fds")


@pytest.mark.parametrize("name", ["pool", "build"])
def test_ordinary_use_of_threads_and_descriptors_passes(soak, name):
    status, report = soak(name)
    assert (status, report["stopped"]) == (0, True)
    assert {series["unit"] for series in report["series"]} == {"bytes"}


def test_analyze_too_leaves_out_what_was_freed_lazily():
    rows = [f"{60 * n},{(100 + n) * MIB},0,{n * MIB if n > 5 else ''}" for n in range(120)]
    text = "\n".join(["time,anon_bytes,swap_bytes,lazy_free_bytes", *rows])
    held, private = (json.loads(memfloor("analyze", "--json", *options, "-", input=text).stdout)
                     for options in ([], ["--column", "anon_bytes+swap_bytes"]))
    assert (held["series"], held["state"], held["floor"]) == ("anon_bytes+swap_bytes-lazy_free_bytes", "ok", 100 * MIB)
    assert private["state"] == "leaking"


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("held, lazy, state", [
    (lambda n: 5 + n, lambda n: 300, "leaking"),
    (lambda n: 500, lambda n: 20 * n, "ok"),
    (lambda n: 500 + n % 40 * 10, lambda n: 0, "ok"),
], ids=["a leak beside lazy memory", "only lazy memory grows", "a sawtooth without any"])
def test_a_late_first_count_of_lazy_memory_is_neither_a_fall_nor_a_rise(held, lazy, state, order):
    rows = [f"{60 * n},{(held(n) + lazy(n)) * MIB},0,{lazy(n) * MIB if n >= 90 else ''}" for n in range(180)]
    text = "\n".join(["time,anon_bytes,swap_bytes,lazy_free_bytes", *rows[::order]])
    assert json.loads(memfloor("analyze", "--json", "-", input=text).stdout)["state"] == state


@pytest.mark.parametrize("name", ["orphan", "daemon"])
def test_orphans_are_judged(soak, name):
    status, report = soak(name)
    assert status == 3 and len(leaking_pids(report)) == 1


def test_duration_ends_the_whole_tree(soak):
    status, report = soak("server")
    assert (status, report["stopped"], report["signal"]) == (3, True, signal.SIGTERM)
    assert not any(is_running(series["pid"]) for series in report["series"] if series["pid"])


def test_a_command_that_ignores_sigterm_is_killed(soak):
    status, report = soak("stubborn")
    assert (status, report["signal"]) == (0, signal.SIGKILL) and "still running" not in report["reason"]


def test_the_total_shows_processes_that_pile_up(soak):
    status, report = soak("piling up")
    assert (status, report["series"][0]["series"], leaking_pids(report)) == (3, "all processes", [])


def test_rules_for_services_apply(soak):
    status, report = soak("expected")
    assert (status, report["state"]) == (0, "ok")


JAVA = """
public class Soak {
    static volatile byte[] garbage;
    public static void main(String[] args) throws Exception {
        java.util.List<byte[]> kept = new java.util.ArrayList<>();
        for (long start = System.nanoTime(); ; Thread.sleep(20)) {
            while (args.length > 0 && kept.size() < (System.nanoTime() - start) / 20000000)
                kept.add(new byte[40000]);
            for (int i = 0; i < 10; i++)
                garbage = new byte[40000];
        }
    }
}
"""


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK is installed")
def test_a_leak_inside_a_pretouched_java_heap(tmp_path):
    (tmp_path / "Soak.java").write_text(JAVA)
    subprocess.run(["javac", tmp_path / "Soak.java"], check=True)
    command = [BUILD / "memfloor", "watch", "--json", "--duration", f"{2 * SECONDS}s", "java", "-Xint",
               "-XX:+UseSerialGC", "-Xms96m", "-Xmx96m", "-Xmn4m", "-XX:+AlwaysPreTouch", "-cp", tmp_path, "Soak"]
    leaking, healthy = (start_favoured(command + args, stdout=subprocess.PIPE) for args in (["leak"], []))
    report = {"leaking": json.load(leaking.stdout), "healthy": json.load(healthy.stdout)}
    heap = report["leaking"]["series"][0]
    assert heap["series"].endswith(" heap") and "garbage" not in heap["reason"] and leaking.wait() == 3
    assert len(report["healthy"]["series"]) == 2 and healthy.wait() == 0


def test_a_short_run_says_so_and_keeps_the_commands_output():
    result = memfloor("watch", "--", "cat", input="hello\n")
    assert result.stdout.startswith("hello\nThe run was too short to judge")
    assert "too short" in memfloor("watch", "--strict", "true", status=1).stdout
    result = memfloor("watch", "--json", "echo", "hello")
    assert (json.loads(result.stdout)["state"], result.stderr) == ("warming", "hello\n")


def test_a_failing_command_is_never_taken_for_a_leak():
    assert "failed with status 3" in memfloor("watch", "--", "sh", "-c", "exit 3", status=1).stdout
    assert "signal 9" in memfloor("watch", "--", "sh", "-c", "kill -9 $$", status=1).stdout
    assert "No such file" in memfloor("watch", "--", "/nonexistent", status=1).stderr
    assert "expected a command" in memfloor("watch", "--", status=2).stderr


LISTENER = """
import signal, sys
wanted = {signal.SIGHUP, signal.SIGUSR1, signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
patience = 60
while info := signal.sigtimedwait(wanted, patience):
    print("got", signal.Signals(info.si_signo).name, flush=True)
    patience = 0.5 if info.si_signo in (signal.SIGINT, signal.SIGTERM) else 60
"""


def test_signals_are_passed_on(spawn):
    watch = spawn(BUILD / "memfloor", "watch", sys.executable, "-c", LISTENER, stdout=subprocess.PIPE, text=True)
    assert watch.stdout.readline() == "ready\n"
    for number in signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM:
        watch.send_signal(number)
        assert watch.stdout.readline() == f"got {number.name}\n"
    assert "got" not in watch.stdout.read() and watch.wait() == 0


def test_ctrl_c_reaches_the_command_once(spawn, tmp_path):
    keyboard, terminal = pty.openpty()
    log = tmp_path / "log"
    with log.open("w") as output:
        watch = spawn("setsid", "--ctty", BUILD / "memfloor", "watch", sys.executable, "-c", LISTENER,
                      stdin=terminal, stdout=output)
    wait_for(log.read_text)
    os.write(keyboard, b"\3")
    assert watch.wait(60) == 0 and log.read_text().count("got") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without root")
def test_it_needs_no_root():
    copy = Path(shutil.copy(BUILD / "memfloor", os.environ["TMPDIR"]))
    watch = start_favoured([copy, "watch", "--duration", "9s", "--", *program("leak", 60)], user=NOBODY, group=NOBODY,
                           cwd="/", stdout=subprocess.PIPE)
    report = watch.communicate(timeout=PATIENCE_S)[0].decode()
    assert watch.returncode == 3 and "Leak found in" in report and " MiB " in report


def test_in_a_large_process_madv_free_leaves_a_doubt_and_hides_no_leak_beside_it(soak):
    need("page flags")
    [lazy], [leak] = soak("large lazy")[1]["series"], soak("large leak")[1]["series"]
    assert (lazy["state"], leak["state"]) == ("suspect", "leaking")
    assert "MADV_FREE" in lazy["reason"]


def test_a_warm_up_and_a_sawtooth_pass(soak):
    status, report = soak("healthy")
    assert status == 0 and [series["state"] for series in report["series"]] == ["ok"] * 4, json.dumps(report)
