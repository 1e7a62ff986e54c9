#!/usr/bin/env python3
"""Score verdicts on tar files or folders of traces with a labels.csv, and print one JSON object.

A leak must be flagged, but not before its onset. A healthy trace must never be, and a transient one not at
its end. When time is stretched, a warm-up takes hours and is rightly flagged, so only the last state counts.

By default `memfloor analyze` judges each trace alone. With --services, the agent's tracker judges a whole set as the
processes of one host, with baselines and siblings.
"""
import argparse
import bisect
import csv
import json
import lzma
import statistics
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

STEP_SECONDS = 5


@dataclass
class Trace:
    label: dict[str, str]
    header: list[str]
    rows: list[list[str]]


@dataclass
class Verdict:
    first_flag: float | None
    at_end: bool
    incidents: int = 0


def read(traces: Path, name: str) -> list[str]:
    """The lines of one file of the set."""
    if traces.is_dir():
        content = (traces / name).read_bytes()
    else:
        with tarfile.open(traces) as archive:
            member = archive.extractfile(name)
            content = member.read() if member else b""
    return (lzma.decompress(content) if name.endswith(".xz") else content).decode().splitlines()


def load(traces: Path, stretch: int, every: int) -> list[Trace]:
    found = []
    for label in csv.DictReader(read(traces, "labels.csv")):
        header, *rows = csv.reader(read(traces, label["file"]))
        found.append(Trace(label, header, [[str(int(row[0]) * stretch), *row[1:]] for row in rows[::every]]))
    return found


def analyze(program: str, trace: Trace) -> Verdict:
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as file:
        csv.writer(file).writerows([trace.header, *trace.rows])
        file.flush()
        result = json.loads(subprocess.check_output([program, "analyze", "--json", file.name]))
    flags = [step["time"] for step in result["transitions"] if step["state"] == "leaking"]
    return Verdict(flags[0] if flags else None, result["state"] == "leaking")


def replay(program: str, traces: list[Trace], services: str, stagger: int) -> list[Verdict]:
    lines = []
    started: dict[str, int] = {}
    for trace in traces:
        name = trace.label["runtime"] if services == "runtime" else "app"
        times = [int(row[0]) for row in trace.rows]
        seconds = range(0, times[-1] + 1, STEP_SECONDS)
        sizes = [trace.rows[max(0, bisect.bisect(times, second) - 1)][1] for second in seconds]
        started[name] = started.get(name, -1) + 1
        lines.append(f"{name} {started[name] * stagger * 60} {len(sizes)} {' '.join(sizes)}\n")
    output = subprocess.check_output([program], input="".join(lines), text=True)
    answers = [map(int, line.split()) for line in output.splitlines()]
    return [Verdict(first if first >= 0 else None, bool(at_end), incidents) for first, at_end, incidents in answers]


def score(traces: list[Trace], verdicts: list[Verdict], stretch: int) -> dict[str, object]:
    minutes: list[float] = []
    missed, false, held = [], [], 0
    for label, verdict in zip((trace.label for trace in traces), verdicts, strict=True):
        onset = float(label["onset_s"] or 0) * stretch
        name = f"{label['file']} {label['runtime']} {label['pattern']}"
        if verdict.first_flag is None or (not verdict.at_end and (stretch > 1 or label["label"] == "transient")):
            missed += [name] if label["label"] == "leak" else []
        elif label["label"] != "leak" or (stretch == 1 and verdict.first_flag < onset):
            false.append(name)
        else:
            minutes.append((verdict.first_flag - onset) / 60)
            held += verdict.at_end
    found = len(minutes)
    return {"found": found, "held": held, "f1": round(2 * found / max(1, 2 * found + len(missed) + len(false)), 3),
            "recall": round(found / max(1, found + len(missed)), 3),
            "median_minutes": round(statistics.median(minutes), 1) if minutes else None,
            "in_several_incidents": sum(verdict.incidents > 1 for verdict in verdicts),
            "missed": missed, "false": false}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the memfloor to run, or with --services, bench/replay_services")
    parser.add_argument("traces", type=Path, nargs="+")
    parser.add_argument("--stretch", type=int, default=1, metavar="N", help="make the traces N times as long")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="use every Nth sample")
    parser.add_argument("--services", choices=("runtime", "one"), help="a program for each runtime, or one for all")
    parser.add_argument("--stagger", type=int, default=0, metavar="MINUTES", help="between a program's starts")
    args = parser.parse_args()
    traces, verdicts = [], []
    for path in args.traces:
        one_set = load(path, args.stretch, args.every)
        traces += one_set
        verdicts += (replay(args.program, one_set, args.services, args.stagger) if args.services
                     else [analyze(args.program, trace) for trace in one_set])
    print(json.dumps(score(traces, verdicts, args.stretch)))


if __name__ == "__main__":
    main()
