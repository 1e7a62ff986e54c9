"""What shows only over time: the agent's own leaks, and its writes."""
import signal
import time
from os import kill

from meter import MIB, cpu_seconds, descriptors, folder_bytes, proc_number, written_bytes
from programs import PORTS, RECORDING, Bench, agent_command, get, load, scraping, status
from tests.programs.processes import descendants, running

DAY_S = 86400
SOAK_SAMPLES, SOAK_STAGES = 100000, 10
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
            before, used = written_bytes(agent.pid), cpu_seconds(agent.pid)
            time.sleep(DISK_S)
            written = written_bytes(agent.pid) - before
            used = cpu_seconds(agent.pid) - used
    stored = (folder_bytes(folder) - folder_bytes(opening)) * DAY_S / DISK_S
    print(f"A day: {written * DAY_S / DISK_S / MIB:.0f} MiB written and {stored / MIB:.0f} MiB kept, so the "
          f"default cap holds {DEFAULT_CAP_BYTES / stored:.0f} days; {used / DISK_S:.3%} of a core")
