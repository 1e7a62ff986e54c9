#!/usr/bin/env python3
"""Runs leaking JVMs and their healthy twins under one agent, and prints when each was first called leaking.

Run it in a PID namespace: unshare --pid --fork --mount-proc bench/jvm_matrix.py G1 Z
"""
import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
HEAP = "-Xms256m -Xmx256m -XX:+AlwaysPreTouch"
LEAK = "-Dleak=1000"
LOADS = {
    "garbage": "",
    "quiet": "-Dgarbage=2000",
    "large": "-Dblock=1000",
    "cache": "-Dgarbage=40000 -Dcache=300 -Dcache.size=10000",
    "sessions": "-Dsessions=2000 -Dsession.seconds=10",
    "gc": "-Dsessions=2000 -Dsession.seconds=10 -Dgc.seconds=5",
}


def start_jvm(args: argparse.Namespace, scratch: Path, name: str, options: str) -> subprocess.Popen[bytes]:
    # Under a name of its own, so that no JVM learns a baseline from another.
    jar = scratch / f"{name}.jar"
    jar.symlink_to("service.jar")
    return subprocess.Popen([args.java, "-XX:TieredStopAtLevel=1", *options.split(), "-jar", jar])


def measure(args: argparse.Namespace, scratch: Path) -> None:
    subprocess.run(["javac", "--release", "8", "-d", scratch / "classes", SOURCE / "tests/programs/Service.java"],
                   check=True)
    subprocess.run(["jar", "-cfe", scratch / "service.jar", "Service", "-C", scratch / "classes", "."], check=True)
    store = ["--store", str(scratch / "store")]
    agent = subprocess.Popen([args.build / "memfloord", *store, "--listen", "off", "--interval", args.interval,
                              "--set", f"detector.min_duration={args.min_duration}", "--set", "escalation.auto=off"],
                             stderr=subprocess.DEVNULL)
    began = time.time()
    jvms = {(gc, load, twin): start_jvm(args, scratch, f"{gc}-{load}-{twin}", f"-XX:+Use{gc}GC {HEAP} {LOADS[load]} "
                                        f"-Dseconds={args.seconds + 60} {LEAK if twin == 'leak' else ''}")
            for gc in args.collectors for load in LOADS for twin in ("leak", "healthy")}
    time.sleep(args.seconds)
    listed = subprocess.check_output([args.build / "memfloor", "leaks", "--all", "--json", *store], text=True)
    for process in (agent, *jvms.values()):
        process.terminate()
        process.wait()
    leaks = sorted((leak for leak in map(json.loads, listed.splitlines()) if leak["confirmed"]),
                   key=lambda leak: float(leak["confirmed"]))
    for name, jvm in jvms.items():
        found = [f"{leak['confirmed'] - began:.0f} s {leak['signal']} {leak['severity']} {leak['outcome'] or 'open'}"
                 for leak in leaks if leak["pid"] == jvm.pid]
        print(*(f"{word:11}" for word in name), ", ".join(found) or "-")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collectors", nargs="+", choices=["Serial", "Parallel", "G1", "Z", "Shenandoah"])
    parser.add_argument("--java", default="java")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--interval", default="250ms")
    parser.add_argument("--min-duration", default="15s")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
