"""What the tests of `memfloor sample` share."""
import contextlib
import json
import subprocess

import pytest

from abilities import need
from harness import BUILD
from tests.programs.processes import Unavailable, favour, running
from tests.programs.sampling import suite

VICTIMS = BUILD / "tests/victims"
# The samples are short, so their fixed costs weigh more than the default budget allows.
BUDGET = ["--budget", "50%"]
# A stack is blamed only if the probes are in by the middle of the sample. A busy kernel takes seconds to attach them,
# and more without multi-links.
SECONDS, PASSIVE_SECONDS, SINGLE_LINKS_SECONDS = 14, 8, 24


@contextlib.contextmanager
def sampling(pid, *options, seconds=SECONDS, program=BUILD / "memfloor", **popen_options):
    """Starts `memfloor sample`. It and its target go before the machine's other work, as a starved program does not
    leak evenly and a starved sampler sees too little."""
    favour(pid)
    with running([program, "sample", pid, "-d", f"{seconds}s", *BUDGET, *options], stdout=subprocess.PIPE,
                 encoding="utf-8", **suite.FAIR_SHARE, **popen_options) as process:
        favour(process.pid)
        yield process


def printed(pid, *options, **how):
    with sampling(pid, *options, stderr=subprocess.PIPE, **how) as process:
        output, complaint = process.communicate(timeout=120)
    assert process.returncode == 0, f"exit {process.returncode}\n{output}{complaint}"
    return output


def sample(pid, *options, **how):
    return json.loads(printed(pid, "--json", *options, **how))


def whole(diagnosis):
    """For an assertion's message, which pytest cuts unless it is text."""
    return json.dumps(diagnosis)


def missing(diagnosis):
    return {entry["route"]: entry["reason"] for entry in diagnosis["missing"]}


def offered(diagnosis):
    need("view of all cgroups")
    assert diagnosis["next_command"], whole(diagnosis)
    return diagnosis["next_command"]


def first_finding(diagnosis):
    assert diagnosis["findings"], whole(diagnosis)
    return diagnosis["findings"][0]


def functions(finding):
    return [frame["function"] for frame in finding["stack"]]


@contextlib.contextmanager
def or_skip():
    try:
        yield
    except Unavailable as reason:
        pytest.skip(str(reason))


@contextlib.contextmanager
def victim(case):
    """Runs a case of the suite, and checks that it outlives whatever was done to it."""
    with or_skip(), suite.started(suite.CASES.get(case, case), VICTIMS) as process:
        yield process
        assert process.poll() is None, "the target died"
