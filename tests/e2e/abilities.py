"""What this machine lacks. The kernel is asked and never memfloor, so that a fault cannot excuse its own test."""
import ctypes
import os
import platform
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import BUILD

SYS_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}.get(platform.machine())
SYS_BPF = {"x86_64": 321, "aarch64": 280}.get(platform.machine())
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))


def refusal(number, *arguments):
    """Why a system call that gives a descriptor fails, or None."""
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(number, *arguments)
    return os.strerror(ctypes.get_errno()) if descriptor < 0 else os.close(descriptor)


def why_no_memory():
    if subprocess.run(["sh", "-c", ": </proc/$PPID/mem </proc/$PPID/pagemap"], capture_output=True).returncode:
        return "a process may not read the memory of another"
    return None


def why_no_perf_events(pid=0, cpu=-1):
    if not SYS_PERF_EVENT_OPEN:
        return f"the tests do not know the system calls of {platform.machine()}"
    software, page_faults, exclude_kernel = 1, 2, 1 << 5
    attributes = struct.pack("IIQ24xQ16x", software, 64, page_faults, exclude_kernel)
    return refusal(SYS_PERF_EVENT_OPEN, attributes, pid, cpu, -1, ctypes.c_ulong(0))


def why_no_stacks():
    return None if SYS_BPF else "this is neither x86-64 nor arm64"


def why_no_bpf(since):
    if 'S["WITH_BPF_TRUE"]=""' not in (BUILD / "config.status").read_text():
        return "the build was configured without BPF"
    if KERNEL < since:
        return "Linux is older than %d.%d" % since
    load, kprobe = 5, 2
    return_zero, licence = ctypes.create_string_buffer(struct.pack("QQ", 0xb7, 0x95)), ctypes.create_string_buffer(1)
    attributes = struct.pack("IIQQ", kprobe, 2, ctypes.addressof(return_zero), ctypes.addressof(licence))
    reason = refusal(SYS_BPF, load, attributes, len(attributes))
    return reason and f"loading a BPF program: {reason}"


def why_no_file(path):
    return None if os.path.exists(path) else f"there is no {path}"


def why_no_cgroup_root():
    """Only the real root of version 1 has a release_agent, and only that of version 2 has no cgroup.events."""
    groups, mount = Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup")
    if own := re.search(r"^\d+:(?:\w+,)*memory(?:,\w+)*:/(.*)", groups, re.M):
        mount /= "memory"
        is_root = (mount / "release_agent").exists()
    else:
        own = re.search(r"^0::/(.*)", groups, re.M)
        is_root = (mount / "cgroup.controllers").exists() and not (mount / "cgroup.events").exists()
    return None if own and is_root and (mount / own[1]).is_dir() else f"{mount} shows only a part of the cgroups"


def why_no_page_flags():
    try:
        with open("/proc/kpageflags", "rb"), open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            pagemap.seek(id(pagemap) // os.sysconf("SC_PAGE_SIZE") * 8)
            return None if struct.unpack("Q", pagemap.read(8))[0] % (1 << 55) else "pagemap hides the frames"
    except OSError as error:
        return str(error)


def why_no_taskstats():
    net_admin = 1 << 12
    if not int(re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1], 16) & net_admin:
        return "asking needs CAP_NET_ADMIN"
    return why_no_file("/proc/sys/kernel/task_delayacct")


OBSTACLES = {
    "taskstats": why_no_taskstats,
    **dict.fromkeys(["mappings", "heap census", "reachability"], why_no_memory),
    "allocation stacks": lambda: (why_no_memory() or why_no_stacks() or why_no_bpf((5, 15)) or why_no_perf_events() or
                                  why_no_file("/sys/bus/event_source/devices/uprobe")),
    "fault stacks": lambda: why_no_memory() or why_no_stacks() or why_no_perf_events(),
    "page flags": why_no_page_flags,
    "task iterator": lambda: why_no_bpf((5, 11)) or why_no_file("/sys/kernel/btf/vmlinux"),
    "counters on all CPUs": lambda: why_no_perf_events(pid=-1, cpu=0),
    "view of all cgroups": why_no_cgroup_root,
}


def need(*abilities):
    for ability in abilities:
        if reason := OBSTACLES[ability]():
            pytest.skip(f"no {ability}: {reason}")


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
