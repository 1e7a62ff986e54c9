import subprocess

import pytest


@pytest.fixture
def spawn():
    """Starts a process that ends with the test."""
    started = []

    def start(*command, **options):
        words = [part if isinstance(part, bytes) else str(part) for part in command]
        started.append(subprocess.Popen(words, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
