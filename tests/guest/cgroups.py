"""The guest's memory cgroups: v2, or v1 in a test file whose name ends in _v1."""
import contextlib
import os
import signal
from pathlib import Path

from harness import wait_for

IS_V1 = Path("/sys/fs/cgroup/memory").is_dir()
ROOT = Path("/sys/fs/cgroup/memory" if IS_V1 else "/sys/fs/cgroup")
LIMIT_FILE = "memory.limit_in_bytes" if IS_V1 else "memory.max"


class Cgroup:
    def __init__(self, path, limit=None):
        self.path, self.folder = path, ROOT / path.lstrip("/")
        if not IS_V1:
            (self.folder.parent / "cgroup.subtree_control").write_text("+memory")
        self.folder.mkdir()
        if limit:
            self.write(LIMIT_FILE, limit)

    @property
    def prefix(self):
        """The words that run a command inside it."""
        return "/busybox", "sh", "-c", 'echo $$ >"$0" && exec "$@"', self.folder / "cgroup.procs"

    def read(self, name):
        return (self.folder / name).read_text().strip()

    def write(self, name, value):
        (self.folder / name).write_text(str(value))

    def remove(self):
        def is_gone():
            with contextlib.suppress(OSError):
                for pid in self.read("cgroup.procs").split():
                    os.kill(int(pid), signal.SIGKILL)
                self.folder.rmdir()
            return not self.folder.exists()
        wait_for(is_gone)
