#!/usr/bin/python3
"""Measures what the agent costs. It needs root, and makes PID and network namespaces of its own."""
import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path.append(str(SOURCE))
import compare  # noqa: E402
import endure  # noqa: E402
import server  # noqa: E402
import suspects  # noqa: E402
from programs import Bench  # noqa: E402

PARTS = {part.__name__: part for part in (
    compare.crowds, compare.large_crowd, compare.without_bpf, compare.awkward, suspects.suspects,
    server.redis, suspects.redis_with_suspects, endure.soak, endure.disk)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
                                     epilog="\n".join(f"{name:20} {part.__doc__}" for name, part in PARTS.items()))
    parser.add_argument("parts", nargs="*", metavar="PART", help="of those below; without any, all")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--seconds", type=int, default=60, help="for each comparison")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    if not args.isolated:
        subprocess.run(["make", "-s", "-C", args.build, "all", "bench/cost/load"], check=True)
        # The shell is PID 1, and reaps the orphans.
        os.execvp("unshare", ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "--net", "sh", "-c",
                              'ip link set lo up && "$@"; exit $?', "sh",
                              sys.executable, "-B", *sys.argv, "--isolated"])
    # Not in /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        for name in args.parts or PARTS:
            PARTS[name](Bench(args.build.resolve(), Path(scratch), args.seconds))


if __name__ == "__main__":
    main()
