"""Builds memfloor and the tests' programs for arm64, on the host."""
import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
TRIPLET = "aarch64-linux-gnu"
LIBRARIES = ("libc6-dev libstdc++-12-dev libsqlite3-dev libyaml-dev libjansson-dev libcsv-dev libmagic-dev "
             "libpcre2-dev libmicrohttpd-dev libncurses-dev libpfm4-dev libcurl4-openssl-dev libmnl-dev "
             "libdw-dev libdebuginfod-dev libiberty-dev libbpf-dev libcmocka-dev").split()
FOR_TESTS = "busybox-static dash libjemalloc2 musl-dev python3-prometheus-client python3-pytest python3-yaml".split()


def unpack(folder, *packages, release=""):
    subprocess.run([SOURCE / "packaging/sysroot.sh", "arm64", folder, *packages], check=True,
                   env={**os.environ, "RELEASE": release})


def make_root(root):
    """What the build links against is also the guest's /usr and /etc."""
    unpack(root, *LIBRARIES, *FOR_TESTS)
    if (root / "etc/passwd").exists():
        return
    # The packages' scripts would do these.
    subprocess.run([sys.executable, "-m", "compileall", "-q", "-j0", "-s", root, "-p", "/",
                    *root.glob("usr/lib/python3*")], check=True)
    (root / "etc/group").write_text("root:x:0:\n")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")


def environment(build, root):
    """In it `cc`, `c++`, `musl-gcc` and `go` compile for arm64."""
    tools = build / "tools"
    tools.mkdir(parents=True, exist_ok=True)
    specs = (root / "usr/lib/aarch64-linux-musl/musl-gcc.specs").read_text()
    (tools / "musl.specs").write_text(specs.replace("/usr/", f"{root}/usr/"))
    for name, compiler in ("cc", "gcc"), ("c++", "g++"), ("musl-gcc", f'gcc -specs "{tools}/musl.specs"'):
        (tools / name).write_text(f'#!/bin/sh\nexec {TRIPLET}-{compiler} --sysroot="{root}" "$@"\n')
        (tools / name).chmod(0o755)
    return {**os.environ, "PATH": f"{tools}:{os.environ['PATH']}", "GOARCH": "arm64", "MAKEFLAGS": "",
            "PKG_CONFIG_SYSROOT_DIR": str(root),
            "PKG_CONFIG_LIBDIR": f"{root}/usr/lib/{TRIPLET}/pkgconfig:{root}/usr/share/pkgconfig"}


def build_all(build, root, tests, settings):
    """A test file compiles what it watches when it is run as a script, since the guest has no compiler."""
    make_root(root)
    cross = environment(build, root)
    if not (build / "Makefile").exists():
        subprocess.run([SOURCE / "configure", "--quiet", f"--host={TRIPLET}", "--build=x86_64-linux-gnu",
                        "--enable-bpf", "--enable-werror", f"CC={build}/tools/cc", "CFLAGS=-Og -g1"],
                       cwd=build, env=cross, check=True)
    subprocess.run(["make", "-s", f"-j{os.cpu_count()}", "guest-programs"], cwd=build, env=cross, check=True,
                   stdout=subprocess.DEVNULL)
    for path in tests:
        subprocess.run([sys.executable, "-B", path], env={**cross, **settings}, check=True)
