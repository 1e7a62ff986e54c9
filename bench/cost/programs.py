"""Starts the loads and the recorders. Each ends with its `with` block."""
import contextlib
import itertools
import json
import os
import signal
import subprocess
import threading
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.programs.processes import Process, running

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
# The benchmark has a network namespace of its own, so every port is free.
PORTS = itertools.count(9000)
# A recorder is asked to end, so that its recording is whole.
RECORDING: dict[str, Any] = {"ending": signal.SIGTERM, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@dataclass
class Bench:
    build: Path
    scratch: Path
    seconds: int

    def folder(self) -> Path:
        path = self.scratch / str(next(PORTS))
        path.mkdir(mode=0o700)
        return path


@contextlib.contextmanager
def load(bench: Bench, *words: object, program: Path | None = None) -> Iterator[None]:
    command = [program or bench.build / "bench/cost/load", *words]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline(), f"no room for {words}"
        yield


def get(port: int, path: str) -> bytes:
    with DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=120) as answer:
        return bytes(answer.read())


def status(port: int) -> dict[str, Any]:
    return dict(json.loads(get(port, "/status")))


@contextlib.contextmanager
def scraping(port: int, every_s: float) -> Iterator[None]:
    def scrape() -> None:
        while not done.wait(every_s):
            with contextlib.suppress(OSError):
                get(port, "/metrics")
    done, thread = threading.Event(), threading.Thread(target=scrape)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def agent_command(bench: Bench, folder: Path, port: int, *settings: str) -> list[object]:
    return [bench.build / "memfloord", "--config", os.devnull, "--store", folder, "--listen", f"127.0.0.1:{port}",
            *(word for setting in settings for word in ("--set", setting))]


@contextlib.contextmanager
def recorder(bench: Bench, name: str, folder: Path, *settings: str) -> Iterator[Process]:
    """One that takes a sample each second. The settings are memfloord's."""
    port = next(PORTS)
    with contextlib.ExitStack() as stack:
        options = dict(RECORDING)
        if name == "memfloord":
            command = agent_command(bench, folder, port, "interval=1s", *settings)
            stack.enter_context(scraping(port, 15))
        elif name == "atop":
            command = ["atop", "-w", folder / "log", 1]
            options["env"] = {**os.environ, "ATOPACCT": ""}  # or it would switch on process accounting
        elif name == "pidstat":
            command = ["pidstat", "-h", "-r", "-u", 1]
            options["stdout"] = stack.enter_context(open(folder / "log", "wb"))
        else:
            (folder / "config").write_text('process_names: [{name: "{{.Comm}}", cmdline: [".+"]}]')
            command = [name, "-config.path", folder / "config", "-web.listen-address", f"127.0.0.1:{port}"]
            stack.enter_context(scraping(port, 1))
        yield stack.enter_context(running(command, **options))
