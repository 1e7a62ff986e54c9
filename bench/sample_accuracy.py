#!/usr/bin/python3
"""How often `memfloor sample` names the true site first, and stays silent on healthy programs.

Run it as root, in a PID namespace of its own:
    unshare --pid --fork --mount-proc bench/sample_accuracy.py --runs 3
"""
import argparse
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))
from tests.programs.processes import Unavailable  # noqa: E402
from tests.programs.sampling import suite  # noqa: E402


@dataclass
class Run:
    right: bool
    survived: bool
    cost: float
    bursts: int
    summary: str


def run_once(case: suite.Case, args: argparse.Namespace) -> Run:
    with suite.started(case, args.build / "tests/victims", args.rate) as victim:
        time.sleep(1)
        output = subprocess.check_output([args.build / "memfloor", "sample", str(victim.pid), "--json",
                                          "--duration", args.duration, "--budget", args.budget], **suite.FAIR_SHARE)
        survived = victim.poll() is None
    diagnosis = json.loads(output)
    right = suite.is_right(case, diagnosis)
    if not right:
        print(case.name, output.decode(), end="", file=sys.stderr)
    return Run(right, survived, diagnosis["cost"]["share"], diagnosis["cost"]["bursts"], diagnosis["summary"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="of: " + ", ".join(suite.CASES))
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4, help="samples at a time")
    parser.add_argument("--rate", type=int, default=20000, help="requests a second, of 11 allocations; 0 is flat out")
    parser.add_argument("--duration", default="25s")
    parser.add_argument("--budget", default="5%")
    args = parser.parse_args()
    args.build = args.build.resolve()
    cases = [suite.CASES[name] for name in args.cases or suite.CASES]
    results: dict[suite.Case, list[Run]] = {}
    with ThreadPoolExecutor(args.jobs) as pool:
        pending = {case: [pool.submit(run_once, case, args) for _ in range(args.runs)] for case in cases}
        for case, futures in pending.items():
            try:
                runs = results[case] = [future.result() for future in futures]
            except Unavailable as reason:
                print(f"{case.name:20} skipped: {reason}")
                continue
            print(f"{case.name:20} {sum(run.right for run in runs)}/{len(runs)}  cost "
                  f"{max(run.cost for run in runs):5.1%}  {runs[0].bursts:2} bursts  {runs[0].summary}", flush=True)
    for title, group in (("true site first", suite.LEAKING), ("no finding when healthy", suite.HEALTHY)):
        runs = [run for case in group for run in results.get(case, [])]
        print(f"{title}: {sum(run.right for run in runs)} of {len(runs)}")
    crashes = sum(not run.survived for runs in results.values() for run in runs)
    print(f"targets that died: {crashes}")
    return 1 if crashes else 0


if __name__ == "__main__":
    sys.exit(main())
