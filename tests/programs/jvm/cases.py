"""The leaks of Shop.java, and what a diagnosis of each must say."""
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from tests.programs.processes import Unavailable
from tests.programs.sampling import suite

HERE = Path(__file__).resolve().parent
STEPS_PER_SECOND = 100
BYTES_PER_SECOND = STEPS_PER_SECOND * 2100
PRIVATE = "private-"


@dataclass(frozen=True)
class Leak:
    holder: str
    type: str = "Shop$Order"
    area: str = "heap"

    def matches(self, retained_by: str) -> bool:
        """In `holder`, … stands for what differs between versions."""
        return bool(re.fullmatch(re.escape(self.holder).replace("…", ".*"), retained_by))


LEAKS = {
    "map": Leak("static Shop.ORDERS (ConcurrentHashMap)"),
    "key": Leak("static Shop.RESULTS (Collections$SynchronizedMap)", "Shop$Key"),
    "set": Leak("static Shop.SEEN (LinkedHashSet)"),
    "skiplist": Leak("static Shop.BY_TIME (ConcurrentSkipListMap)"),
    "list": Leak("static Shop.UNDO (LinkedList)"),
    "tenant": Leak("static Shop.TENANTS[*].history (ArrayList)"),
    "bean": Leak("static Shop.BEANS[*] (Shop$Ledger) → entries (TreeMap)"),
    "local": Leak('thread "main" → a local variable… (ArrayList)'),
    "server": Leak('thread "main" → a local variable… (Shop$Server) → recent (ConcurrentLinkedDeque)'),
    "threadlocal": Leak("static Shop.TRAIL → its value in a thread (ArrayList)"),
    "queue": Leak("static Shop.MAILER → workQueue (LinkedBlockingQueue)", "Shop$Job"),
    "timeout": Leak("static Shop.TIMEOUTS → workQueue (ScheduledThreadPoolExecutor$DelayedWorkQueue)", "Shop$Job"),
    "builder": Leak("static Shop.LOG (StringBuilder)", "StringBuilder"),
    "listener": Leak("static Shop$Bus.INSTANCE → listeners (CopyOnWriteArrayList)", "Shop$$Lambda"),
    "links": Leak("static Shop.links (linked Shop$Link)", "Shop$Link"),
    "weakkey": Leak("static Shop.ATTRIBUTES (WeakHashMap)", "Shop$Session"),
    "cleaner": Leak("static Shop.CLEANER → impl (CleanerImpl)", "Shop$Handle"),
    "loader": Leak("static Shop.PLUGINS (ArrayList)", "Shop$PluginLoader", "metaspace"),
    "timer": Leak('thread "Timer-*"', "TimerThread", "native"),
    "archive": Leak("static Shop.ARCHIVES (ArrayList)", "Shop$Archive", "native"),
    "buffer": Leak("static Shop.BUFFERS (ArrayList)", "DirectByteBuffer", "native"),
}
# It is searched for only while nothing else explains the rise.
HIDDEN = Leak("static Shop.ACCOUNTS[*].owner.history (ArrayList)")
DROPPED = {"dropped-deflater": "Deflater", "dropped-buffer": "DirectByteBuffer"}
INNOCENT = ["weak", "soft", "recent"]


def java() -> str:
    """The one that MEMFLOOR_TEST_JAVA names, or else that in PATH."""
    has_classes = suite.IS_GUEST or shutil.which("javac")
    if not (program := shutil.which(os.environ.get("MEMFLOOR_TEST_JAVA", "java"))) or not has_classes:
        raise Unavailable("no JDK is installed")
    return program


def classes(directory: Path) -> Path:
    output, source = directory / "jvm-shop", HERE / "Shop.java"
    if suite.IS_GUEST:
        return output
    output.mkdir(parents=True, exist_ok=True)
    with open(output / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (output / "Shop.class").exists() or (output / "Shop.class").stat().st_mtime < source.stat().st_mtime:
            subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "--release", "11", "-d", output, source], check=True)
    return output


@contextlib.contextmanager
def shop(directory: Path, options: list[str], mode: str, *names: str) -> Iterator[int]:
    command = [java(), "-Xlog:disable", "-XX:-UsePerfData", "-Xmx1200m", *options, "-cp", str(classes(directory)),
               "Shop", mode, str(STEPS_PER_SECOND), *names]
    with suite.serving(command, stdin=subprocess.PIPE) as process:
        yield process.pid


@contextlib.contextmanager
def caches(directory: Path) -> Iterator[int]:
    if not (guava := next(Path("/usr/share/java").rglob("guava.jar"), None)):
        raise Unavailable("Guava is not installed")
    program, output = java(), directory / "jvm-caches"
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "--release", "11", "-cp", guava, "-d", output,
                    HERE / "Caches.java"], check=True)
    command = [program, "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", f"{output}:{guava}", "Caches"]
    with suite.serving(command, stdin=subprocess.PIPE) as process:
        yield process.pid
