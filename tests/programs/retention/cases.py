"""The programs on which reachability is tested and measured, and what is true of each."""
import contextlib
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import ContextManager, Iterator

from tests.programs.processes import Process, Unavailable
from tests.programs.sampling import suite

OLD_STYLE = ["-no-pie", "-fno-pie"]
PLUGIN = "libplugin.so"
KEEPERS = [*suite.C, "../retention/keepers.c"]
CONTAINERS = [*suite.C, "-x", "c++", "../retention/containers.cc"]
LOSERS = ["-O2", "-pthread", "../retention/losers.c"]
suite.RECIPES.update({
    PLUGIN: ["cc", "-O2", "-shared", "-fPIC", "../retention/plugin.c"],
    "keepers": ["cc", *KEEPERS],
    "keepers-stripped": ["cc", *KEEPERS, *OLD_STYLE, "-s"],
    "keepers-no-pie": ["cc", *KEEPERS, *OLD_STYLE],
    "keepers-static": ["cc", *KEEPERS, "-static"],
    "containers": ["c++", *CONTAINERS],
    "containers-no-pie": ["c++", *CONTAINERS, *OLD_STYLE, "-O0"],
    "statics": ["rustc", "--edition=2021", "-O", "../retention/statics.rs"],
    "losers": ["cc", *LOSERS],
    "losers-stripped": ["cc", *LOSERS, *OLD_STYLE, "-s"],
    "ballast": ["c++", "-O2", "../retention/ballast.cc"],
    "service": ["c++", "-O2", "-g", "-std=c++17", "-pthread", "../retention/service.cc"],
})


@dataclass(frozen=True)
class Keeper:
    program: str
    scenario: str
    holder: str = ""  # a pattern for `retained_by`; empty for a program that keeps a steady amount
    threads: int = 2

    def __str__(self) -> str:
        return f"{self.program}-{self.scenario}"


ORDERS = "linked blocks of 200 bytes"
KEEPING = [
    Keeper("keepers", "list", f"global `orders` → {ORDERS}", threads=4),
    Keeper("keepers", "appended", f"global `orders` → {ORDERS}"),
    Keeper("keepers", "intrusive", "global `watchers` → linked blocks of 136 bytes"),
    Keeper("keepers", "hashed", f"global `server` → a block of 24 bytes → a table of 4104 bytes → {ORDERS}"),
    Keeper("keepers", "many-sizes", "global `messages` → linked blocks of many sizes"),
    Keeper("keepers", "thread-local", f"thread-local `pending` → {ORDERS}", threads=3),
    Keeper("keepers", "stack", rf"(the stack of thread \d+ \(keeper\)|a thread's stack) → {ORDERS}"),
    Keeper("keepers", "mapping", "the mapping at 0x[0-9a-f]+ → a block of 200 bytes"),
    Keeper("keepers", "library", f"global `subscribers` in {PLUGIN} → linked blocks of 328 bytes"),
    Keeper("keepers", "disguised", "a thread's register or a disguised pointer|.*stack.*"),
    Keeper("keepers-static", "thread-local", f"thread-local `pending` → {ORDERS}", threads=1),
    Keeper("keepers-stripped", "list", rf"the global at keepers-stripped\+0x[0-9a-f]+ → {ORDERS}"),
    Keeper("keepers-stripped", "buckets", "globals of keepers-stripped that have no symbols → .* of 200 bytes"),
    Keeper("containers", "map", "global `app::sessions` → std::map node → `app::Session`"),
    Keeper("containers", "vector", "global `app::history` → a table of .* → a block of 312 bytes"),
    Keeper("containers", "numbers", "global `app::latencies` → a block of .*"),
    Keeper("containers", "unordered", "global `app::by_token` → .* → shared `app::Session`"),
    Keeper("containers", "list", r"global `app::audit\(\)::trail` → linked blocks of 312 bytes"),
    Keeper("containers-no-pie", "map", "global `app::sessions` → std::map node → `app::Session`", threads=1),
    Keeper("statics", "hash", "global `statics::CACHE` → a table of .* → a block of 408 bytes"),
    Keeper("statics", "btree", "global `statics::ROUTES` → .* → a block of 408 bytes"),
]
STEADY = [
    Keeper("keepers", "queue", threads=4),
    Keeper("keepers", "fast-bins"),
    Keeper("keepers", "epoll"),
    Keeper("keepers", "odd-pointers"),
    Keeper("keepers-static", "fast-bins"),
    Keeper("keepers-stripped", "fast-bins"),
    Keeper("keepers-stripped", "odd-pointers"),
    Keeper("losers", "nothing", threads=8),
]
LOSING = [Keeper(program, scenario, threads=threads)
          for scenario in ("unwritten", "trees", "cycles", "members", "frame", "large")
          for program, threads in (("losers", 4), ("losers-stripped", 1))]


@contextlib.contextmanager
def started(case: Keeper, directory: Path, rate: int = suite.LIGHT) -> Iterator[Process]:
    command = [str(suite.build(case.program, directory)), case.scenario, str(case.threads)]
    command += [] if case.program.startswith("losers") else [str(rate)]
    preload = str(suite.build(PLUGIN, directory)) if case.scenario == "library" else ""
    with suite.serving(command, env={**suite.ENVIRONMENT, "LD_PRELOAD": preload}) as process:
        yield process


def ballast(directory: Path, shape: str, size: int, *more: str) -> ContextManager[Process]:
    return suite.serving([str(suite.build("ballast", directory)), shape, str(size), *more])


# By leak, a pattern for `retained_by`.
SERVICE_HOLDERS = {
    "map": "global `tickets` → std::map node.*",
    "vector": "global `journal` → a table of .*",
    "bursts": "global `journal` → a table of .*",
    "deque": "global `backlog` → .*",
    "list": "global `chain` → linked blocks .*",
    "tree": "global `tree` → linked blocks .*",
    "hash": "global `application` → .*",
    "stale-words": "global `application` → .*linked blocks .*",
    "stale-tails": "global `application` → .*linked blocks .*",
    "inner-list": "global `application` → .*linked blocks .*",
}


def service(directory: Path, leak: str, size: int, rate: float, allocator: str = "") -> ContextManager[Process]:
    """A cache of `size` bytes that turns over, beside a leak of `rate` bytes a second."""
    preload = suite.library_path(allocator) if allocator else ""
    return suite.serving([str(suite.build("service", directory)), leak, str(size), str(rate)],
                         env={**suite.ENVIRONMENT, "LD_PRELOAD": preload})


def lost_by_valgrind(case: Keeper, directory: Path) -> int:
    """The blocks that are definitely or indirectly lost."""
    if not shutil.which("valgrind"):
        raise Unavailable("valgrind is not installed")
    command = ["valgrind", "--run-libc-freeres=no", str(suite.build(case.program, directory)), case.scenario,
               str(case.threads), "exit"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    counts = re.findall(r"(?:definitely|indirectly) lost: [\d,]+ bytes in ([\d,]+) blocks", report)
    assert len(counts) == 2, report
    return sum(int(count.replace(",", "")) for count in counts)
