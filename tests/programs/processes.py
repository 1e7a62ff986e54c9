"""What the tests' programs and the benchmarks share: running a process for a while, and its CPU time."""
import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

Process = subprocess.Popen[bytes]
NICENESS = -10
CRASHES = {signal.SIGILL, signal.SIGTRAP, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV, signal.SIGSYS}


class Unavailable(Exception):
    """A toolchain, a library or a program is not installed."""


class TargetDied(Exception):
    """A process crashed. No test may take that for bad luck."""


def check_not_crashed(process: Process) -> None:
    if (status := process.poll()) is not None and -status in CRASHES:
        raise TargetDied(f"{process.args!r} died of {signal.Signals(-status).name}")


@contextlib.contextmanager
def running(command: Sequence[object], ending: int = signal.SIGKILL, **options: Any) -> Iterator[Process]:
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.send_signal(ending)
            check_not_crashed(process)


def favour(pid: int, niceness: int = NICENESS) -> None:
    """Raises the priority of a process's whole session, where that is allowed and the session is not the caller's.
    With autogroups Linux first divides a CPU among sessions, by a niceness of their own."""
    if os.getsid(pid) == os.getsid(0):
        return
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PGRP, os.getpgid(pid), niceness)


def start_favoured(command: Sequence[object], **options: Any) -> Process:
    """For a program that is judged by the clock. Starved, it falls behind, and its start-up looks like a leak."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    favour(process.pid)
    return process


def descendants(pid: int) -> list[int]:
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return [member for child in children for member in (child, *descendants(child))]


def own_cpu_seconds(pid: int) -> float:
    """Of all its threads, by the clock that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def redis_executable(directory: str | Path) -> str:
    """Debian's server package starts a service. Its tools package holds the same program, which goes by its name."""
    program = shutil.which("redis-server") or shutil.which("redis-check-rdb")
    if not program:
        raise Unavailable("Redis is not installed")
    return str(shutil.copy(program, f"{directory}/redis-server"))
