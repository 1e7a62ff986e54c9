#!/usr/bin/env python3
"""Times the real screen, on a terminal of 200 by 50, in a made-up day of 1,000 processes at 10 s.

Each time runs from the key until the whole screen has been painted, sparklines included.
It fails if a median misses its target.
"""
import argparse
import fcntl
import os
import pty
import random
import resource
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
REPAINT = "\f"
# A word of the footer, and those that show once the sparklines are complete.
FOOTER, TRENDS = b"quit", b"growth over"
Cost = tuple[float, float]  # wall and CPU seconds


class Screen:
    def __init__(self, command: list[str]) -> None:
        self.terminal, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        began = time.monotonic()
        self.process = subprocess.Popen(command, stdin=inner, stdout=inner, env={"TERM": "xterm", "LANG": "C.UTF-8"})
        os.close(inner)
        self.read_until(TRENDS)
        self.opening = time.monotonic() - began, self.cpu_seconds()

    def cpu_seconds(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0]) / 1e9

    def read_until(self, *texts: bytes) -> None:
        output = b""
        for text in texts:
            while text not in output:
                if not select.select([self.terminal], [], [], 30)[0]:
                    sys.exit(f"the screen never showed {text!r}")
                output += os.read(self.terminal, 1 << 16)
            output = output.split(text, 1)[1]

    def press(self, keys: str, ending: bytes) -> Cost:
        """The screen sends only what changed, so a repaint follows the keys to show that they are done."""
        began, cpu = time.monotonic(), self.cpu_seconds()
        os.write(self.terminal, (keys + REPAINT).encode())
        self.read_until(b"\x1b[2J", ending)
        return time.monotonic() - began, self.cpu_seconds() - cpu


@contextmanager
def opened(command: list[str]) -> Iterator[Screen]:
    screen = Screen(command)
    try:
        yield screen
    finally:
        screen.process.terminate()
        screen.process.wait()
        os.close(screen.terminal)


def run(command: list[str]) -> Cost:
    began, cpu = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    cost = time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    if output.count(b"\n") < 8640:
        sys.exit(f"{command} gave less than a day")
    return cost


def measure(memfloor: Path, store: Path, runs: int) -> bool:
    def command(*words: str) -> list[str]:
        return [str(memfloor), *words, "--store", str(store)]

    def moment() -> str:
        return f"{random.randrange(3600, 82800)}s ago"

    def opening(*words: str) -> Cost:
        with opened(command(*words)) as screen:
            return screen.opening

    def pressing(before: str, keys: str, ending: bytes) -> Cost:
        with opened(command("replay", "-b", moment())) as screen:
            screen.press(before, b"Go to" if before.startswith("b") else FOOTER)
            return screen.press(keys, ending)

    actions: list[tuple[str, float, Callable[[], Cost]]] = [
        ("open `top`", 0.1, lambda: opening("top")),
        ("open `replay -b TIME`", 0.1, lambda: opening("replay", "-b", moment())),
        ("seek, without the sparklines", 0.1, lambda: pressing("b" + moment(), "\n", FOOTER)),
        ("seek", 0.1, lambda: pressing("b" + moment(), "\n", TRENDS)),
        ("step on", 0.1, lambda: pressing("", "t", TRENDS)),
        ("step back", 0.1, lambda: pressing("", "T", TRENDS)),
        ("one process's day, Enter", 0.3, lambda: pressing("s", "\n", FOOTER)),
        ("one process's day, `dump`", 0.3, lambda: run(command("dump", "process", "--pid", "1"))),
        ("one process's day, `dump --json`", 0.3, lambda: run(command("dump", "process", "--pid", "1", "--json"))),
    ]
    print(f"{'ms':34}{'median':>7}{'worst':>7}{'CPU':>7}{'target':>7}")
    holds = True
    for name, target, action in actions:
        wall, cpu = zip(*(action() for _ in range(runs)))
        figures = statistics.median(wall), max(wall), statistics.median(cpu), target
        print(f"{name:34}" + "".join(f"{1000 * figure:7.0f}" for figure in figures), flush=True)
        holds &= figures[0] < target
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--busy", default="20", help="the percentage of processes that change in every sample")
    parser.add_argument("--runs", type=int, default=15)
    parser.add_argument("--store", type=Path, help="keep the day here, and use it again for up to an hour")
    args = parser.parse_args()
    random.seed(1)
    subprocess.run(["make", "-s", "-C", args.build, "memfloor", "bench/make_day"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        store: Path = args.store or Path(scratch) / "store"
        if not store.exists():
            subprocess.run([args.build / "bench/make_day", store, args.busy], check=True)
        print(f"The day takes {sum(os.path.getsize(path) for path in store.iterdir()) >> 20} MiB.")
        sys.exit(0 if measure(args.build / "memfloor", store, args.runs) else "A median missed its target.")


if __name__ == "__main__":
    main()
