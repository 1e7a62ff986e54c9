"""Runs the cmocka programs and the pytest files side by side, each in a PID namespace of its own or in a guest."""
import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from arm64 import cross
from guest import machine
from packages import debian_root

SOURCE = Path(__file__).resolve().parents[1]
FILE_TIMEOUT_S = 900
# An emulator gets only its share of a busy host.
EMULATED_TIMEOUT_S = 3600
# A sanitizer's report fails its file, even where no test looks at how that process ended.
SANITIZER_REPORTS = "sanitizers"
# LeakSanitizer logs this of a process that is killed while it exits.
LEAK_CHECK_CUT_SHORT = re.compile(r"==\d+==Unable to get registers from thread \d+\.\n")
# These start first, so that no long file runs alone at the end.
LONGEST = ("test_sample_runtimes.py test_sample_targets.py test_sample_jvm.py test_sample_suite.py test_retention.py "
           "test_sample.py test_sample_survival.py test_web.py test_escalation.py test_jvm.py test_verdicts.py "
           "test_investigation.py test_python_objects.py test_node_objects.py test_jvm_objects.py "
           "test_go_objects.py test_demo.py "
           "test_alerts.py test_store_loss.py test_crowd.py test_traces.py test_watch.py test_store.py test_ring "
           "test_web_past.py test_fleet test_sweep.py").split()
# These start hundreds of processes, and the kernel visits each for every probe. So they wait for the sampler's tests.
CROWDED, PROBING = ("test_alerts", "test_crowd"), ("test_sample", "test_retention", "test_investigation")
# Starting a guest costs as much as a file's tests, so these files share one, in this order. Any other has its own.
SHARED_GUESTS = [["test_oom_v1", "test_actions_v1", "test_load_v1", "test_kernel_memory_v1"],
                 ["test_daemonset", "test_oom"],
                 ["test_sweep_on_debian", "test_actions", "test_brief_processes", "test_attribution", "test_load",
                  "test_kernel_memory", "test_clock_step"]]


@dataclass
class Outcome:
    name: str
    seconds: float
    cpu_seconds: float
    output: str
    passed: int = 0
    failures: list = field(default_factory=list)
    skips: list = field(default_factory=list)


def isolation():
    """The command prefix that hides the host's processes from a test, if this machine allows one."""
    namespace = ["--pid", "--fork", "--mount-proc", "--kill-child"]
    for prefix in (["unshare", *namespace], ["unshare", "--user", "--map-current-user", *namespace]):
        try:
            if subprocess.run([*prefix, "true"], capture_output=True).returncode == 0:
                # The shell is PID 1: it reaps orphans, and the test keeps the usual signal behaviour.
                return [*prefix, "sh", "-c", '"$@"; exit $?', "sh"]
        except FileNotFoundError:
            break
    print("No PID namespace can be made here; the tests run among the host's processes.")
    return []


def execute(command, environment, timeout_s=FILE_TIMEOUT_S):
    """Gives the exit status, the output and the CPU seconds."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                   start_new_session=True)
        deadline = threading.Timer(timeout_s, os.killpg, (process.pid, signal.SIGKILL))
        deadline.start()
        _, status, usage = os.wait4(process.pid, 0)
        deadline.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        return process.returncode, log.read().decode(errors="replace"), usage.ru_utime + usage.ru_stime


def read_cases(reports, outcome):
    printed_reasons = iter(re.findall("^skipped: (.*)", outcome.output, re.M))
    for case in (case for report in reports for case in ElementTree.parse(report).iter("testcase")):
        problems = case.findall("failure") + case.findall("error")
        skipped = case.find("skipped")
        if problems:
            outcome.failures.append(f"{case.get('name')}: {problems[0].get('message') or problems[0].text}")
        elif skipped is not None:
            outcome.skips.append(f"{case.get('name')}: {skipped.get('message') or next(printed_reasons, None)}")
        else:
            outcome.passed += 1


def pytest_command(paths, reports):
    return [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short",
            f"--junitxml={reports}/pytest.xml", *map(str, paths)]


def run_here(prefix, settings, path, scratch, timeout_s=FILE_TIMEOUT_S):
    command = pytest_command([path], scratch) if path.suffix == ".py" else [str(path)]
    reporting = {"CMOCKA_MESSAGE_OUTPUT": "xml", "CMOCKA_XML_FILE": f"{scratch}/%g.xml",
                 **dict.fromkeys(["ASAN_OPTIONS", "UBSAN_OPTIONS"], f"log_path={scratch}/{SANITIZER_REPORTS}/report")}
    own = {"TMPDIR": scratch, "MEMFLOOR_DEBUGINFOD_URLS": ""}  # the developer's servers are left alone
    return execute(prefix + command, {**os.environ, **settings, **reporting, **own}, timeout_s)


def run_in_guest(build, kernel, userland, settings, paths, scratch):
    settings = {**settings, "PYTHONPATH": str(SOURCE / "tests/e2e"), "MEMFLOOR_TEST_GUEST": "1"}
    job = shlex.join(["env", *map("=".join, settings.items()), *pytest_command(paths, "/out")])
    folders = [SOURCE] if build.is_relative_to(SOURCE) else [SOURCE, build]
    options = "cgroups=v1" if paths[0].stem.endswith("_v1") else ""
    command = machine.command(scratch, kernel, folders, job, options, userland)
    if paths[0].stem.endswith("_big_little"):
        command = machine.with_two_pmus(command, scratch)
    _, console, cpu_seconds = execute(command, os.environ, EMULATED_TIMEOUT_S)
    status, log = (scratch / "out" / name for name in ("status", "log"))
    return (int(status.read_text()) if status.exists() else -1,
            console + (log.read_text(errors="replace") if log.exists() else ""), cpu_seconds)


def run_job(name, run):
    with tempfile.TemporaryDirectory(prefix="memfloor-") as folder:
        scratch = Path(folder)
        # Some tests hand files to an unprivileged user.
        scratch.chmod(0o755)
        (scratch / SANITIZER_REPORTS).mkdir()
        (scratch / SANITIZER_REPORTS).chmod(0o1777)
        began = time.monotonic()
        status, output, cpu_seconds = run(scratch)
        outcome = Outcome(name, time.monotonic() - began, cpu_seconds, output)
        try:
            read_cases([*scratch.glob("*.xml"), *scratch.glob("out/*.xml")], outcome)
        except ElementTree.ParseError as error:
            outcome.failures.append(f"unreadable report: {error}")
        logs = (LEAK_CHECK_CUT_SHORT.sub("", log.read_text(errors="replace"))
                for log in (scratch / SANITIZER_REPORTS).iterdir())
        outcome.failures += [f"a sanitizer reported:\n{log}" for log in logs if log]
    if not outcome.failures and (status != 0 or not (outcome.passed or outcome.skips)):
        outcome.failures.append(f"exit status {status} after {outcome.passed} tests")
    return outcome


def report(outcome):
    word = "FAIL" if outcome.failures else "ok"
    print(f"{word:4} {outcome.passed:3} passed {outcome.seconds:6.1f}s {outcome.cpu_seconds:6.1f}s of CPU ",
          outcome.name)
    if outcome.failures:
        print(outcome.output)
    for failure in outcome.failures:
        print("     failed:", failure)
    for skip in outcome.skips:
        print("     skipped:", skip)
    sys.stdout.flush()


def run_all(jobs, workers):
    def run_after(earlier, name, run):
        wait(earlier)
        return run_job(name, run)

    started, outcomes = [], []
    with ThreadPoolExecutor(workers) as pool:
        for name, run in jobs:
            earlier = [future for other, future in started if name in CROWDED and other.startswith(PROBING)]
            started.append((name, pool.submit(run_after, earlier, name, run)))
        for done in as_completed(future for _, future in started):
            outcomes.append(done.result())
            report(outcomes[-1])
    return outcomes


def choose(files, args):
    def holds(path, words):
        return any(word in path.name for word in words)

    def place(path):
        return LONGEST.index(path.name) if path.name in LONGEST else len(LONGEST), path
    wanted, left_out = args.only.split() or [""], args.left_out.split()
    return sorted((path for path in files if holds(path, wanted) and not holds(path, left_out)), key=place)


def guest_jobs(args, settings):
    kernel = args.build / "guest-kernel"
    machine.fetch_kernel(kernel)
    files = {path.stem: path for path in choose(SOURCE.glob("tests/guest/test_*.py"), args)}
    guests = [[files.pop(name) for name in names if name in files] for names in SHARED_GUESTS]
    guests += [[path] for path in files.values()]
    run = partial(run_in_guest, args.build, kernel, Path("/"), settings)
    jobs = [(" ".join(path.stem for path in paths), partial(run, paths)) for paths in guests if paths]
    return jobs, max(4, os.cpu_count() or 1)


def arm64_jobs(args, settings):
    build, root, kernel = args.build / "arm64", args.build / "arm64-root", args.build / f"guest-kernel-{args.arm64}"
    files = choose(SOURCE.glob("tests/arm64/test_*.py"), args)
    settings = {**settings, "MEMFLOOR_TEST_BUILD": str(build)}
    machine.fetch_kernel(kernel, args.arm64)
    cross.build_all(build, root, files, {**settings, "PYTHONPATH": f"{SOURCE}/tests/e2e:{SOURCE}"})
    run = partial(run_in_guest, build, kernel, root, settings)
    return [(f"{path.stem} on {args.arm64}", partial(run, [path])) for path in files], os.cpu_count() or 1


def package_jobs(args, settings):
    if os.geteuid() != 0:
        os.execvp("sudo", ["sudo", sys.executable, "-B", *sys.argv])
    debian_root.bootstrap(args.build / debian_root.ARCHIVE)
    settings = {**settings, "PYTHONPATH": f"{SOURCE}/tests/e2e:{SOURCE}/tests/guest"}
    run = partial(run_here, isolation(), settings, timeout_s=EMULATED_TIMEOUT_S)
    jobs = [(path.stem, partial(run, path)) for path in choose(SOURCE.glob("tests/packages/test_*.py"), args)]
    return jobs, max(1, len(jobs))


def local_jobs(args, settings):
    files = [*SOURCE.glob("tests/e2e/test_*.py"), *(args.build / name for name in args.unit_tests)]
    prefix = isolation()
    jobs = [(path.stem, partial(run_here, prefix, settings, path)) for path in choose(files, args)]
    # End-to-end tests mostly wait, so more run at once than there are cores. Without namespaces they would see each
    # other's processes.
    return jobs, max(6, os.cpu_count() or 1) if prefix else 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--only", default="", help="words, one of which a test file's name must hold")
    parser.add_argument("--except", dest="left_out", default="", help="words that it must not hold")
    parser.add_argument("--sanitized", action="store_true")
    parser.add_argument("--guest", action="store_true", help="run tests/guest instead")
    parser.add_argument("--arm64", choices=["arm64", "arm64-16k"], help="run tests/arm64 instead, on this kernel")
    parser.add_argument("--packages", action="store_true", help="run tests/packages instead, as root")
    parser.add_argument("unit_tests", nargs="*")
    args = parser.parse_args()
    settings = {"MEMFLOOR_TEST_BUILD": str(args.build), "MEMFLOOR_TEST_SOURCE": str(SOURCE),
                "MEMFLOOR_TEST_SANITIZED": "1" if args.sanitized else ""}
    kind = guest_jobs if args.guest else arm64_jobs if args.arm64 else package_jobs if args.packages else local_jobs
    jobs, workers = kind(args, settings)
    outcomes = run_all(jobs, workers)
    passed = sum(outcome.passed for outcome in outcomes)
    failed = sum(len(outcome.failures) for outcome in outcomes)
    summary = f"{passed} passed, {failed} failed, {sum(len(outcome.skips) for outcome in outcomes)} skipped"
    print(summary)
    return 1 if failed or not outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
