"""The agent's effect on a server."""
import contextlib
import csv
import statistics
import subprocess
import time
from collections.abc import Callable

from programs import PORTS, RECORDING, Bench, agent_command, load
from tests.programs.processes import redis_executable, running

ROUNDS, SETTLING_S = 10, 2


def run_round(socket: str, requests: int) -> tuple[float, float]:
    command = ["redis-benchmark", "-s", socket, "--csv", "-t", "set", "-r", "100000", "-n", str(requests)]
    row, = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return float(row["rps"]), float(row["p99_latency_ms"])


def compare(bench: Bench, with_agent: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
    """The rounds with the agent take bench.seconds together, and so do those without."""
    folder = bench.folder()
    socket = str(folder / "socket")
    server = [redis_executable(folder), "--port", 0, "--unixsocket", socket, "--save", ""]
    rounds: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with running(server, stdout=subprocess.DEVNULL):
        time.sleep(SETTLING_S)
        requests = round(bench.seconds / ROUNDS * run_round(socket, 300000)[0])
        for watched in [False, True, True, False] * (ROUNDS // 2):
            with with_agent() if watched else contextlib.nullcontext():
                time.sleep(SETTLING_S)
                rounds[watched].append(run_round(socket, requests))
    for watched, results in rounds.items():
        rates, tails = zip(*results)
        print(f"  {'with' if watched else 'without':8} {statistics.median(rates):,.0f} requests/s "
              f"({min(rates):,.0f} to {max(rates):,.0f}), "
              f"p99 {statistics.median(tails):.2f} ms ({min(tails):.2f} to {max(tails):.2f})", flush=True)


def redis(bench: Bench) -> None:
    """Redis among 1,000 processes, by turns with and without an agent that samples each second"""
    with load(bench, "processes", 1000, 10):
        compare(bench, lambda: running(agent_command(bench, bench.folder(), next(PORTS), "interval=1s"), **RECORDING))
