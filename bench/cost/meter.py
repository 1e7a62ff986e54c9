"""What a process costs, with the helpers that it starts."""
import os
from dataclasses import dataclass
from pathlib import Path

from tests.programs.processes import descendants, own_cpu_seconds

MIB = 1 << 20


def proc_number(pid: int, file: str, key: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{key}:")[1].split()[0])


def cpu_seconds(pid: int) -> float:
    of_reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return sum(map(own_cpu_seconds, [pid, *descendants(pid)])) + sum(map(int, of_reaped)) / os.sysconf("SC_CLK_TCK")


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
