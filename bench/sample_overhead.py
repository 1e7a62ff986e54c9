#!/usr/bin/python3
"""What `memfloor sample` costs a saturated program and Redis, beside heaptrack.

The figure is CPU time per operation, of the target and the tool together, against phases without the tool just
before and after. The target has a high priority and nine tenths of one core. The last tenth goes to an unprobed twin,
whose speed cancels the changes in that of the core, which on a shared machine are larger than the overhead.
Run it as root, in a PID namespace of its own:
    unshare --pid --fork --mount-proc bench/sample_overhead.py
"""
import argparse
import contextlib
import json
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))
from tests.programs.processes import descendants, own_cpu_seconds, redis_executable, running  # noqa: E402
from tests.programs.sampling import suite  # noqa: E402

CORES = sorted(os.sched_getaffinity(0))
TARGET_NICE, TWIN_NICE = -19, -9
PLAIN_PHASE_S = 6


@dataclass
class Target:
    pid: int
    tool_pids: list[int]
    operations: Callable[[], int]


@contextlib.contextmanager
def prioritised(nice: int, command: list[str], **options: Any) -> Iterator[int]:
    """Where the kernel schedules by session, it is the session's niceness that counts."""
    with running(["nice", "-n", str(nice), *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                 start_new_session=True, **options) as process:
        try:
            with contextlib.suppress(FileNotFoundError):
                Path(f"/proc/{process.pid}/autogroup").write_text(str(nice))
            yield process.pid
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def launched(nice: int, tool: list[str], command: list[str], **options: Any) -> Iterator[tuple[int, list[int]]]:
    """Gives the command's PID and those of the tool."""
    with prioritised(nice, [*tool, *command], **options) as first:
        time.sleep(2)
        pids = [first, *descendants(first)]
        pid = next(pid for pid in pids if os.path.samefile(f"/proc/{pid}/exe", command[0]))
        os.sched_setaffinity(pid, CORES[-1:])
        yield pid, [other for other in pids if other != pid]


@contextlib.contextmanager
def saturated(build: Path, nice: int, tool: list[str]) -> Iterator[Target]:
    # A leak would change malloc's speed as the heap ages. The probes cost the same without one.
    case = suite.Case("saturated", "scenarios", "churn", threads=1)
    command = suite.command_line(case, suite.build(case.program, build / "tests/victims"), rate=0)
    with tempfile.TemporaryDirectory() as directory:
        count = Path(directory, "count")
        count.write_bytes(bytes(8))
        environment = {**os.environ, "SERVER_COUNT_FILE": str(count)}
        with launched(nice, tool, command, cwd=directory, env=environment) as pids:
            yield Target(*pids, lambda: int.from_bytes(count.read_bytes(), sys.byteorder))


@contextlib.contextmanager
def redis(build: Path, nice: int, tool: list[str]) -> Iterator[Target]:
    def commands() -> int:
        stats = subprocess.check_output(["redis-cli", "-s", path, "info", "stats"], text=True)
        return int(stats.split("total_commands_processed:")[1].split()[0])

    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/socket"
        server = [redis_executable(directory), "--port", "0", "--unixsocket", path, "--save", ""]
        load = ["redis-benchmark", "-s", path, "-q", "-t", "set", "-n", "200000000", "-r", "20000", "-P", "32"]
        with launched(nice, tool, server, cwd=directory) as pids:
            while not os.path.exists(path):
                assert Path(f"/proc/{pids[0]}/exe").exists(), "Redis did not start"
                time.sleep(0.1)
            with prioritised(TARGET_NICE, load):
                time.sleep(2)
                yield Target(*pids, commands)


def relative_cost(target: Target, twin: Target, phase: Callable[[], object]) -> tuple[float, float]:
    """Of an operation against one of the twin's: in the target alone, and with the tool."""
    def clocks() -> list[float]:
        tools = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + sum(map(own_cpu_seconds, target.tool_pids))
        return [own_cpu_seconds(target.pid), tools, own_cpu_seconds(twin.pid)]

    before = [target.operations(), twin.operations(), *clocks()]
    phase()
    after = [target.operations(), twin.operations(), *clocks()]
    operations, twin_operations, own, tools, twin_own = (end - start for start, end in zip(before, after))
    unit = operations * twin_own / twin_operations
    return own / unit, (own + tools) / unit


def wait() -> None:
    time.sleep(PLAIN_PHASE_S)


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios) - 1:+.1%} ({min(ratios) - 1:+.1%} to {max(ratios) - 1:+.1%})"


def measure_memfloor(target: Target, twin: Target, args: argparse.Namespace) -> float:
    """Gives the relative cost without a tool."""
    command = [args.build / "memfloor", "sample", str(target.pid), "--json", "--duration", args.duration]
    plain, alone, together = [relative_cost(target, twin, wait)[0]], [], []
    outputs: list[bytes] = []
    for _ in range(args.rounds):
        own, both = relative_cost(target, twin, lambda: outputs.append(subprocess.check_output(command)))
        plain.append(relative_cost(target, twin, wait)[0])
        alone.append(own / statistics.mean(plain[-2:]))
        together.append(both / statistics.mean(plain[-2:]))
    costs = [json.loads(output)["cost"] for output in outputs]
    print(f"  no tool, from phase to phase  {spread([after / before for before, after in zip(plain, plain[1:])])}")
    print(f"  memfloor sample               {spread(together)}; the target alone {spread(alone)}")
    print(f"  by its own account            {spread([1 + cost['share'] for cost in costs])}, in "
          f"{statistics.median(cost['bursts'] for cost in costs):g} bursts", flush=True)
    return statistics.median(plain)


def main() -> None:
    workloads = {"saturated": saturated, "redis": redis}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="of: " + ", ".join(workloads))
    parser.add_argument("--build", type=lambda path: Path(path).resolve(), default=SOURCE / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--duration", default="25s")
    args = parser.parse_args()
    os.sched_setaffinity(0, CORES[:-1] or CORES)
    for name in args.workloads or workloads:
        print(f"{name}: median (range) of {args.rounds} rounds", flush=True)
        with workloads[name](args.build, TWIN_NICE, []) as twin:
            with workloads[name](args.build, TARGET_NICE, []) as target:
                plain = measure_memfloor(target, twin, args)
            if not shutil.which("heaptrack"):
                print("  heaptrack is not installed")
                continue
            with workloads[name](args.build, TARGET_NICE, ["heaptrack"]) as target:
                own, both = relative_cost(target, twin, wait)
        print(f"  heaptrack, one round          {both / plain - 1:+.0%}; the target alone {own / plain - 1:+.0%}")


if __name__ == "__main__":
    main()
