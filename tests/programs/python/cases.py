"""The Python programs of the tests, and what should be said of them. MEMFLOOR_TEST_PYTHON chooses the interpreter."""
import os
import re
import subprocess
from pathlib import Path

from tests.programs.processes import Unavailable
from tests.programs.runtimes.shops import installed
from tests.programs.sampling import suite

HERE = Path(__file__).resolve().parent
suite.RECIPES.update({
    "libreferences.so": ["cc", "-O1", "-g", "-shared", "-fPIC", "../python/extension.c"],
    "python-impostor": ["cc", "-rdynamic", "../python/impostor.c"],
})


def interpreter() -> str:
    return os.environ.get("MEMFLOOR_TEST_PYTHON") or installed("python3")


def command(script: str, *arguments: object) -> list[str]:
    return [interpreter(), "-B", str(HERE / script), *map(str, arguments)]


def has_numpy() -> bool:
    return subprocess.run([interpreter(), "-c", "import numpy"], capture_output=True).returncode == 0


def embedder(directory: Path) -> list[str]:
    """A command that runs the same Python from its library."""
    asking = "import sys, sysconfig; print(sys.base_prefix, *sysconfig.get_config_vars('LIBDIR', 'LDVERSION'))"
    home, folder, version = subprocess.check_output([interpreter(), "-c", asking], text=True).split()
    library = Path(folder, f"libpython{version}.so.1.0")
    if not library.exists():
        raise Unavailable(f"{library} is not installed")
    subprocess.run([installed("cc"), "-o", directory / "embedder", HERE / "embedder.c", library,
                    f"-Wl,-rpath,{folder}"], check=True)
    return ["env", f"PYTHONHOME={home}", str(directory / "embedder")]


def place(script: str, statement: str) -> str:
    """Of the line that starts with the statement."""
    lines = (HERE / script).read_text().splitlines()
    return f"{script}:{next(number for number, line in enumerate(lines, 1) if line.strip().startswith(statement))}"


def local(variable: str, statement: str, kind: str) -> str:
    return re.escape(f"local `{variable}` of {statement.split()[-1]} ({place('holders.py', statement + '(')}) ({kind})")


# For each kind in holders.py: patterns for the type that grows, and for what holds it.
HOLDERS = {
    "module_global": ("Order", r"shelf\.stock\._orders \(dict\)"),
    "class_attribute": ("Order", r"__main__\.Registry → everyone \(list\)"),
    "instance_attribute": ("Order", r"__main__\.service → inner\.pending \(set\)"),
    "slots": ("Order", r"__main__\.slotted → history \(deque\)"),
    "closure": ("Order", r"__main__\.hook → seen \(OrderedDict\)"),
    "default_argument": ("Order", r"__main__\.default_argument → found \(list\)"),
    "lru_cache": ("Order", r"__main__\.price \(lru_cache\)"),
    "wide_lru_cache": ("lru_cache entry", r"__main__\.tax \(lru_cache\)"),
    "spread": ("Order", r"__main__\.by_user\[\*\] \(list\)"),
    "closures": ("on_change", r"__main__\.listeners \(list\)"),
    "linked_list": ("Link", r"__main__\.last \(linked Link\)"),
    "tracebacks": ("ValueError", r"__main__\.errors \(list\)"),
    "logger": ("Logger", r"logging\.Logger → manager\.loggerDict \(dict\)"),
    "made_up_attributes": ("Order", r"__main__\.bag \(types\.SimpleNamespace\)"),
    "made_up_globals": ("Order", r"the globals of shelf \(dict\)"),
    "simple_queue": ("Order", r"__main__\.backlog \(SimpleQueue\)"),
    "thread_local": ("Order", r"__main__\.per_thread → undo \(list\)"),
    "context_variable": ("Order", r"context variable `trail` \(list\)"),
    "exit_callbacks": (r"tuple( \(Order\))?", r"the callbacks of atexit \(list\)"),
    "elements": ("Element", r"__main__\.document \(Element\)"),
    "bytearray": ("bytearray", r"__main__\.received \(bytearray\)"),
    "array": (r"array\.array", r"__main__\.samples \(array\.array\)"),
    "bytes_io": ("BytesIO", r"__main__\.output \(BytesIO\)"),
    "string_io": ("StringIO|str", r"__main__\.transcript \(StringIO\)"),
    "numpy_arrays": (r"numpy\.ndarray", r"__main__\.frames \(list\)"),
    "weak_references": ("Order", r"__main__\.owned \(list\)"),
    "generator": ("Order", local("known", "def without_repeats", "dict")),
    "generator_of_a_loop": ("Order", local("yielded", "def counted", "list")),
    "thread_frame": ("Order", local("done", "def work", "list")),
    "task_frame": ("Order", local("handled", "async def consume", "list")),
    "main_coroutine": ("Order", local("journal", "async def serve", "list")),
    "executor": (r"_WorkItem \(deliver\)", r"__main__\.executor → _work_queue \(SimpleQueue\)"),
    "tasks": (r"TimerHandle \(Task wait_for_reply\)", r".*_loop\._scheduled \(list\)"),
}
