"""The fixtures and the hook that the tests here and in the guests share."""
import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager

import pytest

from agent import Agent
from harness import PROGRAMS
from terminal import Terminal
from tests.programs.processes import check_not_crashed, running

# The names of the variables that a failure shows. pytest would cut them to a line.
EVIDENCE = ("diagnosis", "diagnoses", "finding", "leak", "incident", "profile", "report", "row")
MOST_SHOWN = 4000


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    """A failure that comes once in a hundred runs must show all that the test saw, and the log of its agent."""
    report = (yield).get_result()
    if not (report.failed and call.excinfo):
        return
    seen = {name: value for entry in call.excinfo.traceback if "/tests/" in str(entry.path)
            for name, value in entry.locals.items()}
    for name, value in seen.items():
        if isinstance(value, Agent) and name != "self":
            report.sections.append((f"the log of {name}", value.log[-MOST_SHOWN:]))
        elif name in EVIDENCE:
            latest = value[-1:] if isinstance(value, list) else value
            report.sections.append((name, json.dumps(latest, default=str, skipkeys=True)[:MOST_SHOWN]))


@pytest.fixture
def spawn():
    """Starts a process that ends with the test."""
    started = []

    def start(*command, **options):
        started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
    for process in started:
        check_not_crashed(process)


@pytest.fixture
def agents(tmp_path):
    """Starts an agent on the test's store. Each must stop cleanly at the end, unless the test killed it."""
    started = []

    def start(*args, store=tmp_path / "store", **options):
        started.append(Agent(store, tmp_path / f"agent-{len(started)}.log", *args, **options))
        return started[-1]

    yield start
    for agent in started:
        if agent.process.poll() != -signal.SIGKILL:
            agent.stop()


@contextmanager
def subjects(folder):
    """Gives what starts tests/programs/subject as a program of the given name, and waits until it is set up."""
    def start(name, *args, prefix=(), **options):
        program = folder / os.fsdecode(name)
        if not program.exists():
            shutil.copy(PROGRAMS / "subject", program)
        process = stack.enter_context(running([*prefix, program, *args], stdout=subprocess.PIPE, **options))
        assert process.stdout.readline() == b"ready\n"
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture
def subject(tmp_path):
    with subjects(tmp_path) as start:
        yield start


@pytest.fixture
def terminals():
    """Runs memfloor in a tmux server of its own."""
    opened = []
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as sockets:
        def start(*args, **options):
            opened.append(Terminal(f"{sockets}/{len(opened)}", *args, **options))
            return opened[-1]

        yield start
        for terminal in opened:
            terminal.close()
