"""A build with RHEL 8's GCC, C library, kernel headers and SQLite, as conda-forge has them. The rest is the host's."""
import os
import shutil
import sys

import pytest

from debian_root import output
from harness import SOURCE

UNIT_TESTS = ["tests/unit/test_ring", "tests/unit/test_history", "tests/unit/test_event_rows"]
STORE_TESTS = "test_ring test_history test_event_rows test_store.py test_replay.py test_formats.py"


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is needed to fetch the old versions")
def test_it_builds_and_its_store_works(tmp_path):
    old, bundle, sqlite, build = (tmp_path / name for name in ("old", "bundle", "sqlite", "build"))
    for folder, *packages in (old, "gcc_impl_linux-64=8", "sysroot_linux-64=2.28"), (bundle, "sqlite=3.26"):
        output("micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", *packages)
    # Apart from the ncurses that came with it, which does not mix with the host's.
    sqlite.mkdir()
    for file in bundle / "include/sqlite3.h", *bundle.glob("lib/libsqlite3.so*"):
        shutil.copy(file, sqlite)
    system, host = old / "x86_64-conda-linux-gnu/sysroot", "x86_64-linux-gnu"
    build.mkdir()
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
    output(SOURCE / "configure", "--enable-bpf", f"CC={old}/bin/x86_64-conda-linux-gnu-gcc -B/usr/bin", "CFLAGS=-O0",
           f"CPPFLAGS=-I{sqlite} -idirafter /usr/include -idirafter /usr/include/{host}",
           f"LDFLAGS=-L{sqlite} -L{system}/usr/lib64 -L/usr/lib/{host} -Wl,-rpath,{sqlite},--allow-shlib-undefined",
           "CURL_CFLAGS= ", "LIBBPF_CFLAGS=-idirafter /usr/include", cwd=build, env=environment)
    for targets in ["all"], ["tests/programs/subject", *UNIT_TESTS]:
        output("make", "-s", f"-j{os.cpu_count()}", "-C", build, *targets, env=environment)
    assert f"{sqlite}/libsqlite3" in output("ldd", build / "memfloord")
    output(sys.executable, "-B", SOURCE / "tests/run.py", "--build", build, "--only", STORE_TESTS, *UNIT_TESTS)
