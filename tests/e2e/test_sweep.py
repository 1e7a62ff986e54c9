"""Both ways of reading processes, the BPF task iterator and /proc, record the same, and neither goes stale."""
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from abilities import need
from agent import settings
from harness import MIB, anonymous_bytes, wait_for

PAGE = os.sysconf("SC_PAGE_SIZE")
# Runs each line that it is given, and otherwise sleeps.
OBEDIENT = """
import ctypes, mmap, os, sys, tempfile, threading, time
def write(mib):
    with tempfile.TemporaryFile(dir=sys.argv[1]) as file:
        file.write(b"x" * (mib << 20))
def in_thread(*call):
    thread = threading.Thread(target=call[0], args=call[1:])
    thread.start()
    thread.join()
def in_child(work, *arguments):
    os.waitpid(os.fork() or os._exit(work(*arguments) or 0), 0)
untouched = mmap.mmap(-1, 64 << 20, mmap.MAP_PRIVATE)
untouched.madvise(mmap.MADV_NOHUGEPAGE)
print(ctypes.addressof(ctypes.c_char.from_buffer(untouched)), flush=True)
for line in sys.stdin:
    exec(line)
    print(flush=True)
"""
SLEEPERS = "[threading.Thread(target=lambda: (b'x' * 200000, time.sleep(600)), daemon=True).start() for _ in range({})]"
CHANGES = [
    "kept = b'x' * 12345678",
    "shared = mmap.mmap(-1, 1 << 20); shared.write(b'x' * 50000)",
    "sum(range(3000000))",
    "ctypes.CDLL(None).prctl(15, b'renamed')",
    "files = [open('/dev/null') for _ in range(100)]",
    "write(1); in_child(write, 2)",
    "in_thread(write, 5)",
    SLEEPERS.format(5),
    SLEEPERS.format(70),
]


def processes(agent):
    return agent.status()["processes"]


@pytest.fixture
def start(agents, tmp_path):
    def start_agent(bpf, refresh="1h", interval="100ms", **more):
        if bpf != "off":
            need("task iterator")
        # The host's cgroups come and go, and would add to the reads that are counted.
        options = settings(process__bpf=bpf, process__refresh=refresh, collectors__cgroup="off", **more)
        agent = agents("--interval", interval, *options, store=tmp_path / bpf)
        wait_for(lambda: "being loaded" not in (processes(agent)["by_proc_because"] or ""))
        assert processes(agent)["by_bpf"] == (bpf != "off"), processes(agent)
        return agent
    return start_agent


@pytest.fixture
def obedient(spawn, tmp_path):
    def start_process(*prefix):
        process = spawn(*prefix, sys.executable, "-c", OBEDIENT, tmp_path, stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE, text=True)
        process.address = int(process.stdout.readline())
        return process
    return start_process


def order(process, line):
    print(line, file=process.stdin, flush=True)
    assert process.stdout.readline() == "\n"


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


def latest(agent, process):
    rows = agent.dump("process", "--pid", process.pid)
    return rows and rows[-1]["service"] and {key: value for key, value in rows[-1].items()
                                             if key not in ("time", "started")}


def reads_of(agent):
    return int(Path(f"/proc/{agent.process.pid}/io").read_text().split("syscr:")[1].split()[0])


def test_both_record_the_same_values(start, obedient):
    changing = [obedient() for _ in CHANGES]
    fast, plain = start("on"), start("off")
    earlier = [wait_for(lambda: latest(fast, process)) for process in changing]
    for process, change in zip(changing, CHANGES):
        order(process, change)
        freeze(process)
    for agent in fast, plain:
        agent.wait_for_store(more=8)
    for process, change, before in zip(changing, CHANGES, earlier):
        ours, theirs = latest(fast, process), latest(plain, process)
        # Linux 6.2 to 6.15 leave out of /proc what each CPU has yet to add.
        rounded = (6, 2) <= tuple(map(int, os.uname().release.split(".")[:2])) < (6, 16)
        slack = {key: pytest.approx(value, abs=MIB * os.cpu_count()) for key, value in theirs.items()
                 if rounded and key.endswith("_bytes") and value}
        # How much of that interval's waiting is missed depends on when the sample falls.
        if change.startswith("in_thread") or ours["threads"] > 64:
            slack["cpu_wait_seconds"] = ours["cpu_wait_seconds"]
        assert before != ours == {**theirs, **slack} and ours["state"] == "T"


def kernel_count(process, file, pattern):
    return sum(int(re.search(pattern, path.read_text())[1]) for path in Path(f"/proc/{process.pid}").glob(file))


@pytest.mark.parametrize("bpf", ["on", "off"])
def test_io_is_that_of_all_threads_and_of_no_child(start, obedient, bpf):
    def after(change):
        order(process, change)
        agent.wait_for_store(more=3)
        row = wait_for(lambda: latest(agent, process))
        return round(row["written_bytes"] / MIB), round(row["children_io_bytes"] / MIB)

    process = obedient()
    order(process, "write(1); in_child(write, 2)")
    if not kernel_count(process, "io", r"\nwrite_bytes: (\d+)"):
        pytest.skip("the tests' folder is on no disk")
    agent = start(bpf)
    assert after("") == (1, 2)
    assert after("in_child(write, 8); write(2)") == (3, 10)
    assert after("sum(range(1000))") == (3, 10)
    assert after("in_thread(write, 4)") == (7, 10)


@pytest.mark.parametrize("bpf, sleepers", [("on", 0), ("off", 0), ("off", 70)])
def test_the_waiting_of_every_thread_is_counted(start, obedient, bpf, sleepers):
    if sleepers:
        need("taskstats")
    process = obedient("taskset", "-c", min(os.sched_getaffinity(0)))
    order(process, SLEEPERS.format(sleepers))
    agent = start(bpf)
    # Hashing releases the interpreter's lock, so the three wait for each other's CPU.
    order(process, "import hashlib; worked = threading.Barrier(4); "
          "work = lambda: (hashlib.pbkdf2_hmac('sha1', b'', b'', 150000), worked.wait(), time.sleep(600)); "
          "[threading.Thread(target=work).start() for _ in range(3)]; worked.wait()")
    freeze(process)
    agent.wait_for_store(more=3)
    waited = kernel_count(process, "task/*/schedstat", r" (\d+)") / 1e9
    assert waited > 0.03 and latest(agent, process)["cpu_wait_seconds"] == pytest.approx(waited, abs=0.02)


def test_the_iterator_needs_no_file_for_a_busy_process(start, subject):
    for _ in range(20):
        subject("busy", "leak", 1)
    reads = {}
    for bpf in "on", "off":
        agent = start(bpf)
        agent.wait_for_samples(5)
        first = reads_of(agent), agent.status()["samples"]
        agent.wait_for_samples(20)
        reads[bpf] = (reads_of(agent) - first[0]) / (agent.status()["samples"] - first[1])
    assert reads["on"] < reads["off"] - 15


@pytest.mark.parametrize("bpf", ["on", "off"])
def test_suspects_are_read_together_between_samples(start, subject, obedient, bpf):
    def counts():
        """The samples, and the reads and the sleeps of the thread that reads the files of processes."""
        thread, = (path.parent.name for path in Path(f"/proc/{agent.process.pid}").glob("task/*/comm")
                   if path.read_text() == "proc\n")
        return (agent.status()["samples"], kernel_count(agent.process, f"task/{thread}/io", r"syscr: (\d+)"),
                kernel_count(agent.process, f"task/{thread}/status", r"\nvoluntary_ctxt_switches:\s(\d+)"))

    leakers = {subject("leaker", "leak", 256).pid for _ in range(20)}
    bystander = obedient()
    agent = start(bpf, interval="600ms", detector__min_duration="5s", detector__min_growth="256KiB",
                  escalation__budget="0.1%")
    wait_for(lambda: leakers <= {pid for leak in agent.status()["leaks"] for pid in leak["pids"]})
    before = counts()
    # The iterator tells of a change only once, and most of these fall between two samples.
    for step in range(1, 5):
        order(bystander, f"kept{step} = b'x' * (4 << 20), [open('/dev/null') for _ in range(70)]")
        agent.wait_for_store(more=2)
        row = latest(agent, bystander)
        assert row["fds"] == len(os.listdir(f"/proc/{bystander.pid}/fd")) and row["anon_bytes"] > step * 4 * MIB
    samples, reads, sleeps = (after - first for first, after in zip(before, counts()))
    assert sleeps / samples < len(leakers)
    assert (reads / samples < len(leakers)) == (bpf == "on")


@pytest.mark.parametrize("bpf, refresh_s, pages", [("off", 1, 1), ("on", 1, 1), ("on", 0, 1), ("on", 3600, 8192)])
def test_a_sleepers_change_is_seen_in_the_stated_time(start, obedient, bpf, refresh_s, pages):
    """Within process.refresh, and through BPF a large one at once."""
    sleeper = obedient()
    freeze(sleeper)
    agent = start(bpf, f"{refresh_s}s")
    agent.wait_for_samples(3)
    before = wait_for(lambda: latest(agent, sleeper))
    anon_bytes_before = anonymous_bytes(sleeper.pid)
    with open(f"/proc/{sleeper.pid}/mem", "wb", buffering=0) as memory:
        os.pwrite(memory.fileno(), b"x" * pages * PAGE, sleeper.address)
    anon_bytes = anonymous_bytes(sleeper.pid)
    due = time.time() + (refresh_s if pages == 1 else 0)
    row = wait_for(lambda: [row for row in agent.dump("process", "--pid", sleeper.pid) if row["time"] > due])[0]
    if anon_bytes == anon_bytes_before:
        pytest.skip("this kernel does not count single pages")
    assert row["anon_bytes"] == pytest.approx(anon_bytes, abs=(pages - 1) * PAGE // 10)
    assert row["cpu_seconds"] == before["cpu_seconds"]


def test_many_sleeping_threads_turn_it_to_proc_and_back(start, obedient):
    agent = start("auto")
    crowded = obedient()
    order(crowded, SLEEPERS.format(400))
    wait_for(lambda: "threads" in (processes(agent)["by_proc_because"] or ""))
    crowded.kill()
    wait_for(lambda: processes(agent)["by_bpf"])
    wait_for(lambda: agent.dump("event", "--pid", crowded.pid)[-1]["kind"] == "exit")
