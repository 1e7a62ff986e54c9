"""What the tests of the hardware counters share."""
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from agent import judging_only, settings
from harness import SOURCE
from sampling import VICTIMS

LOOP = VICTIMS / "known_loop"
INTERVAL = 0.5


def build():
    VICTIMS.mkdir(parents=True, exist_ok=True)
    draft = LOOP.with_suffix(f".{os.getpid()}")
    subprocess.run(["cc", "-O1", "-pthread", "-o", draft, SOURCE / "tests/programs/known_loop.c"], check=True)
    draft.replace(LOOP)


def counting(*events):
    """The options of an agent that does little else."""
    return ["--interval", f"{INTERVAL}s", *judging_only(LOOP.name),
            *settings(collectors__pmc="on", process__bpf="off", detector__min_duration="5s"),
            *(settings(pmc__events=",".join(events)) if events else [])]


def set_online(is_online):
    Path("/sys/devices/system/cpu/cpu1/online").write_text(str(int(is_online)))


@contextmanager
def one_cpu():
    """QEMU has one count of instructions for all CPUs, so each would count the other's as well."""
    set_online(False)
    try:
        yield
    finally:
        set_online(True)


@contextmanager
def loop(*args, cpu=0):
    with subprocess.Popen([LOOP, *map(str, args)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            process.stdout.readline()
            os.sched_setaffinity(process.pid, {cpu})
            yield process
        finally:
            process.kill()


def rows_around_loop(agent, millions, cpu=0):
    """The host's, from the last before the loop to the first after it. Asking would be counted, so it sleeps."""
    with loop("run", millions, cpu=cpu) as process:
        time.sleep(2 * INTERVAL)
        begin = time.time()
        process.stdin.write(b"\n")
        process.stdout.readline()
        end = time.time()
        time.sleep(2 * INTERVAL)
    agent.wait_for_store()
    rows = agent.dump("host")
    first = max(i for i, row in enumerate(rows) if row["time"] < begin - 0.05)
    return rows[first:1 + min(i for i, row in enumerate(rows) if row["time"] > end)]


def rise(rows, key):
    return rows[-1][key] - rows[0][key]


def counted_inspection(agent, seconds=3):
    return agent.wait_for_incident(
        name=LOOP.name, inspection=lambda found: found and (found["counted_seconds"] or 0) >= seconds)["inspection"]
