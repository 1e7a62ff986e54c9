"""What a process costs, with the helpers that it starts."""
import os
import time
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


def proc_number(pid: int, file: str, key: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{key}:")[1].split()[0])


def descendants(pid: int) -> list[int]:
    children = [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]
    return [member for child in children for member in (child, *descendants(child))]


def cpu_seconds(pid: int) -> float:
    def process_clock(member: int) -> float:
        return time.clock_gettime(~member << 3 | 2)
    of_reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return sum(map(process_clock, [pid, *descendants(pid)])) + sum(map(int, of_reaped)) / os.sysconf("SC_CLK_TCK")


def pss_mib(pid: int) -> float:
    return sum(proc_number(member, "smaps_rollup", "Pss") for member in [pid, *descendants(pid)]) / 1024


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


@dataclass
class Cost:
    cpu_ms: float  # each second, and so for each sample
    pss_mib: float
    stored_bytes: float  # each second

    def __str__(self) -> str:
        return f"{self.cpu_ms:8.2f} ms {self.pss_mib:6.1f} MiB {self.stored_bytes / 1024:7.1f} KiB"

    def against(self, other: "Cost") -> str:
        return (f"CPU 1/{other.cpu_ms / self.cpu_ms:.0f}, memory {self.pss_mib / other.pss_mib:.2f}, "
                f"disk {self.stored_bytes / other.stored_bytes:.2f}")
