"""A recording of a disk, a network, a CPU and a memory hog that have all exited, with atop's beside it."""
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from agent import Agent
from harness import BUILD, PROGRAMS, SOURCE, wait_for

# In MiB, and for the CPU in milliseconds.
AMOUNTS = {"disk": 32, "network": 96, "cpu": 1000, "memory": 128}
ATOP = shutil.which("atop", path=f"{BUILD}/atop/usr/bin:{SOURCE}/build/atop/usr/bin:{os.environ['PATH']}")


@contextmanager
def private(*namespaces):
    """Gives the words that run a command in new namespaces, such as --net. Their loopback is up."""
    if subprocess.run(["unshare", *namespaces, "true"], capture_output=True).returncode:
        pytest.skip(f"unshare {' '.join(namespaces)} is not allowed here")
    setup = "ip link set lo up; " * ("--net" in namespaces)
    with subprocess.Popen(["unshare", *namespaces, "sh", "-c", f"{setup}echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield "nsenter", "-t", str(holder.pid), *namespaces


def wait_until_recorded(agent, atop_log):
    """Until both have a whole sample that began after this call."""
    moment, samples = time.time(), atop_log.read_text().count("\nSEP")
    wait_for(lambda: [row for row in agent.dump("host") if row["time"] > moment], pause=0.25)
    wait_for(lambda: not ATOP or atop_log.read_text().count("\nSEP") >= samples + 2)


@pytest.fixture(scope="module")
def hogs(tmp_path_factory):
    """Has the stopped `agent` and its `store`, the `pids` of `disk-hog` and the others by kind, when they worked as
    `begin` and `end`, and the words of each line of `atop -P` as `atop`."""
    folder = tmp_path_factory.mktemp("hogs")
    atop_log = folder / "atop.log"
    with ExitStack() as stack:
        inside = stack.enter_context(private("--net"))
        # The test's own folder may be in memory.
        data = f"{stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD))}/data"
        agent = Agent(folder / "store", folder / "log", "--interval", "500ms", listen="off", prefix=inside)
        stack.callback(agent.stop)
        log = stack.enter_context(open(atop_log, "w"))
        if ATOP:
            # An empty ATOPACCT keeps it from switching on process accounting.
            atop = stack.enter_context(subprocess.Popen([*inside, ATOP, "-P", "DSK,NET,PRC,PRD,PRM", "1"], stdout=log,
                                                        stdin=subprocess.DEVNULL, env={**os.environ, "ATOPACCT": ""}))
            stack.callback(atop.kill)
        started = {kind: stack.enter_context(subprocess.Popen(
            [*inside, shutil.copy(PROGRAMS / "hog", folder / f"{kind}-hog"), kind, str(amount), data],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)) for kind, amount in AMOUNTS.items()}
        assert {hog.stdout.readline() for hog in started.values()} == {"ready\n"}
        # The loader would be a hog too.
        wait_for(lambda: "being loaded" not in agent.cli("status", "--json").stdout)
        wait_until_recorded(agent, atop_log)
        begin = time.time()
        for hog in started.values():
            print(file=hog.stdin, flush=True)
        assert {hog.stdout.readline() for hog in started.values()} == {"done\n"}
        end = time.time()
        wait_until_recorded(agent, atop_log)
        for hog in started.values():
            hog.communicate()
        wait_until_recorded(agent, atop_log)
    return SimpleNamespace(agent=agent, store=agent.store, pids={kind: hog.pid for kind, hog in started.items()},
                           begin=begin, end=end, atop=[line.split() for line in atop_log.read_text().splitlines()])
