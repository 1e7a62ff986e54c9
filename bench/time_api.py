#!/usr/bin/env python3
"""Measures what the web page costs the agent, on a made-up day of 1,000 processes at 10 s.

It prints each answer's time and size, the agent's memory, and how late samples come while clients ask without pause.
The agent samples the processes that it can see, so run this in a PID namespace of its own.
"""
import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
INTERVAL_MS = 100
CLIENTS = 8
QUESTIONS = [
    "recording",
    "series?points=600",
    "series?kind=process&pid=1&points=600&end=10m",
    "series?kind=service&name=program-01.service&points=600",
    "series?kind=cgroup&name=/system.slice/program-01.service&points=600",
    "subjects?order=growth&limit=15&end=10m",
    "subjects?order=growth&limit=15&begin=1h",
    "memory",
]


def ask(url: str, question: str) -> bytes:
    with DIRECT.open(f"{url}api/v1/{question}") as reply:
        return bytes(reply.read())


def print_memory(pid: int, when: str) -> None:
    time.sleep(1)
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    print(f"{when}: {kib['RssAnon']} KiB anonymous, {kib['VmRSS']} KiB resident, at most {kib['VmHWM']} KiB so far")


def print_answers(url: str, runs: int) -> None:
    for question in QUESTIONS:
        seconds = []
        for _ in range(runs):
            began = time.monotonic()
            size = len(ask(url, question))
            seconds.append(time.monotonic() - began)
        print(f"{1000 * statistics.median(seconds):6.0f} ms {size / 1024:6.1f} KiB  {question}")


def print_lateness(memfloor: Path, store: Path, url: str, clients: int, seconds: int) -> None:
    begin, end = time.time(), time.time() + seconds

    def keep_asking(turn: int) -> None:
        while time.time() < end:
            ask(url, QUESTIONS[turn % len(QUESTIONS)])
            turn += 1

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(keep_asking, range(clients)))
    time.sleep(max(0, end - time.time()))
    rows = subprocess.check_output([str(memfloor), "dump", "host", "--json", "-b", f"{begin:.3f}", "--store", store])
    times = [json.loads(row)["time"] for row in rows.splitlines()]
    late = [1000 * (after - before) - INTERVAL_MS for before, after in zip(times, times[1:])]
    print(f"{clients} clients: of {len(times)} samples, the latest came {max(late):.0f} ms late")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=10, help="how long the clients ask")
    args = parser.parse_args()
    subprocess.run(["make", "-s", "-C", args.build, "memfloor", "memfloord", "bench/make_day"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        store, report = Path(scratch) / "store", Path(scratch) / "report"
        subprocess.run([args.build / "bench/make_day", store, "20"], check=True)
        for command in "report", "snapshot":
            began = time.monotonic()
            subprocess.check_output([args.build / "memfloor", command, "--store", store, "-o", report])
            print(f"{command} of the day: {time.monotonic() - began:.1f} s, {report.stat().st_size / 2**20:.1f} MiB")
        with subprocess.Popen([args.build / "memfloord", "--config", "/dev/null", "--store", store,
                               "--listen", "127.0.0.1:0", "--interval", f"{INTERVAL_MS}ms"],
                              stderr=subprocess.PIPE, text=True) as agent:
            try:
                url = next(line.split()[-1] for line in agent.stderr or () if "serving" in line)
                print_lateness(args.build / "memfloor", store, url, 0, args.seconds)
                print_memory(agent.pid, "Before")
                print_answers(url, args.runs)
                print_lateness(args.build / "memfloor", store, url, CLIENTS, args.seconds)
                print_memory(agent.pid, "After")
            finally:
                agent.terminate()


if __name__ == "__main__":
    main()
