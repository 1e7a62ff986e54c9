"""The leaking and healthy programs that the sampler is tested and measured on: what each is, and how to run it."""
import contextlib
import fcntl
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator, Optional

from tests.programs.processes import Process, Unavailable, favour, redis_executable, running

HERE = Path(__file__).resolve().parent
FEEDER = HERE / "redis_feeder.py"
ENVIRONMENT = dict(os.environ)  # a copy, because pytest changes the real one while threads here read it
IS_GUEST = "MEMFLOOR_TEST_GUEST" in ENVIRONMENT  # it has no compiler, and is lent what the host built
LIGHT = 1000  # requests a second; 0 runs flat out
# Linux divides a busy CPU among sessions, and a starved program does not leak steadily.
FAIR_SHARE: dict[str, Any] = {"start_new_session": True}

C = ["-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread", "-x", "c", "server.c"]
SCENARIOS = ["cc", *C, "scenarios.c", "-x", "none"]
OBJECTS = ["c++", *C, "-x", "c++", "objects.cc", "-x", "none"]
MUSL = ["musl-gcc", "-O2", "-g", "-fomit-frame-pointer", "labels.c"]
RECIPES = {
    "scenarios": [*SCENARIOS, "-lsqlite3"],
    "scenarios-clang": ["clang", *SCENARIOS[1:], "-lsqlite3"],
    "scenarios-static": [*SCENARIOS, "-static", "-lsqlite3", "-lm"],
    "scenarios-jemalloc": [*SCENARIOS, "-l:libjemalloc_pic.a", "-lsqlite3", "-lm"],
    "objects": OBJECTS,
    "objects-tcmalloc": [*OBJECTS, "-l:libtcmalloc_minimal.a"],
    "callers": ["c++", *C, "-x", "c++", "callers.cc", "-x", "none"],
    "labels-musl": MUSL,
    "labels-musl-static": [*MUSL, "-static"],
    "registry": ["rustc", "--edition=2021", "-O", "-g", "registry.rs"],
    "garbage": ["go", "build", "garbage.go"],
}
PRELOADS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so"}


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    scenario: str = ""
    culprit: Optional[str] = None  # a function in the leaking stack; None for a healthy program
    allocator: str = ""            # to preload
    threads: int = 2
    twist: str = ""


LEAKING = [
    Case("24-bytes", "scenarios", "token", "lose_token"),
    Case("200-bytes", "scenarios", "record", "lose_record", threads=1),
    Case("error-path", "scenarios", "error-path", "lose_on_error"),
    Case("mixed-sizes", "scenarios-clang", "names", "lose_name"),
    Case("aligned", "scenarios", "aligned", "lose_aligned"),
    Case("1-megabyte", "scenarios", "frame", "lose_frame"),
    Case("changing", "scenarios", "changing", "keep_session"),
    Case("among-caches", "scenarios", "among-caches", "lose_record"),
    Case("twin-cache", "scenarios", "twin-cache", "lose_record"),
    Case("split-function", "scenarios", "split", "lose_in_part"),
    Case("enlarged-buffer", "scenarios", "log", "append_log"),
    Case("growing-array", "scenarios", "array", "append_history"),
    Case("raw-mmap", "scenarios", "mapping", "lose_mapping"),
    Case("shared-mmap", "scenarios", "shared", "lose_shared_mapping"),
    Case("system-call", "scenarios", "system-call", "lose_unseen"),
    Case("threads", "scenarios", "thread", "lose_thread"),
    Case("sqlite", "scenarios", "sqlite", "lose_statement"),
    Case("static-glibc", "scenarios-static", "record", "lose_record"),
    Case("jemalloc", "scenarios", "among-caches", "lose_record", "jemalloc"),
    Case("jemalloc-static", "scenarios-jemalloc", "aligned", "lose_aligned"),
    Case("tcmalloc", "scenarios", "names", "lose_name", "tcmalloc"),
    Case("mimalloc", "scenarios", "record", "lose_record", "mimalloc"),
    Case("musl", "labels-musl", "copied", "lose_copy"),
    Case("musl-static", "labels-musl-static", "zeroed", "lose_zeroed"),
    Case("c++", "objects", "baskets", "shop::open_basket"),
    Case("c++-tcmalloc-static", "objects-tcmalloc", "baskets", "shop::open_basket"),
    Case("c++-mimalloc", "objects", "baskets", "shop::open_basket", "mimalloc"),
    Case("700-callers", "callers", "many", "lose_among_many"),
    Case("loop-after-call", "callers", "loop", "lose_before_loop"),
    Case("rust", "registry", culprit="registry::register"),
    Case("redis-unbounded", "redis", "0", "processInputBuffer"),
]
HEALTHY = [
    Case("churn", "scenarios", "churn", threads=4),
    Case("caches", "scenarios", "caches"),
    Case("caches-jemalloc", "scenarios", "caches", allocator="jemalloc"),
    Case("caches-musl", "labels-musl", "none"),
    Case("sawtooth", "scenarios", "sawtooth"),
    Case("warm-up", "scenarios", "warm-up"),
    Case("large-buffers", "scenarios", "buffers"),
    Case("c++-throws", "objects", "throws"),
    Case("c++-throws-jemalloc", "objects", "throws", allocator="jemalloc"),
    Case("go", "garbage"),
    Case("redis-at-maxmemory", "redis", "8mb"),
]
CASES = {case.name: case for case in LEAKING + HEALTHY}


def build(program: str, directory: Path) -> Path:
    """Compiles with fixed flags, whatever memfloor itself was built with."""
    compiler, *arguments = RECIPES[program]
    output = directory / program
    if IS_GUEST:
        return output
    directory.mkdir(parents=True, exist_ok=True)
    if not shutil.which(compiler):
        raise Unavailable(f"{compiler} is not installed")
    with open(directory / f"{program}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sources = [HERE / name for name in ["server.h", "suite.py", *arguments] if (HERE / name).is_file()]
        if not output.exists() or output.stat().st_mtime < max(source.stat().st_mtime for source in sources):
            command = [compiler, *arguments[:1], "-o", str(output), *arguments[1:]]
            result = subprocess.run(command, cwd=HERE, capture_output=True, text=True,
                                    env={**ENVIRONMENT, "GOCACHE": str(directory / "go-cache")})
            if missing := re.search(r"cannot find -l\S+", result.stderr):
                raise Unavailable(missing[0])
            assert result.returncode == 0, result.stderr
    return output


def library_path(allocator: str) -> str:
    if IS_GUEST:
        return PRELOADS[allocator]
    path = subprocess.check_output(["cc", f"-print-file-name={PRELOADS[allocator]}"], text=True).strip()
    if not os.path.isabs(path):
        raise Unavailable(f"{allocator} is not installed")
    return path


def is_listening(path: str) -> bool:
    """The file appears a moment earlier."""
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(path) == 0


@contextlib.contextmanager
def redis_server(maxmemory: str) -> Iterator[tuple[Process, str]]:
    """Gives the process and its Unix socket."""
    with tempfile.TemporaryDirectory() as directory:
        path = f"{directory}/socket"
        with running([redis_executable(directory), "--port", "0", "--unixsocket", path, "--save", "",
                      "--dir", directory, "--maxmemory", maxmemory, "--maxmemory-policy", "allkeys-lru"],
                     stdout=subprocess.DEVNULL, **FAIR_SHARE) as server:
            while not is_listening(path):
                assert server.poll() is None, "redis-server did not start"
                time.sleep(0.02)
            yield server, path


def command_line(case: Case, executable: Path, rate: int = LIGHT) -> list[str]:
    return [str(executable), case.scenario, str(case.threads), str(rate), case.twist]


@contextlib.contextmanager
def serving(command: list[str], **options: Any) -> Iterator[Process]:
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, **FAIR_SHARE, **options) as process:
        assert process.stdout and process.stdout.readline() == b"ready\n", f"{command} did not start"
        yield process


@contextlib.contextmanager
def started(case: Case, directory: Path, rate: int = LIGHT) -> Iterator[Process]:
    if case.program == "redis":
        with redis_server(case.scenario) as (server, path), serving([sys.executable, str(FEEDER), path]) as feeder:
            favour(feeder.pid)  # Redis grows only as evenly as it is fed
            yield server
            assert feeder.poll() is None, "the feeder stopped"
        return
    environment = {**ENVIRONMENT, "LD_PRELOAD": library_path(case.allocator) if case.allocator else ""}
    with serving(command_line(case, build(case.program, directory), rate), env=environment) as process:
        yield process


def is_right(case: Case, diagnosis: dict[str, Any]) -> bool:
    """The culprit is in the first finding's stack, or a healthy program has no finding."""
    findings = diagnosis["findings"]
    if case.culprit is None:
        return not findings
    return bool(findings) and case.culprit in [frame["function"] for frame in findings[0]["stack"]]


def marked_line(function: str) -> Optional[tuple[str, int]]:
    """The file and line that a comment marks as this function's leak."""
    for name in ("scenarios.c", "objects.cc", "callers.cc", "labels.c", "registry.rs"):
        for number, line in enumerate((HERE / name).read_text().splitlines(), 1):
            if f"/* leak: {function} */" in line:
                return name, number
    return None
