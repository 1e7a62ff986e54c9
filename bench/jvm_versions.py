#!/usr/bin/python3
"""Runs the tests of a JVM's objects on each of the given programs, under each collector, after `make`.

    bench/jvm_versions.py /opt/jdk11/bin/java /opt/jdk25/bin/java
"""
import argparse
import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
COLLECTORS = ["G1", "Parallel", "Serial"]
ENCODINGS = ["", "-XX:-UseCompressedOops", "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers",
             "-XX:+UseCompactObjectHeaders", "-XX:ObjectAlignmentInBytes=16 -XX:HeapBaseMinAddress=70g"]


def passes(program: str, options: str, build: Path) -> bool:
    if subprocess.run([program, *options.split(), "-version"], capture_output=True).returncode:
        return True
    environment = {**os.environ, "MEMFLOOR_TEST_JAVA": os.path.abspath(program), "MEMFLOOR_TEST_JAVA_OPTIONS": options}
    result = subprocess.run(["make", "-s", "-C", str(build), "check-local", "ONLY=jvm_objects"], text=True,
                            capture_output=True, env=environment)
    version = subprocess.check_output([program, "--version"], text=True).split()[1]
    print(f"{'FAIL' if result.returncode else 'ok  '} {version:16} {options}", flush=True)
    if result.returncode:
        print(result.stdout + result.stderr)
    return not result.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="+", metavar="JAVA")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--all", action="store_true", help="every encoding under every collector, and not under one")
    args = parser.parse_args()
    results = [passes(program, f"-XX:+Use{collector}GC {encoding}".strip(), args.build)
               for turn, program in enumerate(args.programs)
               for i, encoding in enumerate(ENCODINGS) for k, collector in enumerate(COLLECTORS)
               if args.all or (i + turn) % len(COLLECTORS) == k]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
