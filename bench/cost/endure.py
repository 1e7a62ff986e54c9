"""What shows only over time: the agent's own leaks, its writes, and its effect on a server."""
import contextlib
import csv
import signal
import statistics
import subprocess
import time
from os import kill

from meter import MIB, cpu_seconds, descriptors, folder_bytes, proc_number
from programs import PORTS, RECORDING, Bench, agent_command, get, load, scraping, status
from tests.programs.processes import descendants, redis_executable, running

DAY_S = 86400
SOAK_SAMPLES, SOAK_STAGES = 100000, 10
REDIS_ROUNDS = 10
DISK_S, DEFAULT_CAP_BYTES = 1800, 1 << 30


def soak(bench: Bench) -> None:
    """100,000 samples with churn, rotation, reloads and scrapes, judged by `memfloor watch`"""
    port = next(PORTS)
    command = agent_command(bench, bench.folder(), port, "interval=10ms", "store.max_size=8MiB")
    with load(bench, "processes", 50, 50), load(bench, "forks", 50), scraping(port, 0.5), \
            running([bench.build / "memfloor", "watch", "--", *command], signal.SIGTERM) as watch:
        time.sleep(2)
        agent = descendants(watch.pid)[0]
        samples, used = 0, 0.0
        for stage in range(1, SOAK_STAGES + 1):
            while (now := status(port)["samples"]) < stage * SOAK_SAMPLES / SOAK_STAGES:
                kill(agent, signal.SIGHUP)
                time.sleep(5)
                get(port, "/api/v1/recording")
            each_ms = 1000 * (cpu_seconds(agent) - used) / (now - samples)
            samples, used = now, cpu_seconds(agent)
            print(f"  {samples:7,} samples  {proc_number(agent, 'status', 'RssAnon') / 1024:5.2f} MiB anonymous  "
                  f"{descriptors(agent)} descriptors  {each_ms:.2f} ms a sample", flush=True)
        kill(agent, signal.SIGTERM)
        print(f"  memfloor watch exits with {watch.wait()}")


def disk(bench: Bench) -> None:
    """half an hour at the defaults, with 1,000 processes of which 10% are active"""
    folder, opening = bench.folder(), bench.folder()
    with load(bench, "processes", 1000, 10):
        with running(agent_command(bench, folder, next(PORTS)), **RECORDING) as agent:
            with running(agent_command(bench, opening, next(PORTS)), **RECORDING):
                time.sleep(25)
            before, used = proc_number(agent.pid, "io", "write_bytes"), cpu_seconds(agent.pid)
            time.sleep(DISK_S)
            written = proc_number(agent.pid, "io", "write_bytes") - before
            used = cpu_seconds(agent.pid) - used
    stored = (folder_bytes(folder) - folder_bytes(opening)) * DAY_S / DISK_S
    print(f"A day: {written * DAY_S / DISK_S / MIB:.0f} MiB written and {stored / MIB:.0f} MiB kept, so the "
          f"default cap holds {DEFAULT_CAP_BYTES / stored:.0f} days; {used / DISK_S:.3%} of a core")


def redis_round(socket: str, requests: int) -> tuple[float, float]:
    command = ["redis-benchmark", "-s", socket, "--csv", "-t", "set", "-r", "100000", "-n", str(requests)]
    row, = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return float(row["rps"]), float(row["p99_latency_ms"])


def redis(bench: Bench) -> None:
    """Redis among 1,000 processes, by turns with and without the agent at its defaults"""
    folder = bench.folder()
    socket = str(folder / "socket")
    server = [redis_executable(folder), "--port", 0, "--unixsocket", socket, "--save", ""]
    rounds: dict[bool, list[tuple[float, float]]] = {False: [], True: []}
    with load(bench, "processes", 1000, 10), running(server, stdout=subprocess.DEVNULL):
        time.sleep(2)
        requests = round(12 * redis_round(socket, 300000)[0])
        for watched in [False, True, True, False] * (REDIS_ROUNDS // 2):
            command = agent_command(bench, bench.folder(), next(PORTS))
            with running(command, **RECORDING) if watched else contextlib.nullcontext():
                time.sleep(2)
                rounds[watched].append(redis_round(socket, requests))
    for watched, results in rounds.items():
        rates, tails = zip(*results)
        print(f"  {'with' if watched else 'without':8} {statistics.median(rates):,.0f} requests/s "
              f"({min(rates):,.0f} to {max(rates):,.0f}), "
              f"p99 {statistics.median(tails):.2f} ms ({min(tails):.2f} to {max(tails):.2f})")
