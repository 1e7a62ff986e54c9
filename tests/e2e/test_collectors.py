"""The collectors on made-up proc and sys trees."""
import os
import shutil
import time

import pytest

from agent import settings
from fake_host import FakeHost, pressure
from harness import MIB, run, wait_for

UNIT = "/system.slice/system-serial\\x2dgetty.slice/getty@tty1.service"
V2 = {"memory.stat": "anon 100\nfile 200\nshmem 30\nslab_reclaimable 999\nslab_unreclaimable 4\nkernel_stack 5\n"
                     "pgfault 50\npgmajfault 8\nworkingset_refault_anon 1\nworkingset_refault_file 2\n",
      "memory.current": "400\n", "memory.max": "4096\n", "memory.high": "max\n", "memory.swap.current": "60\n",
      "memory.swap.max": "1024\n", "memory.events": "low 0\nhigh 0\nmax 7\noom 3\noom_kill 2\n"}
V1 = {"memory.stat": "rss 1\ncache 1\ntotal_rss 100\ntotal_cache 200\ntotal_shmem 30\ntotal_swap 60\ntotal_pgfault 50\n"
                     "total_pgmajfault 8\ntotal_workingset_refault_anon 1\ntotal_workingset_refault_file 2\n",
      "memory.usage_in_bytes": "400\n", "memory.limit_in_bytes": "4096\n", "memory.memsw.limit_in_bytes": "5120\n",
      "memory.failcnt": "7\n", "memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n"}


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path / "host")


def test_host_fields(agents, host):
    assert agents(*host.options).wait_for_row("host").items() >= {
        "mem_available_bytes": 700000 * 1024, "swap_used_bytes": 1500 * 1024, "unaccounted_bytes": 60000 * 1024,
        "slab_unreclaimable_bytes": 10000 * 1024, "vmalloc_bytes": 5000 * 1024, "page_tables_bytes": 4000 * 1024,
        "dirty_bytes": None, "minor_faults": 990, "major_faults": 10, "pages_reclaimed": 7, "refaults": 9,
        "pages_swapped_out": 2, "oom_kills": 0, "cpus": 2, "cpu_user_seconds": 1.5, "cpu_system_seconds": 0.23,
        "forks": 77, "load5": 1.25, "psi_cpu_some_seconds": 1.5, "psi_cpu_full_seconds": None,
        "psi_memory_full_seconds": 0.000125}.items()


@pytest.mark.parametrize("layout", ["v1", "v2", "hybrid"])
def test_cgroups_give_the_same_fields_in_every_layout(agents, host, layout):
    memory = "sys/fs/cgroup" if layout == "v2" else "sys/fs/cgroup/memory"
    unified = {"v1": None, "v2": memory, "hybrid": "sys/fs/cgroup/unified"}[layout]
    host.write(memory + UNIT, V2 if layout == "v2" else V1)
    if layout != "v2":
        host.write(memory, {"release_agent": "", "memory.limit_in_bytes": "9223372036854771712\n"})
        host.write(memory + "/system.slice", {**V1, "memory.limit_in_bytes": "9223372036854771712\n"})
    # Reading the root's would block.
    os.mkfifo(host.root / memory / "memory.stat")
    if unified:
        host.write(unified, {"cgroup.controllers": ""})
        host.write(unified + UNIT, {"memory.pressure": pressure(2000000, 1000000)})
    host.process(7, "getty", cgroup=f"1:name=systemd:{UNIT}\n" + (
        f"0::{UNIT}\n" if layout == "v2" else f"4:memory:{UNIT}\n0::/elsewhere\n"))
    agent = agents(*host.options)
    assert agent.wait_for_row("cgroup", "--name", "*.service").items() >= {
        "path": UNIT, "usage_bytes": 400, "limit_bytes": 4096, "high_bytes": None, "anon_bytes": 100, "file_bytes": 200,
        "shmem_bytes": 30, "swap_bytes": 60, "swap_limit_bytes": 1024, "minor_faults": 42, "major_faults": 8,
        "refaults": 3, "limit_events": 7, "oom_kills": 2, "kernel_bytes": 9 if layout == "v2" else None,
        "psi_memory_some_seconds": 2 if unified else None}.items()
    assert agent.wait_for_row("cgroup", "--name", "/system.slice")["limit_bytes"] is None
    process = agent.wait_for_row("process", service=bool)
    assert (process["cgroup"], process["service"]) == (UNIT, "getty@tty1.service")
    agent.wait_for_samples(1)
    assert [one.labels for one in agent.metrics() if one.name == "memfloor_cgroup_limit_bytes"] == [{"cgroup": UNIT}]

    os.rename(host.root / memory / "system.slice", host.root / "removed")
    wait_for(lambda: agent.status()["cgroups"] == 0)
    assert agent.status()["collectors"]["cgroup"]["state"] == "ok"
    assert not [one for one in agent.metrics() if "cgroup" in one.labels]


def test_an_idle_cgroup_is_read_when_it_stirs_and_in_rotation(agents, host):
    host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n", "a/memory.stat": "anon 1\n",
                                 "a/memory.current": "1\n", "a/cpu.stat": "usage_usec 5\n"})
    agent = agents(*host.options, *settings(process__refresh="2s"))
    agent.wait_for_row("cgroup", anon_bytes=1)
    for anon_bytes, sign in (2, {"cpu.stat": "usage_usec 6\n"}), (3, {"memory.current": "3\n"}):
        host.write("sys/fs/cgroup/a", {"memory.stat": f"anon {anon_bytes}\n", **sign})
        written = time.time()
        assert wait_for(lambda: agent.dump("cgroup", "-b", f"{written + 0.01:.3f}"))[0]["anon_bytes"] == anon_bytes
    for limit in 4096, 8192:
        host.write("sys/fs/cgroup/a", {"memory.max": f"{limit}\n"})
        agent.wait_for_row("cgroup", limit_bytes=limit)


def test_each_collector_fails_alone_is_logged_once_and_comes_back(agents, host):
    shutil.rmtree(host.root / "proc/pressure")
    (host.root / "proc/vmstat").unlink()
    host.write("proc", {"cpuinfo": "flags\t: fpu hypervisor sse\n"})
    host.process(7, "survivor")
    agent = agents(*host.options)
    agent.wait_for_samples(10)
    collectors = agent.status()["collectors"]
    states = {"psi": "unsupported", "cgroup": "unsupported", "host": "partial", "process": "ok", "pmc": "disabled"}
    assert {name: collectors[name]["state"] for name in states} == states
    assert "vmstat" in collectors["host"]["reason"] and "hypervisor" in collectors["pmc"]["reason"]
    assert agent.log.count("collector psi") == 1
    row = agent.wait_for_row("host")
    assert row["load1"] == 0.5 and row["minor_faults"] is None and row["psi_io_some_seconds"] is None

    host.write("proc/pressure", {"memory": "some avg10=0.25 avg60=", "io": pressure(4)})
    assert agent.wait_for_row("host", psi_io_some_seconds=bool)["psi_memory_some_seconds"] is None
    wait_for(lambda: agent.status()["collectors"]["psi"]["state"] == "partial")


def test_one_odd_field_spares_the_rest_and_a_reused_pid_is_a_new_process(agents, host):
    host.process(7, "first", faults="-5", groups="65534 " * 2000)
    agent = agents(*host.options)
    agent.wait_for_row("process", minor_faults=None, major_faults=12, cpu_seconds=1.75, threads=3, anon_bytes=102400,
                       swap_bytes=409600)
    with host.holding_reader_of("proc/meminfo"):
        host.process(7, "second", start_ticks=200)
    agent.wait_for_row("process", name="second")
    assert [(row["kind"], row["name"]) for row in agent.dump("event", "--pid", 7)] == [("exit", "first"),
                                                                                       ("start", "second")]


def test_a_blocked_command_line_holds_up_nothing(agents, host):
    host.process(7, "stuck")
    host.process(8, "after")
    host.write("proc/8", {"cmdline": "python3\0/srv/app.py\0"})
    (host.root / "proc/8/exe").symlink_to("/usr/bin/python3.11 (deleted)")
    os.mkfifo(host.root / "proc/7/cmdline")
    agent = agents(*host.options)
    agent.wait_for_row("process", "--pid", 8, service="app.py@root")
    agent.wait_for_row("process", "--pid", 7, program="stuck")
    wait_for(lambda: "PID 7" in (agent.status()["collectors"]["identity"]["reason"] or ""))
    agent.wait_for_health()
    (host.root / "proc/7/cmdline").write_text("stuck\0")
    wait_for(lambda: agent.status()["collectors"]["identity"]["state"] == "ok")


def test_a_blocked_stat_costs_only_that_process(agents, host):
    for pid in 7, 8, 9:
        host.process(pid, f"p{pid}")
    agent = agents(*host.options)
    os.mkfifo(host.root / "pipe")
    os.link(host.root / "pipe", host.root / "pipe-too")
    os.replace(host.root / "pipe-too", host.root / "proc/8/stat")
    wait_for(lambda: "PID 8" in (agent.status()["collectors"]["process"]["reason"] or ""))
    host.process(9, "p9", faults="77")
    agent.wait_for_row("process", "--pid", 9, minor_faults=77)
    assert agent.wait_for_row("process", "--pid", 8)["anon_bytes"] is None
    agent.wait_for_health()

    host.process(8, "p8")
    (host.root / "pipe").write_text("")
    agent.wait_for_row("process", "--pid", 8, anon_bytes=bool)
    assert not agent.dump("event", "--pid", 8)


def test_pressure_shortens_the_interval_without_a_trigger(agents, host):
    agent = agents(*host.options, "--interval", "2s", *settings(pressure__interval="20ms"))
    host.write("proc/pressure", {"memory": pressure(60_000_000, 1)})
    wait_for(lambda: agent.status()["under_pressure"])
    agent.wait_for_samples(100)
    wait_for(lambda: "pressure" in [row["kind"] for row in agent.dump("event")])


def test_health_fails_while_sampling_is_stalled(agents, host):
    agent = agents(*host.options)
    assert agent.wait_for_health() == "ok\n"
    with host.holding_reader_of("proc/meminfo"):
        agent.wait_for_health(503, "stalled")
        assert agent.status()["stalled"] and "stalled" in agent.cli("leaks").stderr
    agent.wait_for_health()
    wait_for(lambda: "gap" in [row["kind"] for row in agent.dump("event")])


def test_a_slab_leak_names_the_cache_and_not_the_dentries(agents, host):
    agent = agents(*host.options, *settings(detector__min_duration="6s"))
    began = time.monotonic()

    def grow():
        kib = int((time.monotonic() - began) * 8192)
        host.meminfo(SUnreclaim=10000 + kib, SReclaimable=20000 + 2 * kib, MemFree=max(400000 - 3 * kib, 0))
        host.write("proc", {"slabinfo": f"slabinfo - version: 2.1\n# name <active_objs>\ndentry 1 {8 * kib} 256 16 1\n"
                                        f"kmalloc-64 1 100 64 64 1\nleaky_cache 1 {kib} 1024 4 1\n"})
        return agent.status()["leaks"]

    leak = agent.wait_for_record(grow, {"state": "leaking", "reason": lambda reason: "most" in reason,
                                        "rate_bytes_per_hour": pytest.approx(8 * MIB * 3600, rel=0.3)}, pause=0.05)
    assert (leak["kind"], leak["name"], leak["pid"]) == ("host", "slab", None) and "leaky_cache" in leak["reason"]
    assert [one["id"] for one in grow() if one["state"] == "leaking"] == [leak["id"]]


def test_a_victim_of_the_oom_killer_is_in_the_metrics_unless_a_rule_ignores_it(agents, host):
    # With these, glibc overwrites what is freed.
    agent = agents(*host.options, *settings(services="[{match: {name: ignored}, ignore: true}]"),
                   env={"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=1"})
    for pid, name in enumerate(["ignored", "victim"], 1):
        host.process(pid, name)
        agent.wait_for_row("process", "--pid", pid, service=bool)
        with host.holding_reader_of("proc/meminfo"):
            host.write("proc", {"vmstat": f"pgfault 1000\noom_kill {pid}\n"})
            os.rename(host.root / f"proc/{pid}", host.root / name)
        wait_for(lambda: "oom_kill" in [row["kind"] for row in agent.dump("event", "--pid", pid)])
    agent.wait_for_samples(1)
    assert [one.labels["service"] for one in agent.metrics() if "last_oom_kill" in one.name] == ["victim@root"]


def test_a_kill_in_the_middle_of_a_sample_has_its_victim(agents, host):
    host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n"})
    host.write("sys/fs/cgroup/a", V2)
    host.process(7, "victim", cgroup="0::/a\n")
    agent = agents(*host.options)
    agent.wait_for_row("process", "--pid", 7, service=bool)
    # This file is read after the counters, and before the processes.
    with host.holding_reader_of("proc/pressure/io"):
        host.write("proc", {"vmstat": "pgfault 1000\noom_kill 1\n"})
        host.write("sys/fs/cgroup/a", {"memory.events": "oom_kill 3\n"})
        os.rename(host.root / "proc/7", host.root / "victim")
    assert wait_for(lambda: [row["pid"] for row in agent.dump("event") if row["kind"] == "oom_kill"]) == [7]


def test_a_missing_root_is_a_clear_failure(tmp_path):
    result = run("memfloord", "--store", tmp_path / "store", *settings(host__proc_root=tmp_path / "none"), status=1)
    assert "host.proc_root" in result.stderr and not (tmp_path / "store").exists()
