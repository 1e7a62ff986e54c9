"""A proc and a sys tree, for what this machine's kernel lacks."""
import os
from contextlib import contextmanager, suppress

from agent import settings
from harness import wait_for

MEMINFO = {"MemTotal": 1000000, "MemFree": 400000, "MemAvailable": 700000, "Buffers": 1000, "Cached": 300000,
           "SwapTotal": 2000, "SwapFree": 500, "AnonPages": 200000, "Shmem": 3000, "SReclaimable": 20000,
           "SUnreclaim": 10000, "PageTables": 4000, "VmallocUsed": 5000}


def pressure(some, full=None):
    lines = [("some", some)] + [("full", full)] * (full is not None)
    return "".join(f"{name} avg10=0.00 avg60=0.00 avg300=0.00 total={total}\n" for name, total in lines)


class FakeHost:
    def __init__(self, root):
        self.root = root
        self.options = ["--interval", "50ms", *settings(host__proc_root=root / "proc", host__sys_root=root / "sys")]
        (root / "sys").mkdir(parents=True)
        self.meminfo()
        self.write("proc", {
            "vmstat": "pgfault 1000\npgmajfault 10\npgscan_kswapd 5\npgscan_direct 6\npgsteal_kswapd 3\n"
                      "pgsteal_direct 4\nworkingset_refault 9\npswpin 1\npswpout 2\noom_kill 0\n",
            "stat": "cpu  100 50 20 1000 7 1 2 3 0 0\ncpu0 1 1 1 1\ncpu1 1 1 1 1\nintr 0\nprocesses 77\n",
            "loadavg": "0.50 1.25 12.00 1/100 4242\n", "uptime": "1000.00 900.00\n",
            "pressure/cpu": pressure(1500000), "pressure/memory": pressure(250, 125), "pressure/io": pressure(3, 2)})

    def write(self, folder, files):
        """Each file is replaced at once, as the kernel's appear to be."""
        for name, text in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            (self.root / "draft").write_text(text)
            os.replace(self.root / "draft", path)

    @contextmanager
    def holding_reader_of(self, name):
        """Enters once a thread has opened the file, and keeps it in its read until the block ends."""
        def open_pipe():
            with suppress(OSError):
                return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        path = self.root / name
        text = path.read_text()
        os.mkfifo(self.root / "draft")
        os.replace(self.root / "draft", path)
        with open(wait_for(open_pipe, pause=0.01), "w") as pipe:
            self.write(".", {name: text})
            yield
            pipe.write(path.read_text())

    def meminfo(self, **changes):
        self.write("proc", {"meminfo": "".join(f"{key}: {kib:8} kB\n" for key, kib in {**MEMINFO, **changes}.items())})

    def process(self, pid, name, start_ticks=100, faults="11", cgroup="0::/\n", groups=""):
        self.write(f"proc/{pid}", {
            "cgroup": cgroup,
            "status": f"Name:\t{name}\nUid:\t0\t0\t0\t0\nFDSize:\t64\nGroups:\t{groups}\nVmSize:\t 9000 kB\n"
                      "RssAnon:\t 100 kB\nRssFile:\t 200 kB\nRssShmem:\t 300 kB\nVmSwap:\t 400 kB\n",
            "stat": f"{pid} ({name}) S 1 1 1 0 -1 4194304 {faults} 0 12 0 150 25 0 0 20 0 3 0 "
                    f"{start_ticks} 1 1 1 0 0 0\n"})
