#!/usr/bin/env python3
"""Starts three small shops, of which two leak, lets an agent watch only them, and prints what it finds."""
from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 200
PR_SET_PTRACER = 0x59616D61

Record = dict[str, Any]


def let_the_agent_read() -> None:
    """Yama, as on Ubuntu, lets only root read another process, unless that one names a tree that may."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()), 0, 0, 0)


@contextlib.contextmanager
def running(*command: str | Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def ask(*command: str | Path) -> list[Record]:
    answer = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    return [json.loads(line) for line in answer.stdout.splitlines()]


def news(shop: str, incident: Record, wants_stack: bool) -> tuple[list[str], bool]:
    """What there is to say about an incident so far, and whether the agent is done with it."""
    diagnosis = incident["diagnosis"] or {}
    findings = diagnosis.get("findings") or [{}]
    is_leak = incident["state"] == "leaking"
    lines = [f"The memory of the {shop} shop is rising."]
    if is_leak:
        lines.append(f"The {shop} shop is leaking.")
    if findings[0].get("cause"):
        lines.append(f"The agent has read the heap of the {shop} shop, and knows what grows.")
    is_named = diagnosis.get("mode") == "probes" if wants_stack else findings[0].get("cause")
    return lines, is_leak and bool(is_named or incident["diagnosis_error"])


def follow(leaks: list[str | Path], agent: subprocess.Popen[bytes], log: Path,
           shops: dict[int, tuple[str, bool]]) -> bool:
    """Tells what the agent finds, until it is done with every leaking shop. False if it never is."""
    began = time.monotonic()
    told: set[str] = set()
    done: set[int] = set()
    while done != set(shops):
        if agent.poll() is not None or time.monotonic() - began > PATIENCE_SECONDS:
            return False
        time.sleep(1)
        lines = [f"Recording. The web page is at {url}" for url in re.findall(r"serving (\S+)", log.read_text())]
        for incident in ask(*leaks):
            if incident["pid"] in shops:
                shop, wants_stack = shops[incident["pid"]]
                more, is_done = news(shop, incident, wants_stack)
                lines += more
                if is_done:
                    done.add(incident["pid"])
        for line in lines:
            if line not in told:
                told.add(line)
                print(f"{time.monotonic() - began:3.0f}s  {line}", flush=True)
    return True


def demonstrate(build: Path, work: Path, stack: contextlib.ExitStack) -> int:
    def start_shop(*command: str | Path) -> int:
        return stack.enter_context(running(*command, cwd=Path(__file__).parent, preexec_fn=let_the_agent_read)).pid

    has_probes = any(check["check"] == "probes" and check["state"] == "ok"
                     for check in ask(build / "memfloor", "doctor"))
    print("Three shops are taking orders: one in Python and two in C. Two leak, and the agent is not told which.")
    print("It judges 15 seconds of history here; the default is 20 minutes.")
    if has_probes:
        print("It only reads the Python shop. It may put probes on the C shops, to get a call stack.", flush=True)
    else:
        print("It only reads. Probes, which need root and BPF, would add the C leak's call stack.", flush=True)

    shops = {start_shop(sys.executable, "shop.py"): ("Python", False),
             start_shop(build / "demo/leaky-shop"): ("C", has_probes)}
    start_shop(build / "demo/healthy-shop")
    settings = [f"process.only_under={os.getpid()}", "detector.min_duration=15s", "escalation.duration=15s",
                "escalation.budget=20%"]
    if has_probes:
        settings.append("services=[{match: {name: '*-shop'}, escalation: probes}]")
    log = work / "log"
    agent = stack.enter_context(running(
        build / "memfloord", "--config", "/dev/null", "--store", work / "store", "--listen", "127.0.0.1:0",
        "--interval", "250ms", *(f"--set={setting}" for setting in settings),
        stderr=stack.enter_context(log.open("w"))))

    leaks: list[str | Path] = [build / "memfloor", "leaks", "--store", work / "store"]
    is_done = follow(leaks, agent, log, shops)
    print("\n$ memfloor leaks", flush=True)
    subprocess.run(leaks, check=False)
    if not is_done:
        print(f"The demo did not reach a diagnosis. The agent's log:\n{log.read_text()}", file=sys.stderr)
    return 0 if is_done else 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the directory in which memfloor was built")
    build = parser.parse_args().build.resolve()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as work, contextlib.ExitStack() as stack:
        status = demonstrate(build, Path(work), stack)
    return status


if __name__ == "__main__":
    sys.exit(main())
