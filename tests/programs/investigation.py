"""Runs the sampler as the agent does, but at full speed."""
import json
import os
import re
import socket
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Optional

from tests.programs.processes import favour

Json = dict[str, Any]
NICENESS = -5  # a starved sampler cannot keep up with the head of a list


@dataclass
class Investigation:
    sampler: Path
    pid: int
    bytes_per_second: float
    history: Optional[str] = None
    cpu_seconds: float = 0
    peak_bytes: int = 0
    findings: list[Json] = field(default_factory=list)  # the first of every look that had one
    diagnosis: Json = field(default_factory=dict)  # of the last look
    began: float = field(default_factory=time.monotonic)
    grown_bytes: float = 0

    def grew(self, size: float) -> None:
        """For a program that leaks by steps: the rate that is claimed is the true one, however long a step took."""
        self.grown_bytes += size
        self.bytes_per_second = self.grown_bytes / (time.monotonic() - self.began)

    def look(self, limit_ms: int) -> Json:
        ours, theirs = socket.socketpair()
        command = [self.sampler, "passive", self.pid, 0, 0, 1000000, f"limit={limit_ms}",
                   f"rate={self.bytes_per_second * 3600:.0f}", "known-leak", *["history"] * bool(self.history)]
        with ours, subprocess.Popen(list(map(str, command)), stdout=theirs.fileno(),
                                    start_new_session=True) as sampler:
            favour(sampler.pid, NICENESS)
            theirs.close()
            if self.history:
                with os.fdopen(os.memfd_create("history"), "w") as file:
                    print(self.history, file=file, flush=True)
                    socket.send_fds(ours, [b"\0"], [file.fileno()])
            for line in ours.makefile():
                if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{sampler.pid}/status").read_text()):
                    self.peak_bytes = max(self.peak_bytes, int(peak[1]) * 1024)
        answer = json.loads(line)
        self.history = answer["history"]
        self.cpu_seconds += answer["cpu_seconds"]
        self.findings += answer["diagnosis"]["findings"][:1]
        self.diagnosis = answer["diagnosis"]
        return self.diagnosis

    def until(self, is_answer: Callable[[Json], Any], limit_ms: int, patience_s: float) -> Optional[Json]:
        end = time.monotonic() + patience_s
        while time.monotonic() < end:
            diagnosis = self.look(limit_ms)
            if diagnosis["findings"] and is_answer(diagnosis["findings"][0]):
                finding: Json = diagnosis["findings"][0]
                return finding
            time.sleep(max((diagnosis["next_look"] or 0) - time.time(), 2))
        return None
