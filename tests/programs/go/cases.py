"""The leaks of holders.go, and what is to be said of each."""
import contextlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from tests.programs.processes import Process, Unavailable
from tests.programs.sampling import suite

SOURCE = Path(__file__).resolve().parent / "holders.go"
VERSIONS = range(19, 28)
BYTES_PER_SECOND, FILLED = 256 * 1100, 2000
TOKEN_PREFIX = "secret-token-"
STRIPPED, PROFILED = ["-ldflags=-s -w", "-buildmode=pie"], str(SOURCE.with_name("profiled.go"))
BUILDS: dict[str, list[str]] = {"plain": [], "stripped": STRIPPED, "without DWARF": ["-ldflags=-w"],
                                "profiled": [PROFILED], "profiled and stripped": [*STRIPPED, PROFILED]}


def place(mark: str) -> str:
    """Of the line that ends with that comment."""
    number, = (i for i, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(f"// {mark}"))
    return f"{SOURCE.name}:{number}"


@dataclass(frozen=True)
class Leak:
    holder: str
    stripped: str  # the holder in a stripped program
    subject: str = "main.Record objects"
    last_version: int = VERSIONS[-1]

    def matches(self, retained_by: str, build: str) -> bool:
        """… stands for any text."""
        pattern = self.holder if build == "plain" else self.stripped
        return bool(re.fullmatch(re.escape(pattern).replace("…", ".*"), retained_by))


KEPT, RECORDS, TIMERS = "global 0x… used in …main.keep…", "[]*main.Record", "the runtime's timers (never stopped)"
WORKER = f"a goroutine started by main.main ({place('worker')})"
STARTER = f"main.fetch (go statement at {place('started')})"
DEFERRED = "the main goroutine → its deferred calls (defer in a loop)"
CAPTURED = "a variable captured by main.newRecorder.func1 (map)"
LEAKS = {
    "slice": Leak(f"global main.records ({RECORDS})", "global 0x… used in main.collect, main.keep (…)"),
    "map": Leak("global main.byID (map[int]*main.Record)", "global 0x… used in main.remember (map)"),
    "values": Leak("global main.values (map[int]main.Record)", f"{KEPT} (map)"),
    "counts": Leak("global main.counts (map[int]int)", f"{KEPT} (map)", "global main.counts"),
    "field": Leak("global main.server → store.index.byName (map[string]*main.Record)",
                  f"{KEPT} → field+16.field+24 (map)"),
    "interface": Leak("global main.server → journal.lines ([]string)",
                      f"{KEPT} → field+32.lines ([]string)", "Strings"),
    "shards": Leak("global main.shards[*].items (map[int]*main.Record)", f"{KEPT} (map)"),
    "syncmap": Leak("global main.sessions (sync.Map)", f"{KEPT} (…ap)"),
    "list": Leak("global main.queue (list.List)", f"{KEPT} (list.List)"),
    "channel": Leak("global main.outbox (chan *main.Record)", f"{KEPT} (chan *main.Record)"),
    "closures": Leak("global main.callbacks ([]func() int)", f"{KEPT} (…)", "Closures of main.keep.func1"),
    "subslices": Leak("global main.prefixes ([][]uint8)", f"{KEPT} (…)", "[]uint8 objects"),
    "bytes": Leak("global main.log ([]uint8)", f"{KEPT} (buffer)", "global main.log"),
    "linked": Leak("global main.chain (linked main.Node)", f"{KEPT} (linked object of 32 bytes)", "main.Node objects"),
    "atomic": Leak(f"global main.routes → all ({RECORDS})", f"{KEPT} → field+0 (…)"),
    "contexts": Leak("global main.root → children (map[context.canceler]struct {})",
                     f"{KEPT} → children (map[context.canceler]struct {{}})", "Contexts that were never cancelled"),
    # Since Go 1.23 the collector frees a ticker that nothing waits for.
    "tickers": Leak(TIMERS, TIMERS, "time.Ticker objects", last_version=22),
    "goroutines": Leak(STARTER, STARTER,
                       f"Goroutines blocked sending to a channel in main.deliver ({place('blocked')})"),
    "worker": Leak(f"{WORKER} → main.collect's local pending ({RECORDS})", f"{WORKER} → a local of main.collect (…)"),
    "local": Leak("the main goroutine → …main.main… (map…)", "the main goroutine → a local of main.main (map)", ""),
    "defer": Leak(DEFERRED, DEFERRED, "Closures of main.main.func"),
    "afterfunc": Leak(TIMERS, TIMERS, "Timers of time.AfterFunc that are to call main.keep.func2"),
    "captured": Leak(f"global main.recorder → {CAPTURED}", f"{KEPT} → {CAPTURED}", ""),
}
INNOCENT = ["cache", "garbage"]


def toolchain() -> tuple[str, int]:
    """The go that MEMFLOOR_TEST_GO names, or else that in PATH; and its minor version."""
    if not (program := shutil.which(os.environ.get("MEMFLOOR_TEST_GO", "go"))):
        raise Unavailable("go is not installed")
    minor = int(re.findall(r"go1\.(\d+)", subprocess.check_output([program, "version"], text=True))[0])
    if minor not in VERSIONS:
        raise Unavailable(f"the objects of Go 1.{minor} cannot be read")
    return program, minor


def build(kind: str, directory: Path, source: Path = SOURCE) -> Path:
    program, minor = toolchain()
    output = directory / f"{source.stem}-1.{minor}-{kind.replace(' ', '-')}"
    directory.mkdir(parents=True, exist_ok=True)
    if not output.exists() or output.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([program, "build", "-o", output, *BUILDS[kind], source], check=True,
                       env={"GOCACHE": str(directory / "go-cache"), **os.environ, "CGO_ENABLED": "0"})
    return output


def catch_up(process: Process) -> None:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    process.stdin.flush()
    assert process.stdout.readline() == b"ready\n", "the program died"


@contextlib.contextmanager
def service(program: Path, mode: str, *holders: str) -> Iterator[Process]:
    with suite.serving([str(program), mode, *holders], stdin=subprocess.PIPE) as process:
        yield process
