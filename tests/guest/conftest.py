import os
import subprocess

import pytest

from cgroups import Cgroup
from fixtures import agents, spawn, subject  # noqa: F401


def pytest_configure():
    if not os.environ.get("MEMFLOOR_TEST_GUEST"):
        pytest.exit("these tests exhaust memory and step the clock; run them with ./quickstart guest")


@pytest.fixture
def cgroup():
    """Makes a cgroup, which goes with its processes when the test ends."""
    made = []

    def make(path, **limits):
        made.append(Cgroup(path, **limits))
        return made[-1]

    yield make
    for group in reversed(made):
        group.remove()


@pytest.fixture
def swap():
    subprocess.run(["/busybox", "swapon", "/dev/vdb"], check=True)
    yield
    subprocess.run(["/busybox", "swapoff", "/dev/vdb"], check=True)
