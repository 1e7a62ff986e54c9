#!/usr/bin/python3
"""Runs the tests of the objects of Node.js or of Go on each of the given programs, after `make`.

    bench/runtime_versions.py /opt/node22/bin/node /opt/node24/bin/node /opt/go1.27/bin/go
"""
import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]


def passes(program: str, build: Path) -> bool:
    runtime = "go" if Path(program).name == "go" else "node"
    said = subprocess.check_output([program, "version" if runtime == "go" else "--version"], text=True)
    version = re.findall(r"(?:go|v)\d\S+", said)[0]
    command = [sys.executable, "-B", str(SOURCE / "tests/run.py"), "--build", str(build.resolve()),
               "--only", f"{runtime}_objects"]
    result = subprocess.run(command, text=True, capture_output=True,
                            env={**os.environ, f"MEMFLOOR_TEST_{runtime.upper()}": os.path.abspath(program)})
    has_passed = result.returncode == 0 and not re.search(r"cannot be read", result.stdout)
    print(f"{'ok  ' if has_passed else 'FAIL'} {version:10} {program}", flush=True)
    if not has_passed:
        print(result.stdout + result.stderr)
    return has_passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="PROGRAM")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    args = parser.parse_args()
    sys.exit(not all([passes(program, args.build) for program in args.programs]))


if __name__ == "__main__":
    main()
