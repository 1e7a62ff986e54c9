"""What every end-to-end test needs: the built programs, and waiting for a condition."""
import json
import os
import subprocess
import sys
import time
from pathlib import Path

BUILD = Path(os.environ["MEMFLOOR_TEST_BUILD"])
SOURCE = Path(os.environ["MEMFLOOR_TEST_SOURCE"])
SANITIZED = bool(os.environ.get("MEMFLOOR_TEST_SANITIZED"))
PROGRAMS = BUILD / "tests" / "programs"
MIB = 1 << 20
NOBODY = 65534
# Only a failure takes this long, so it can be far beyond any stall of a busy machine.
PATIENCE_S = 120

sys.path.insert(0, str(SOURCE))  # for tests.programs


def run(program, *args, status=0, timeout=PATIENCE_S, **options):
    """Runs a built program and checks its exit status, unless that is given as None."""
    result = subprocess.run([BUILD / program, *map(str, args)], capture_output=True, encoding="utf-8",
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, f"exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def memfloor(*args, **options):
    return run("memfloor", *args, **options)


def json_lines(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")
    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def anonymous_bytes(pid):
    return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])


def wait_for(condition, timeout=PATIENCE_S, pause=0.1):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {timeout} s"
        time.sleep(pause)
    return value
