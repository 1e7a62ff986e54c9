#!/usr/bin/env python3
"""Runs programs that keep a known heap on the given runtimes, and prints what the agent reads of each.

With --crowd it runs that many Go programs instead, and prints the agent's CPU time with and without the collector.
Run it in a PID namespace: unshare --pid --fork --mount-proc bench/gauges_matrix.py --java java --go go --node node
"""
import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
PROGRAMS = SOURCE / "tests/programs"
COLLECTORS = ("G1", "Parallel", "Serial", "Z", "Shenandoah")
COUNTERS = ("+UsePerfData", "+PerfDisableSharedMem", "-UsePerfData")
LIVE_KIB, LIMIT_MIB = 20480, 128
FIELDS = ("heap_floor_bytes", "heap_limit_bytes", "heap_resident_bytes")
Command = Sequence[str | Path]


@contextmanager
def running(commands: Sequence[Command]) -> Iterator[list[subprocess.Popen[bytes]]]:
    started = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for command in commands]
    try:
        yield started
    finally:
        for process in started:
            process.terminate()
        for process in started:
            process.wait()


def agent(build: Path, store: str, *options: str) -> Command:
    return [build / "memfloord", "--store", store, "--listen", "off", "--interval", "1s", *options]


def show(args: argparse.Namespace, cases: dict[str, Command]) -> None:
    with tempfile.TemporaryDirectory() as store, running([*cases.values(), agent(args.build, store)]) as started:
        time.sleep(args.seconds)
        dump = subprocess.check_output([args.build / "memfloor", "dump", "process", "--json", "--store", store])
        rows = {row["pid"]: row for row in map(json.loads, dump.splitlines())}
        for name, process in zip(cases, started):
            sizes = (rows.get(process.pid, {}).get(field) for field in FIELDS)
            print(f"{name:40}", *("      -" if size is None else f"{size / 2**20:7.1f}" for size in sizes),
                  "" if process.poll() is None else "did not run", flush=True)


def cpu_seconds(pid: int) -> float:
    """With that of its children that have ended."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def show_cost(args: argparse.Namespace, service: Path) -> None:
    with running([[service, "-cache", "4096", "-garbage", "10"]] * args.crowd):
        time.sleep(5)
        for toggle in ("off", "on"):
            with tempfile.TemporaryDirectory() as store, running(
                    [agent(args.build, store, "--set", f"collectors.jvm={toggle}")]) as (process,):
                time.sleep(10)
                at_start = cpu_seconds(process.pid)
                time.sleep(args.seconds)
                per_sample = (cpu_seconds(process.pid) - at_start) / args.seconds
                print(f"collectors.jvm={toggle}: {at_start:.2f} s to start, {per_sample * 1000:.1f} ms a sample")


def measure(args: argparse.Namespace, scratch: Path) -> None:
    print(f"{LIVE_KIB // 1024} MiB are live, and the limit is {LIMIT_MIB} MiB. In MiB:", *FIELDS)
    if args.java:
        subprocess.run(["javac", "--release", "8", "-d", scratch, PROGRAMS / "Service.java"], check=True)
    for java in args.java:
        print(java)
        show(args, {f"{collector} {counters}": [
            java, "-XX:+UnlockExperimentalVMOptions", "-XX:TieredStopAtLevel=1", f"-XX:+Use{collector}GC",
            f"-XX:{counters}", f"-Xmx{LIMIT_MIB}m", f"-Dcache.size={LIVE_KIB}", "-Dgarbage=1000", "-Dgc.seconds=4",
            "-cp", scratch, "Service"] for collector in COLLECTORS for counters in COUNTERS})
    cases: dict[str, Command] = {}
    for number, go in enumerate(args.go):
        service = scratch / f"service{number}"
        subprocess.run([go, "build", "-ldflags=-s -w", "-o", service, PROGRAMS / "runtimes/service.go"], check=True)
        cases[go] = [service, "-cache", str(LIVE_KIB), "-garbage", "5000"]
        if args.crowd:
            return show_cost(args, service)
    for node in args.node:
        # A worker has a heap and a cap of its own.
        cases[node] = [node, f"--max-old-space-size={LIMIT_MIB}", "-e",
                       "v8.setFlagsFromString('--max-old-space-size=0');"
                       "new worker_threads.Worker('setInterval(() => {}, 100)',"
                       "{eval: true, resourceLimits: {maxOldGenerationSizeMb: 500}})"]
    if cases:
        show(args, cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for runtime in ("java", "go", "node"):
        parser.add_argument(f"--{runtime}", nargs="+", default=[], metavar="PROGRAM")
    parser.add_argument("--crowd", type=int, default=0)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--seconds", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
