"""One service in each managed runtime, which leaks what it is told to, and how to build and start it."""
import os
import shutil
import subprocess
from pathlib import Path

from tests.programs.processes import Unavailable
from tests.programs.sampling import suite

HERE = Path(__file__).resolve().parent
EXTENSION = "libextension.so"
suite.RECIPES.update({
    "service-go": ["go", "build", "-ldflags=-s -w", "../runtimes/service.go"],
    EXTENSION: ["cc", "-O2", "-g", "-shared", "-fPIC", "../runtimes/extension.c"],
})
SCRIPTS = {"cpython": ("python3", "shop.py"), "node": ("node", "shop.js"), "ruby": ("ruby", "shop.rb"),
           "php": ("php", "shop.php")}


def installed(program: str) -> str:
    if not (path := shutil.which(program, path=f"/usr/bin{os.pathsep}{os.environ['PATH']}")):
        raise Unavailable(f"{program} is not installed")
    return path


def script(runtime: str, leak: str, directory: Path) -> list[str]:
    interpreter, source = SCRIPTS[runtime]
    return [installed(interpreter), str(HERE / source), leak, str(suite.build(EXTENSION, directory))]


def compile_java(directory: Path) -> None:
    subprocess.run([installed("javac"), "-J-XX:TieredStopAtLevel=1", "-d", directory, HERE / "Shop.java"], check=True)
