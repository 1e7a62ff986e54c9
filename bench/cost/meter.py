"""What a process costs, with the helpers that it starts."""
import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.programs.processes import descendants, own_cpu_seconds

MIB = 1 << 20


def proc_number(pid: int, file: str, key: str) -> int:
    return int(Path(f"/proc/{pid}/{file}").read_text().split(f"\n{key}:")[1].split()[0])


def of_family(pid: int, measure: Callable[[int], float]) -> float:
    """A helper may end at any moment."""
    total = measure(pid)
    for member in descendants(pid):
        with contextlib.suppress(OSError, IndexError):
            total += measure(member)
    return total


def cpu_seconds(pid: int) -> float:
    of_reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    return of_family(pid, own_cpu_seconds) + sum(map(int, of_reaped)) / os.sysconf("SC_CLK_TCK")


def pss_mib(pid: int) -> float:
    return of_family(pid, lambda member: proc_number(member, "smaps_rollup", "Pss")) / 1024


def written_bytes(pid: int) -> int:
    return proc_number(pid, "io", "write_bytes")


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir())


@dataclass
class Cost:
    cpu_ms: float  # each second, and so for each sample
    pss_mib: float
    stored_bytes: float  # each second
    written_bytes: float  # likewise

    def __str__(self) -> str:
        return (f"{self.cpu_ms:8.2f} ms {self.pss_mib:6.1f} MiB {self.stored_bytes / 1024:7.1f} KiB kept "
                f"{self.written_bytes / 1024:7.1f} KiB written")

    def against(self, other: "Cost") -> str:
        return (f"CPU 1/{other.cpu_ms / self.cpu_ms:.0f}, memory {self.pss_mib / other.pss_mib:.2f}, "
                f"kept {self.stored_bytes / other.stored_bytes:.2f}, "
                f"written {self.written_bytes / other.written_bytes:.2f}")
