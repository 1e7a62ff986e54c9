"""`memfloor memory`, and the accounting behind it."""
import subprocess
import sys

import pytest

from agent import settings
from fake_host import MEMINFO, FakeHost
from harness import MIB, SOURCE, json_lines, memfloor, wait_for
from memory_tree import read_tree
from test_formats import unpack

KIB, PAGE = 1024, 4096
FAKE_RAM, FAKE_REST = MEMINFO["MemTotal"] * KIB, 60000 * KIB
# 64 MiB that four workers inherit, each of which adds 8 MiB and reads 16 MiB of shared memory.
PREFORK = """
import mmap, os, sys
inherited, shared = bytearray(b"x") * (64 << 20), mmap.mmap(-1, 16 << 20)
for _ in range(4):
    if not os.fork():
        own = mmap.mmap(-1, 8 << 20, mmap.MAP_PRIVATE)
        own.madvise(mmap.MADV_NOHUGEPAGE)
        own[::4096], shared[::4096] = bytes(2048), bytes(4096)
        break
os.write(1, b"ready\\n")
sys.stdin.read()
"""


def test_forked_workers_count_once_now_and_in_the_past(agents, spawn, subject, tmp_path):
    agent = agents("--interval", "100ms", *settings(escalation__auto="off"))
    leaver = subject("leaver", "hold", 0, 32)
    began = wait_for(lambda: [row for row in agent.dump("process", "--pid", leaver.pid)
                              if row["service"] and row["anon_bytes"] > 32 * MIB])[-1]["time"]
    leaver.kill()
    leaver.wait()
    (tmp_path / "prefork.py").write_text(PREFORK)
    master = spawn(sys.executable, "-S", tmp_path / "prefork.py", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert [master.stdout.readline() for _ in range(5)] == [b"ready\n"] * 5
    name = f"prefork.py (pid {master.pid})"

    def workers(tree):
        return [row for row in tree.values() if name in tree and row["parent"] == tree[name]["parent"]]
    present = read_tree()
    agent.wait_for_store(more=2)
    last = wait_for(lambda: len(workers(tree := read_tree("--store", agent.store))) == 5 and tree)["free"]["time"]
    master.kill()
    master.wait()
    agent.wait_for_store(more=3)
    master.stdin.close()
    span = "-b", f"{began:.3f}", "-e", f"{last:.3f}", "--store", agent.store
    recorded = read_tree(*span)
    for tree in present, recorded:
        assert 96 * MIB < tree[tree[name]["parent"]]["bytes"] < 108 * MIB
        assert [row["shared_bytes"] > 64 * MIB for row in workers(tree)] == [False] + [True] * 4
    gone = recorded[f"leaver (pid {leaver.pid})"]
    assert gone["is_gone"] and gone["bytes"] == 0 and -34 * MIB < gone["change_bytes"] < -32 * MIB
    assert sum(row["change_bytes"] for row in recorded.values() if not row["parent"]) == 0
    assert f"leaver (pid {leaver.pid}), exited" in memfloor("memory", *span).stdout
    then = read_tree("-b", f"{began:.3f}", "--store", agent.store)
    assert then[gone["part"]]["bytes"] == -gone["change_bytes"] and then["free"]["change_bytes"] is None
    for outside in ("-b", "1d ago"), ("-e", "1d ago"):
        assert "the recording runs from" in agent.cli("memory", *outside, status=1).stderr


def test_a_store_of_format_1_gives_a_coarser_tree(tmp_path):
    files = unpack(SOURCE / "tests/data/format-1.tar")
    (tmp_path / "store").mkdir(mode=0o700)
    for name, content in files.items():
        if ".db" in name:
            (tmp_path / "store" / name).write_bytes(content)
    host = json_lines(files["host.jsonl"].decode())[-1]
    tree = read_tree("-e", "now", "--store", tmp_path / "store", ram=host["mem_total_bytes"])
    assert "zram" not in tree and any(part.startswith("leaky-shop") for part in tree)
    assert [tree[part]["bytes"] for part in ("services", "tmpfs", "unexplained")] == [
        host[field] for field in ("anon_bytes", "shmem_bytes", "unaccounted_bytes")]


ZONES = "Node 0, zone Normal\n  pages free 9\n        present  {}\n        managed  250000\n  pagesets\n{}"
ZPOOL = "sys/module/zswap/parameters/zpool"


@pytest.mark.parametrize("meminfo, files, wanted", [
    ({"Zswap": 0}, {"proc/vmstat": "nr_zspages 1000\n"}, {"zram": 1000, "zswap": 0}),
    ({"Zswap": 1200}, {"proc/vmstat": "nr_zspages 1000\n", ZPOOL: "zbud\n"}, {"zram": 1000, "zswap": 300}),
    ({"Zswap": 1200}, {"proc/vmstat": "nr_zspages 1000\n", ZPOOL: "zsmalloc\n"}, {"zram": 700, "zswap": 300}),
    ({"Zswap": 1200}, {"proc/vmstat": "nr_zspages 300\n"}, {"zram": 0, "zswap": 300}),
    ({}, {"proc/vmstat": "nr_zspages 300\n", ZPOOL: "zsmalloc\n"}, {"zram": 0, "zswap": 300}),
    ({}, {"sys/kernel/debug/zswap/pool_total_size": f"{300 * PAGE}\n"}, {"zswap": 300}),
    ({"SwapCached": 8000, "Active": 500000, "Inactive": 1000, "Unevictable": 400}, {}, {"swap cache": 100}),
    ({}, {"proc/net/sockstat": "TCP: inuse 1 alloc 1 mem 70\nUDP: inuse 0 mem 5\nFRAG: inuse 0 memory 9\n"},
     {"sockets": 75}),
    ({}, {"proc/zoneinfo": ZONES.format(250000, "    cpu: 0\n      count: 40\n      high: 99\n" * 2)},
     {"per-CPU free lists": 80}),
    ({"Balloon": 40000}, {"proc/zoneinfo": ZONES.format(255000, "")}, {"balloon": 10000}),
    ({"Balloon": 40000}, {"proc/zoneinfo": ZONES.format(265000, "")}, {"balloon": 0}),
    ({}, {"proc/vmstat": "balloon_inflate 900\nballoon_deflate 400\n"}, {"balloon": 500}),
    ({"KReclaimable": 20400, "HardwareCorrupted": 8, "GPUActive": 40, "GPUReclaim": 4, "Percpu": 12}, {},
     {"miscellaneous": 102, "GPU": 11, "per-CPU variables": 3}),
    ({}, {"proc/spl/kstat/zfs/abdstats": f"name type data\nscatter_data_size    4    {9 * PAGE - 512}\n"
                                         "scatter_chunk_waste    4    512\n"}, {"ZFS cache": 9}),
], ids=lambda value: "+".join(value).replace("/", "_"))
def test_what_the_kernel_counts_elsewhere_comes_off_the_rest_once(tmp_path, meminfo, files, wanted):
    host = FakeHost(tmp_path)
    host.meminfo(**meminfo)
    host.write(".", files)
    (tmp_path / "config").write_text(f"host: {{proc_root: {tmp_path}/proc, sys_root: {tmp_path}/sys}}\n")
    tree = read_tree("--config", tmp_path / "config", ram=FAKE_RAM)
    assert {part: tree[part]["bytes"] / PAGE for part in wanted} == wanted
    assert tree["unexplained"]["bytes"] == FAKE_REST - sum(wanted.values()) * PAGE


def kernel_bytes(agent):
    """Of a sample whose every file was read from now on."""
    agent.wait_for_store(more=2)
    rows = agent.dump("cgroup")
    return {row["path"]: row["kernel_bytes"] / MIB for row in rows if row["time"] == rows[-1]["time"]}


def test_a_cgroups_pipes_count_as_kernel_memory_on_v2(agents, tmp_path):
    host = FakeHost(tmp_path / "host")
    known = {"anon": 50, "inactive_anon": 50, "active_file": 9, "slab_unreclaimable": 1, "slab_reclaimable": 30,
             "sock": 2}
    for name, stat, usage in ("new", {**known, "kernel": 238, "zswap": 7}, 299), ("old", known, 292):
        host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n", f"{name}/memory.current": f"{usage * MIB}\n",
                                     f"{name}/memory.stat": "".join(f"{key} {stat[key] * MIB}\n" for key in stat)})
    assert kernel_bytes(agents(*host.options)) == {"/new": 203, "/old": 203}


def test_on_v1_pipes_count_and_dentries_do_not_however_many_the_host_has(agents, tmp_path):
    host = FakeHost(tmp_path / "host")

    def hold(pipes, dentries):
        charged = {"a": 5 + pipes + dentries, "a/pipes": pipes, "a/files": dentries}
        host.meminfo(MemFree=400000 - (pipes + dentries) * KIB, SReclaimable=320000 + dentries * KIB, Cached=0)
        for path, size in charged.items():
            host.write(f"sys/fs/cgroup/memory/{path}", {"memory.stat": "total_rss 0\n", "memory.usage_in_bytes": "1\n",
                                                        "memory.kmem.usage_in_bytes": f"{size * MIB}\n"})
    hold(0, 0)
    agent = agents(*host.options)
    for pipes, dentries in (0, 0), (0, 150), (200, 150), (200, 0), (40, 0):
        # As in the kernel, the files change together.
        with host.holding_reader_of("proc/meminfo"):
            hold(pipes, dentries)
        assert kernel_bytes(agent) == {"/a": pipes, "/a/pipes": pipes, "/a/files": 0}
