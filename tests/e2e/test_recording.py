"""What the agent records of real processes, and what the commands make of it."""
import csv
import io
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from abilities import need
from agent import settings
from harness import BUILD, MIB, NOBODY, json_lines, memfloor, wait_for

QUICK = ("--interval", "100ms")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user or mounting needs root")


def latest(agent, pid, **wanted):
    return agent.wait_for_row("process", "--pid", pid, service=bool, **wanted)


def kernel_says(pid):
    threads = [path for path in Path(f"/proc/{pid}/task").iterdir() if "RssAnon" in (path / "status").read_text()]
    status = dict(line.split(":", 1) for line in (threads[0] / "status").read_text().splitlines())
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    sizes = {"anon": "RssAnon", "file": "RssFile", "shmem": "RssShmem", "swap": "VmSwap", "vsize": "VmSize"}
    return {**{f"{key}_bytes": int(status[line].split()[0]) * 1024 for key, line in sizes.items()},
            "minor_faults": int(stat[7]), "major_faults": int(stat[9]), "threads": int(stat[17]),
            "cpu_seconds": pytest.approx((int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"), abs=0.021),
            "ppid": os.getpid(), "uid": os.getuid(), "start_ticks": int(stat[19])}


@pytest.mark.parametrize("behaviour, further_threads", [("hold", 0), ("hold", 5), ("hold-without-main", 2)])
def test_values_agree_with_proc(agents, subject, behaviour, further_threads):
    began = time.time()
    process = subject("known", behaviour, further_threads, 16)
    if behaviour == "hold-without-main":
        wait_for(lambda: ") Z " in Path(f"/proc/{process.pid}/stat").read_text())
    agent = agents(*QUICK, *settings(process__refresh="1s", process__bpf="off"))
    row = wait_for(lambda: kernel_says(process.pid).items() <= (row := latest(agent, process.pid)).items() and row)
    assert 0 < row["anon_bytes"] - (1 + further_threads) * 16 * MIB < 16 * MIB
    assert (row["name"], row["program"], Path(row["executable"]).name) == ("known",) * 3
    assert began - 2 < row["started"] < time.time() + 2 and row["cgroup"].startswith("/")


def test_host_values_agree_with_proc_and_every_sample_has_a_row(agents, subject):
    sleeper = subject("sleeper", "hold", 0, 1)
    agent = agents(*QUICK)
    agent.wait_for_samples(8)
    agent.stop()
    host = agent.dump("host")
    assert [row["time"] for row in agent.dump("process", "--pid", sleeper.pid)] == [row["time"] for row in host]
    assert host[-1]["mem_total_bytes"] == int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert host[-1]["cpus"] == os.sysconf("SC_NPROCESSORS_ONLN")
    assert host[-1]["minor_faults"] > host[0]["minor_faults"] and host[-1]["cpu_idle_seconds"] > 0
    middle = agent.dump("host", "-b", f"{host[2]['time']:.3f}", "-e", f"{host[4]['time']:.3f}")
    assert middle == host[2:5]
    outside = agent.cli("dump", "host", "-e", "2001-01-01 00:00")
    assert not outside.stdout and "the recording runs from" in outside.stderr


def test_starts_execs_and_exits_are_events_and_a_new_title_is_none(agents, subject, spawn):
    agent = agents(*QUICK)
    agent.wait_for_samples(3)
    titled = subject("titled", "retitle", stdin=subprocess.PIPE)
    wrapper = spawn("sh", "-c", "read go; exec sleep 600", stdin=subprocess.PIPE)
    first = latest(agent, titled.pid, name="titled")
    latest(agent, wrapper.pid, name="sh")
    for process in titled, wrapper:
        process.stdin.write(b"idle in query\n")
        process.stdin.flush()
    assert latest(agent, titled.pid, name="idle in query")["service"] == first["service"]
    assert latest(agent, wrapper.pid, name="sleep")["program"] == "sleep"
    assert agent.dump("process", "--pid", wrapper.pid)[0]["name"] != "sleep"
    # Neither is reaped yet: a zombie has exited.
    for process, kinds in (titled, ["start", "exit"]), (wrapper, ["start", "exec", "exit"]):
        process.send_signal(signal.SIGKILL)
        events = wait_for(lambda: (rows := agent.dump("event", "--pid", process.pid))[-1]["kind"] == "exit" and rows)
        # The agent may also have caught it between its fork and its first exec.
        assert [event["kind"] for event in events] in (kinds, ["start", "exec", *kinds[1:]])


def test_hostile_names_stay_text_everywhere(agents, subject):
    names = [b"a) R 1 (b\nc", b"\x1b[2J<script>", b'=1+1,"x"', b"cut\xe6\x97", b"cut\xe6\x98", b"back\\x2dslash"]
    pids = [subject(name, "hold", 0, 1).pid for name in names]
    agent = agents(*QUICK)
    rows = [latest(agent, pid) for pid in pids]
    assert [row["name"] for row in rows] == ["a) R 1 (b\nc", "\x1b[2J<script>", '=1+1,"x"', "cut\ufffd\ufffd",
                                             "cut\ufffd\ufffd", "back\\x2dslash"]
    assert all(row["threads"] == 1 and row["anon_bytes"] > MIB for row in rows)
    text = agent.cli("dump", "process").stdout
    assert "\x1b" not in text and "\\x1b[2J<script>" in text and "(b\\x0ac" in text
    table = list(csv.DictReader(io.StringIO(agent.cli("dump", "process", "--format", "csv").stdout)))
    assert "'=1+1,\"x\"" in {row["name"] for row in table} and all(None not in row for row in table)
    agent.wait_for_samples(1)
    counts = {one.labels["service"].split("@")[0]: one.value for one in agent.metrics()
              if one.name == "memfloor_service_processes"}
    assert counts["cut\ufffd\ufffd"] == 2 and counts['=1+1,"x"'] == counts["back\\x2dslash"] == 1


@pytest.mark.parametrize("on_request", [False, True])
def test_the_store_is_private_and_has_arguments_only_on_request(agents, subject, on_request):
    process = subject("secretive", "hold", 0, 1, "--password=in-argument", env={"TOKEN": "in-environment"})
    agent = agents(*QUICK, *settings(process__record_arguments=on_request))
    assert ("in-argument" in (latest(agent, process.pid)["arguments"] or "")) == on_request
    assert all(path.stat().st_mode & 0o007 == 0 for path in (agent.store, *agent.store.iterdir()))
    agent.stop()
    stored = b"".join(path.read_bytes() for path in agent.store.iterdir())
    assert (b"in-argument" in stored) == on_request and b"in-environment" not in stored


def test_counters_are_recorded_by_name(agents, subject):
    need("counters on all CPUs")
    agent = agents(*QUICK, *settings(pmc__events="page-faults,cpu-clock,no-such-event"))
    pmc = agent.status()["collectors"]["pmc"]
    assert pmc["state"] == "partial" and "no-such-event" in pmc["reason"]
    agent.wait_for_samples(2)
    before = wait_for(lambda: [row for row in agent.dump("host") if row["pmc_page_faults"] is not None])[-1]
    subject("faulting", "leak-mappings", 8192)
    after = wait_for(lambda: (row := agent.dump("host")[-1])["pmc_page_faults"] > before["pmc_page_faults"] + 4000
                     and row["time"] > before["time"] + 2 and row)
    cpu_seconds = (after["pmc_cpu_clock"] - before["pmc_cpu_clock"]) / 1e9
    assert 0.5 < cpu_seconds / (after["time"] - before["time"]) / after["cpus"] < 1.5
    assert {one.labels["event"] for one in agent.metrics() if "pmc" in one.name} == {"page-faults", "cpu-clock"}


@as_root
@pytest.mark.parametrize("hidepid", [False, True])
def test_without_privileges_it_records_what_it_can_see(agents, subject, hidepid):
    home = Path(os.environ.get("TMPDIR", "/tmp")) / f"unprivileged-{hidepid}"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    program = shutil.copy(BUILD / "memfloord", home)
    remount = "mount -t proc -o hidepid=2 proc /proc && " if hidepid else ""
    prefix = ("unshare", "--mount", "sh", "-c",
              f'{remount}exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"', "sh")
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("this machine allows no mount namespace or no second user")
    others = subject("others", "hold", 0, 8)
    agent = agents(*QUICK, *settings(pmc__events="page-faults"), store=home / "store", program=program, prefix=prefix)
    assert latest(agent, agent.process.pid)["uid"] == NOBODY
    status = agent.status()
    if hidepid:
        assert status["collectors"]["process"]["state"] == "partial" and "hidepid" in agent.cli("leaks").stdout
        assert not agent.dump("process", "--pid", others.pid)
    else:
        row = latest(agent, others.pid)
        assert row["anon_bytes"] > 8 * MIB and row["executable"] is None and row["program"] == "others"
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
        assert status["collectors"]["pmc"]["state"] == "denied"


def test_only_under_keeps_to_one_tree(agents, subject, spawn):
    subject("outsider", "hold", 0, 1)
    tree = spawn("sh", "-c", "sleep 600 & wait")
    agent = agents(*QUICK, *settings(process__only_under=tree.pid))
    wait_for(lambda: "sleep" in {row["name"] for row in agent.dump("process")})
    assert {row["name"] for row in agent.dump("process")} == {"sh", "sleep"}


def test_a_long_interval_is_named_as_what_delays_the_verdicts(agents):
    agent = agents("--interval", "10m")
    wait_for(lambda: agent.cli("mark", "a sample") and "watched for" in agent.cli("leaks").stdout)
    assert "fewer than 10 samples, at one every 10m" in agent.cli("leaks").stdout


def test_status_and_doctor_with_and_without_an_agent(agents, tmp_path):
    agent = agents(*settings(collectors__psi="off"))
    wait_for(lambda: agent.cli("mark", "a sample") and "watched for less than 20m" in agent.cli("leaks").stdout)
    assert "running" in agent.cli("status").stdout and "No leaks" in agent.cli("leaks").stdout
    live, = json_lines(agent.cli("status", "--json").stdout)
    assert live["running"] and live["collectors"]["psi"] == {"state": "disabled", "reason": "collectors.psi is off"}
    checks = {line["check"]: line for line in json_lines(agent.cli("doctor", "--json").stdout)}
    assert checks["process"]["state"] == checks["agent"]["state"] == "ok" and set(live["collectors"]) < set(checks)
    assert all(check["reason"] and check["remedy"] for check in checks.values() if check["state"] != "ok")
    agent.stop()
    stored, = json_lines(agent.cli("status", "--json").stdout)
    assert not stored["running"] and stored.keys() == live.keys() and stored["recording"]["samples"] >= 2
    assert "no agent is running" in agent.cli("status").stdout and "Start memfloord" in agent.cli("doctor").stdout
    assert "No such file" in memfloor("leaks", "--store", tmp_path / "none", status=1).stderr


def test_an_empty_store_gives_no_rows_and_wrong_usage_is_named(tmp_path):
    for command in ("dump", "host"), ("dump", "process"), ("dump", "cgroup"), ("dump", "event"), ("leaks", "--all"):
        assert memfloor(*command, "--json", "--store", tmp_path).stdout == ""
    for args, complaint in ((("memory",), "host, process"), (("host", "--format", "xml"), "text, csv or json"),
                            (("host", "-b", "teatime"), "teatime"), (("host", "--pid", "1"), "--pid goes with"),
                            (("host", "-b", "1h ago", "-e", "2h ago"), "after the end")):
        assert complaint in memfloor("dump", *args, "--store", tmp_path, status=2).stderr
