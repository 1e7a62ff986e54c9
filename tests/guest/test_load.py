"""The CPU time, throttling and I/O of cgroups, and of processes that exit between two samples."""
import subprocess
from pathlib import Path

import pytest

from agent import settings
from cgroups import IS_V1, ROOT
from harness import MIB, wait_for

V1_CONTROLLERS = "cpu", "cpuacct", "blkio"
CHEAP = settings(process__bpf="off", collectors__identity="off")


def dd(*words):
    return " ".join(("/busybox dd bs=1M", *words, "2>/dev/null"))


@pytest.fixture
def limited(cgroup):
    """The words that run a command in /busy, which may use a tenth of a CPU."""
    folders = [cgroup("/busy").folder]
    if IS_V1:
        for controller in V1_CONTROLLERS:
            (ROOT.parent / controller).mkdir()
            subprocess.run(["/busybox", "mount", "-t", "cgroup", "-o", controller, "none", ROOT.parent / controller],
                           check=True)
            folders.append(ROOT.parent / controller / "busy")
            folders[-1].mkdir()
        (ROOT.parent / "cpu/busy/cpu.cfs_quota_us").write_text("10000")
        # Without a rule for it, some kernels count nothing on a disk.
        disk = Path("/sys/block/vda/dev").read_text().strip()
        for direction in "read", "write":
            (ROOT.parent / f"blkio/busy/blkio.throttle.{direction}_bps_device").write_text(f"{disk} {1 << 40}")
    else:
        (ROOT / "cgroup.subtree_control").write_text("+cpu +io")
        (folders[0] / "cpu.max").write_text("10000")
    return "/busybox", "sh", "-c", "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in folders) + 'eval "$0"'


def test_a_cgroups_load_is_recorded(limited, agents, tmp_path):
    agent = agents("--interval", "500ms", *CHEAP)
    work = [dd("if=/dev/zero count=8 oflag=direct", f"of={tmp_path}/data"),
            dd("of=/dev/null count=4 iflag=direct", f"if={tmp_path}/data"),
            "i=0; while [ $((i += 1)) -le 20000 ]; do :; done"]
    subprocess.run([*limited, "; ".join(work)], check=True)
    agent.wait_for_samples(2)
    agent.stop()
    row = agent.dump("cgroup", "--name", "/busy")[-1]
    assert (row["written_bytes"], row["read_bytes"]) == pytest.approx((8 * MIB, 4 * MIB), rel=0.05)
    # The processes add up to the cgroup.
    exits = [one for one in agent.dump("event") if one["kind"] == "exit" and one["name"] == "busybox"]
    assert row["cpu_seconds"] == pytest.approx(sum(one["cpu_seconds"] for one in exits), rel=0.25, abs=0.03)
    assert row["throttled_periods"] >= 2 and 3 * row["cpu_seconds"] < row["throttled_seconds"] < 12 * row["cpu_seconds"]


def test_a_writer_that_lives_between_two_samples_is_named_and_not_its_parent(agents, spawn, tmp_path):
    (tmp_path / "dd").symlink_to("/busybox")
    shell = spawn("/busybox", "sh", "-c", f"read _; {tmp_path}/dd if=/dev/zero of={tmp_path}/data bs=1M count=8; "
                  "echo; read _", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    agent = agents("--interval", "1h", *CHEAP)
    wait_for(lambda: agent.dump("host"))
    shell.stdin.write(b"\n")
    shell.stdout.readline()
    agent.stop()
    writer, = agent.dump("process", "--name", "dd")
    parent = agent.dump("process", "--pid", shell.pid)[-1]
    assert (writer["written_bytes"], parent["children_io_bytes"]) == pytest.approx((8 * MIB, 8 * MIB), rel=0.05)
    assert parent["written_bytes"] == 0 and writer["cpu_wait_seconds"] is not None
    lines = agent.cli("top", "--view", "disk").stdout.partition("CHILDREN")[2].splitlines()
    assert lines[1].split()[:2] == [str(writer["pid"]), "dd"]
