"""`memfloor sample` as a command: its outputs, its endings, and what it does with less than it would like."""
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from abilities import need, needs_root
from harness import BUILD, NOBODY, anonymous_bytes, memfloor, run, wait_for
from sampling import (BUDGET, PASSIVE_SECONDS, VICTIMS, first_finding, missing, or_skip, printed, sample, sampling,
                      suite, victim)

AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []}


def start_sampling(spawn, pid, **options):
    return spawn(BUILD / "memfloor", "sample", pid, "--json", "-d", "10m", *BUDGET, stdout=subprocess.PIPE, **options)


def helper_of(process):
    return int(wait_for(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text))


def open_files(pid):
    """Empty if they changed while they were read."""
    try:
        return {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()}
    except OSError:
        return set()


def has_breakpoints(pid):
    """Whether libc's code in the process differs from that in the file."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    start, end, offset, path = re.search(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(\S+/libc[.-]\S+)$", maps, re.M).groups()
    start, length, offset = int(start, 16), int(end, 16) - int(start, 16), int(offset, 16)
    with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
        return os.pread(memory.fileno(), length, start) != os.pread(file.fileno(), length, offset)


def wait_until_sampled(pid, seconds):
    """For so much of a leak of 200 KiB a second, counted from when the probes went in."""
    wait_for(lambda: has_breakpoints(pid))
    before = anonymous_bytes(pid)
    wait_for(lambda: anonymous_bytes(pid) > before + 200 * 1024 * seconds)


def test_plain_lines_folded_stacks_and_pprof(tmp_path):
    need("allocation stacks")
    files = ["--folded", tmp_path / "folded", "--pprof", tmp_path / "pprof"]
    with victim("200-bytes") as process:
        lines = printed(process.pid, *files).splitlines()
    place = "lose_record (%s:%d)" % suite.marked_line("lose_record")
    assert re.fullmatch(rf"Blocks of 200 bytes grow by \S+ [MG]iB/h, allocated in {re.escape(place)}, and are lost\.",
                        lines[0])
    assert lines[1] == f"    at   {place}" and lines[2].startswith("    from handle_request (server.c:")
    assert re.fullmatch(r"Sampled for \S+, ending [-\d]+ [:\d]+, at a cost of [\d.]+% CPU \(budget 50%\)\.", lines[-1])
    assert re.match(rf".*;serve \(server.c:\d+\);handle_request \(server.c:\d+\);{re.escape(place)} [1-9]\d+\n",
                    (tmp_path / "folded").read_text())
    if not shutil.which("go"):
        pytest.skip("go is not installed, so the profile was not opened")
    top = subprocess.check_output(["go", "tool", "pprof", "-top", "-lines", tmp_path / "pprof"], text=True,
                                  env={**os.environ, "HOME": str(tmp_path)})
    assert re.search(r"^ *[\d.]+[kM]B .* lose_record \S*scenarios.c:\d+", top, re.M)


def test_passive_only_reads_and_ends_with_the_command_for_the_stack():
    need("heap census")
    descriptors = set()
    with victim("c++") as process, sampling(process.pid, "--passive", seconds=PASSIVE_SECONDS) as command:
        helper = helper_of(command)
        wait_for(lambda: descriptors.update(open_files(helper)) or command.poll() is not None)
        lines = command.stdout.read().splitlines()
    assert descriptors and not [name for name in descriptors if "bpf" in name or "perf_event" in name]
    assert lines[0].startswith("Blocks of") and "(shop::Basket)" in lines[0]
    assert lines[-1] == f"For the call stack, run: sudo memfloor sample {process.pid}"


def test_ctrl_c_gives_what_was_learned_and_a_terminal_gets_a_progress_bar(spawn):
    need("allocation stacks")
    ours, theirs = pty.openpty()
    with victim("200-bytes") as process:
        command = start_sampling(spawn, process.pid, stderr=theirs)
        wait_until_sampled(process.pid, 3)
        assert re.search(rb"Sampling \d+ \[\.{30}\]", os.read(ours, 65536))
        command.send_signal(signal.SIGINT)
        diagnosis = json.loads(command.communicate()[0])
        assert not has_breakpoints(process.pid)
    assert command.returncode == 0 and diagnosis["ended"] == "interrupted" and diagnosis["cost"]["bursts"] > 0


def test_a_target_that_exits_still_gets_its_diagnosis():
    need("allocation stacks")
    # The census makes 30 passes in a window, and must have made a good many by the exit.
    with suite.started(suite.CASES["200-bytes"], VICTIMS) as process, \
            sampling(process.pid, "--json", seconds=24) as command:
        wait_until_sampled(process.pid, 10)
        process.kill()
        process.wait()
        diagnosis = json.loads(command.communicate()[0])
    assert diagnosis["ended"] == "target exited"
    assert first_finding(diagnosis)["stack"][0]["function"] == "lose_record"


@pytest.mark.parametrize("whom", ["helper", "command"])
def test_no_probe_outlives_sigkill(spawn, whom):
    need("allocation stacks")
    with victim("churn") as process:
        command = start_sampling(spawn, process.pid, stderr=subprocess.PIPE)
        wait_for(lambda: has_breakpoints(process.pid))
        os.kill(helper_of(command) if whom == "helper" else command.pid, signal.SIGKILL)
        # The helper shares the pipe, so its end is the helper's too.
        complaint = command.communicate()[1]
        wait_for(lambda: not has_breakpoints(process.pid))
    assert whom == "command" or (command.returncode == 1 and b"killed by signal 9" in complaint)


def test_probes_are_declined_if_attaching_would_exceed_the_budget():
    need("allocation stacks")
    with victim("churn") as process:
        diagnosis = sample(process.pid, "--budget", "0.01%", seconds=1)
    assert "budget" in missing(diagnosis)["allocation stacks"] and diagnosis["cost"]["bursts"] == 0


@pytest.fixture
def public():
    """A directory from which anyone can run memfloor and a leaking program."""
    with tempfile.TemporaryDirectory() as directory, or_skip():
        os.chmod(directory, 0o755)
        for program in (BUILD / "memfloor", BUILD / "memfloor-sampler", suite.build("scenarios", VICTIMS)):
            shutil.copy(program, directory)
        yield Path(directory)


@needs_root
@pytest.mark.parametrize("owner", [AS_NOBODY, {}], ids=["own process", "another's process"])
def test_without_privileges_it_does_what_it_can_and_names_what_is_missing(public, owner):
    with suite.serving(suite.command_line(suite.CASES["1-megabyte"], public / "scenarios"), **owner) as process:
        diagnosis = sample(process.pid, seconds=PASSIVE_SECONDS, program=public / "memfloor", **AS_NOBODY)
    assert first_finding(diagnosis)["rate_bytes_per_hour"] == pytest.approx(4 * 3600 << 20, rel=0.6)
    assert re.search("root|without BPF", missing(diagnosis)["allocation stacks"])
    if not owner:
        assert "root" in missing(diagnosis)["heap census"]
        assert diagnosis["next_command"] == f"sudo memfloor sample {process.pid}"
        assert diagnosis["next_duration_seconds"] is None


def test_a_strange_name_stays_text_and_exec_ends_the_sample(spawn):
    script = "import os; open('/proc/self/comm', 'wb').write(b'\\x1b[2J\\xff) x'); print(flush=True); input(); " \
             "os.execlp('sleep', 'sleep', '600')"
    process = spawn(sys.executable, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    command = start_sampling(spawn, process.pid)
    helper = helper_of(command)
    wait_for(lambda: any("pagemap" in name for name in open_files(helper)))
    process.stdin.write(b"\n")
    output = command.communicate()[0]
    assert b"\x1b" not in output
    assert json.loads(output)["name"] == "\x1b[2J\ufffd) x" and json.loads(output)["ended"] == "target exited"


def test_a_reused_pid_is_refused():
    answer = json.loads(run("memfloor-sampler", "passive", os.getpid(), 1, 1000, 50000, status=1).stdout)
    assert "another has its number" in answer["error"]


@pytest.mark.parametrize("arguments, status, complaint", [
    ([], 2, "PID of one process"),
    (["nginx"], 2, "PID: "),
    (["1", "--duration", "5"], 2, "--duration: "),
    (["1", "--duration", "10ms"], 2, "from 1s to 1d"),
    (["1", "--budget", "5"], 2, "such as 5%"),
    (["1", "--budget", "nan%"], 2, "such as 5%"),
    (["2147483647"], 1, "there is no process 2147483647"),
    (["2147483647", "--pprof", "/nonexistent/leak.pb"], 1, "creating /nonexistent/leak.pb"),
])
def test_bad_input_names_its_cause(arguments, status, complaint):
    assert complaint in memfloor("sample", *arguments, status=status).stderr
