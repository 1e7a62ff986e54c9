#!/usr/bin/python3
"""The CPU time and peak memory of both snapshots of a heap, for three shapes of heap at each size.

Run it in a PID namespace of its own, with twice the largest size in free memory:
    unshare --pid --fork --mount-proc bench/retention_cost.py
"""
import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))
from tests.programs.retention import cases  # noqa: E402

MIB, GIB = 1 << 20, 1 << 30
SHAPES = {"buffers": "vector of 4 KB strings", "map": "std::map of 328-byte objects", "list": "list of 16-byte nodes"}


def sample(build: Path, pid: int, seconds: int) -> tuple[dict[str, Any], int]:
    """With a budget of 100%. Gives the diagnosis and the sampler's peak resident size."""
    command = [str(word) for word in (build / "memfloor-sampler", "passive", pid, 0, 1000 * seconds, 1000000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as sampler:
        assert sampler.stdout
        answer = json.loads(sampler.stdout.readlines()[-1])
        return answer["diagnosis"], 1024 * os.wait4(sampler.pid, 0)[2].ru_maxrss


def measure(build: Path, shape: str, megabytes: int) -> str:
    with cases.ballast(build / "tests/victims", shape, megabytes * 10**6) as victim:
        diagnosis, peak = sample(build, victim.pid, max(5, megabytes // 50))
    if not (heap := diagnosis["heap"]):
        return "declined: " + "; ".join(entry["reason"] for entry in diagnosis["missing"])
    share = heap["reachable_bytes"] / GIB
    return (f"{heap['reachable_blocks']:10,} blocks  {heap['cpu_seconds']:5.2f} s  "
            f"{heap['cpu_seconds'] / share:5.1f} s/GiB  {peak / MIB:4.0f} MiB  {peak / MIB / share:5.0f} MiB/GiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("megabytes", nargs="*", type=int, default=[100, 1000])
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    args = parser.parse_args()
    for shape, title in SHAPES.items():
        for megabytes in args.megabytes:
            print(f"{title:29} {megabytes:5} MB  {measure(args.build.resolve(), shape, megabytes)}", flush=True)


if __name__ == "__main__":
    main()
