import platform

import pytest

from fixtures import agents, pytest_runtest_makereport, spawn, subject  # noqa: F401


def pytest_configure():
    if platform.machine() != "aarch64":
        pytest.exit("these tests belong in the arm64 guest; run them with ./quickstart arm64")
