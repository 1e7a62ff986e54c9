import os
import subprocess
from pathlib import Path

import pytest

from cgroups import Cgroup
from fixtures import agents, pytest_runtest_makereport, spawn, subject  # noqa: F401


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


@pytest.fixture
def zram():
    Path("/sys/block/zram0/disksize").write_text("200M")
    for command in "mkswap", "swapon":
        subprocess.run(["/busybox", command, "/dev/zram0"], check=True)
    yield
    subprocess.run(["/busybox", "swapoff", "/dev/zram0"], check=True)
    Path("/sys/block/zram0/reset").write_text("1")


@pytest.fixture
def messages():
    """A queue outlives its process."""
    yield
    subprocess.run(["ipcrm", "--all=msg"], check=True)
