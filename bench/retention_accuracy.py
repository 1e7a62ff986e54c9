#!/usr/bin/python3
"""How often `memfloor sample --passive` names the true holder, and counts lost blocks as Valgrind does.

Run it in a PID namespace of its own:
    unshare --pid --fork --mount-proc bench/retention_accuracy.py --runs 3
"""
import argparse
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))
from tests.programs.retention import cases  # noqa: E402

GROUPS = {"true holder and path": cases.KEEPING, "nothing lost when healthy": cases.STEADY,
          "within 5% of Valgrind": cases.LOSING}


def run_once(case: cases.Keeper, args: argparse.Namespace) -> tuple[bool, str]:
    directory = args.build / "tests/victims"
    with cases.started(case, directory, args.rate) as victim:
        diagnosis = json.loads(subprocess.check_output([args.build / "memfloor", "sample", str(victim.pid), "--json",
                                                        "--passive", "-d", args.duration, "--budget", args.budget]))
    if not diagnosis["heap"]:
        return False, str(diagnosis["missing"])
    lost, unsure = diagnosis["heap"]["lost_blocks"], diagnosis["heap"]["unsure_blocks"]
    if case in cases.LOSING:
        expected = cases.lost_by_valgrind(case, directory)
        return abs(lost - expected) <= 0.05 * expected, f"{lost} of {expected} ({lost / expected - 1:+.1%})"
    holder = next((str(finding["retained_by"]) for finding in diagnosis["findings"]), "")
    right = lost == 0 and (not case.holder or bool(re.fullmatch(case.holder, holder)))
    return right, f"{lost} lost, {unsure} unsure; {holder}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="run only the cases whose name holds one")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=8, help="samples at a time")
    parser.add_argument("--rate", type=int, default=20000, help="requests a second, of 11 allocations each")
    parser.add_argument("--duration", default="30s")
    parser.add_argument("--budget", default="5%")
    args = parser.parse_args()
    args.build = args.build.resolve()
    with ThreadPoolExecutor(args.jobs) as pool:
        pending = {title: [(case, pool.submit(run_once, case, args)) for case in group for _ in range(args.runs)
                           if any(word in str(case) for word in args.words or [""])]
                   for title, group in GROUPS.items()}
        for title, runs in pending.items():
            for case, future in runs:
                right, remark = future.result()
                print(f"{'right' if right else 'WRONG'} {case!s:32} {remark}", flush=True)
            print(f"{title}: {sum(future.result()[0] for _, future in runs)} of {len(runs)}")


if __name__ == "__main__":
    main()
