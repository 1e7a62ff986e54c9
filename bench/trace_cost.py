#!/usr/bin/python3
"""What a trace of a heap costs, beside the runtime's own tools on the same program.

Run it in a PID namespace of its own:
    unshare --pid --fork --mount-proc bench/trace_cost.py
"""
import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(SOURCE))
from tests.programs.go import cases  # noqa: E402
from tests.programs.investigation import Investigation  # noqa: E402

GIB, MIB = 1 << 30, 1 << 20
PROGRAMS = SOURCE / "bench/traced"
GO_BUILDS = SOURCE / "build/bench"
TOOLS = {"cpython": "tracemalloc", "node": "V8 heap snapshot", "go": "`debug.WriteHeapDump`"}
OBJECT_BYTES = {"cpython": 330, "node": 110, "jvm": 150, "go": 75}


class Program:
    """It answers each line with the longest gap between its ticks since the last."""

    def __init__(self, runtime: str, size: float, traces_itself: bool = False) -> None:
        compiled = cases.build("plain", GO_BUILDS, PROGRAMS / "catalogue.go") if runtime == "go" else None
        command = {"go": [str(compiled)],
                   "cpython": [sys.executable, *["-X", "tracemalloc"] * traces_itself, str(PROGRAMS / "catalogue.py")],
                   "node": ["node", "--max-old-space-size=8192", str(PROGRAMS / "catalogue.js")],
                   "jvm": ["java", "-XX:+UseG1GC", "-Xmx4g", "-Xmn32m", str(PROGRAMS / "Catalogue.java")]}[runtime]
        self.process = subprocess.Popen([*command, str(int(size / OBJECT_BYTES[runtime]))], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True, bufsize=1)
        self.ask("ready")

    def ask(self, line: str) -> float:
        assert self.process.stdin and self.process.stdout
        print(line, file=self.process.stdin)
        return float(json.loads(self.process.stdout.readline()))

    def status_bytes(self, key: str) -> int:
        return 1024 * int(re.findall(rf"{key}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0])

    def cpu_seconds(self) -> float:
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")")[-1].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def row(runtime: str, size: int, tool: str, cpu_seconds: float, memory_bytes: float, pause_seconds: float) -> None:
    print(f"| {runtime} | {size / MIB:,.0f} MiB | {tool} | {cpu_seconds:.2f} | {cpu_seconds / size * GIB:.2f} | "
          f"{memory_bytes / MIB:,.0f} | {pause_seconds * 1000:,.0f} |", flush=True)


def measure_jmap(program: Program, size: int) -> None:
    """The CPU time is the JVM's own, without that of jmap."""
    with tempfile.TemporaryDirectory() as scratch:
        for tool, option in (("`jmap -histo:live`", "-histo:live"), ("Heap dump", f"-dump:live,file={scratch}/dump")):
            Path(f"/proc/{program.process.pid}/clear_refs").write_text("5")  # the peak starts again
            seconds, before = program.cpu_seconds(), program.status_bytes("VmRSS")
            subprocess.run(["jmap", option, str(program.process.pid)], check=True, stdout=subprocess.DEVNULL)
            row("jvm", size, tool, program.cpu_seconds() - seconds, program.status_bytes("VmHWM") - before,
                program.ask("pause"))


def measure(args: argparse.Namespace, runtime: str, wanted: float) -> None:
    program = Program(runtime, wanted)
    time.sleep(args.settle)
    size, plain_seconds = program.status_bytes("VmRSS"), program.cpu_seconds()
    program.ask("pause")
    time.sleep(2)
    row(runtime, size, "None", 0, 0, program.ask("pause"))
    investigation = Investigation(args.build / "memfloor-sampler", program.process.pid, 1)
    for _ in range(3):
        declined = [entry for entry in investigation.look(1)["missing"] if entry["route"] == "objects of the runtime"]
        assert not declined, declined
    row(runtime, size, "A look", investigation.cpu_seconds / 3, investigation.peak_bytes, program.ask("pause"))
    if runtime == "jvm":
        measure_jmap(program, size)
    elif wanted <= args.largest_compared:
        if runtime == "cpython":
            program.close()
            program = Program(runtime, wanted, traces_itself=True)
        program.ask("pause")
        pause = program.ask("snapshot")
        row(runtime, size, TOOLS[runtime],
            program.cpu_seconds() - plain_seconds, program.status_bytes("VmHWM") - size, pause)
    program.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default=SOURCE / "build")
    parser.add_argument("--runtimes", nargs="+", default=list(OBJECT_BYTES), choices=OBJECT_BYTES)
    parser.add_argument("--sizes", nargs="+", type=float, default=[2e8, 1e9])
    parser.add_argument("--largest-compared", type=float, default=2e8, help="the other tools need several times that")
    parser.add_argument("--settle", type=float, default=3, help="seconds after the start")
    args = parser.parse_args()
    print("| Runtime | Size | Tool | CPU seconds | For each GiB | Memory, MiB | Worst pause, ms |")
    for runtime in args.runtimes:
        for size in args.sizes:
            measure(args, runtime, size)


if __name__ == "__main__":
    main()
