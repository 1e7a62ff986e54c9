"""memfloord beside other recorders, on crowds of processes and on awkward hosts."""
import contextlib
import shutil
import time
from pathlib import Path

from meter import Cost, cpu_seconds, folder_bytes, pss_mib, written_bytes
from programs import Bench, load, recorder

WARM_UP_S = 10
LONG_WARM_UP_S = 25  # until the agent has named every process
OTHERS = ["atop", "pidstat", "prometheus-process-exporter"]
CGROUP_STAT_LINES = 50


def measure(bench: Bench, names: list[str], warm_up_s: int, *settings: str) -> dict[str, Cost]:
    """A twin that stops after the warm-up gives the size that a recording starts with."""
    folders = {name: (bench.folder(), bench.folder()) for name in names}
    with contextlib.ExitStack() as stack:
        pids = {name: stack.enter_context(recorder(bench, name, folders[name][0], *settings)).pid for name in names}
        with contextlib.ExitStack() as twins:
            for name in names:
                twins.enter_context(recorder(bench, name, folders[name][1], *settings))
            time.sleep(warm_up_s)
        began = time.monotonic()
        before = {name: (cpu_seconds(pid), written_bytes(pid)) for name, pid in pids.items()}
        time.sleep(bench.seconds)
        after = {name: (cpu_seconds(pid), written_bytes(pid), pss_mib(pid)) for name, pid in pids.items()}
        seconds = time.monotonic() - began
    return {name: Cost(1000 * (after[name][0] - before[name][0]) / seconds, after[name][2],
                       (folder_bytes(folders[name][0]) - folder_bytes(folders[name][1])) / seconds,
                       (after[name][1] - before[name][1]) / seconds) for name in names}


def compare(bench: Bench, title: str, others: list[str], *settings: str, warm_up_s: int = WARM_UP_S) -> None:
    print(title, flush=True)
    for name in others:
        if not shutil.which(name):
            print(f"  {name} is not installed")
    costs = measure(bench, ["memfloord", *filter(shutil.which, others)], warm_up_s, *settings)
    for name, cost in costs.items():
        print(f"  {name:28}{cost}")
    if "atop" in costs:
        print(f"  of atop's: {costs['memfloord'].against(costs['atop'])}", flush=True)


def crowds(bench: Bench) -> None:
    """1,000 processes, beside atop, pidstat and process-exporter"""
    for active in 10, 100:
        with load(bench, "processes", 1000, active):
            compare(bench, f"1,000 processes, {active}% active", OTHERS)


def large_crowd(bench: Bench) -> None:
    """10,000 processes, beside atop"""
    # The others would need more than the machine has, and atop would miss samples.
    with load(bench, "processes", 10000, 10):
        compare(bench, "10,000 processes, 10% active", ["atop"], warm_up_s=LONG_WARM_UP_S)


def without_bpf(bench: Bench) -> None:
    """1,000 processes without the task iterator"""
    with load(bench, "processes", 1000, 10):
        compare(bench, "1,000 processes, 10% active, process.bpf off", ["atop"], "process.bpf=off")


def make_cgroups(sys_root: Path, count: int, active_percent: int) -> None:
    root = sys_root / "fs/cgroup"
    pressure = "".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total=1234\n" for kind in ("some", "full"))
    files = {"memory.stat": "anon 4096\nfile 4096\npgfault 9\n" + "workingset_restore_file 0\n" * CGROUP_STAT_LINES,
             "memory.events": "low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\n",
             **{f"memory.{name}": "8192\n" for name in ("current", "swap.current")},
             **{f"memory.{name}": "max\n" for name in ("max", "high", "swap.max")},
             **{f"{name}.pressure": pressure for name in ("cpu", "memory", "io")}}
    for i in range(count):
        folder = root / "system.slice" / (f"unit-{i}.service" if i else "")
        folder.mkdir(parents=True)
        # One whose CPU time cannot be told is read in every sample, as an active one is.
        (folder / "cpu.stat").write_text("unknown\n" if i % 100 < active_percent else "usage_usec 1\n")
        for name, text in files.items():
            (folder / name).write_text(text)
    (root / "cgroup.controllers").write_text("memory\n")


def awkward(bench: Bench) -> None:
    """a process of 5,000 threads, 500 forks a second, and 1,000 cgroups"""
    with load(bench, "threads", 5000):
        compare(bench, "One process of 5,000 threads", ["atop"])
    with load(bench, "forks", 500):
        compare(bench, "500 forks a second", ["atop"])
    for active in 10, 100:
        make_cgroups(sys_root := bench.folder(), 1000, active)
        compare(bench, f"1,000 cgroups in a made-up tree, {active}% active", [], f"host.sys_root={sys_root}")
