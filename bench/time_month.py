#!/usr/bin/env python3
"""Measures the CPU time of charts and rankings over a made-up month, and what the month takes on the disk.

Making the month takes one to three minutes of CPU time; --store keeps it for another run.
The agent samples the processes that it can see, so run this in a PID namespace of its own.
"""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from time_api import SOURCE, ask

QUESTIONS = [
    "recording",
    "series?points=600",
    "series?points=600&kind=process&pid=1",
    "series?points=600&kind=service&name=program-01.service",
    "series?points=600&kind=cgroup&name=/system.slice/program-01.service",
    "subjects?limit=15&order=growth",
    "subjects?limit=15&order=cpu&kind=service",
    "subjects?limit=15&order=growth&kind=cgroup",
    "subjects?limit=15&service=program-01.service",
    "subjects?limit=15&match=program-42",
    "memory",
]


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)


def print_answers(url: str, pid: int, end: float, runs: int) -> None:
    recording = json.loads(ask(url, "recording"))
    print(f"{(recording['end'] - recording['begin']) / 86400:.1f} days")
    # As on a real host, the range begins within a file. It ends before this agent's own samples.
    month = f"begin={recording['begin'] + 6 * 3600:.0f}&end={end - 1:.0f}"
    for question in QUESTIONS:
        seconds = []
        for _ in range(runs):
            before = cpu_seconds(pid)
            ask(url, question if question == "recording" else f"{question}{'&' if '?' in question else '?'}{month}")
            seconds.append(cpu_seconds(pid) - before)
        print(f"{1000 * statistics.median(seconds):6.0f} ms  {question}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--processes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--store", type=Path, help="made unless it is there")
    args = parser.parse_args()
    subprocess.run(["make", "-s", "-C", args.build, "memfloord", "bench/make_day"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        store = args.store or Path(scratch) / "store"
        if not store.exists():
            subprocess.run([args.build / "bench/make_day", store, "10", "30", str(args.processes)], check=True)
        for kind in "thinned", "segment":
            sizes = [os.path.getsize(path) for path in store.glob(f"{kind}-*.db")]
            print(f"{len(sizes)} {kind} files: {sum(sizes) / 2**20:.0f} MiB")
        # The agent gets links to the files, so that it leaves the month as it is.
        with tempfile.TemporaryDirectory(dir=store.parent) as links:
            for path in store.glob("*-*.db"):
                (Path(links) / path.name).hardlink_to(path)
            command = [str(args.build / "memfloord"), "--config", "/dev/null", "--store", links,
                       "--listen", "127.0.0.1:0", "--interval", "1h",
                       "--set", "store.max_age=365d", "--set", "store.max_size=100GiB"]
            started = time.time()
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
                try:
                    url = next(line.split()[-1] for line in agent.stderr or () if "serving" in line)
                    print_answers(url, agent.pid, started, args.runs)
                finally:
                    agent.terminate()


if __name__ == "__main__":
    main()
