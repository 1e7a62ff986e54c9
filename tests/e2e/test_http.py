"""The HTTP server, and reloading."""
import os
import resource
import socket
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from fake_host import FakeHost
from harness import MIB, SANITIZED, anonymous_bytes, run, wait_for

QUICK = ("--interval", "50ms")


def address(agent):
    url = urlsplit(agent.url)
    return url.hostname, url.port


def test_it_is_read_only_and_answers_only_to_this_machines_names(agents):
    agent = agents()
    assert {"version", "collectors", "leaks"} <= agent.status().keys()
    assert agent.get("/healthz", method="HEAD") == (200, "")
    assert agent.get("/status", method="POST", data=b"x")[0] == 405
    assert agent.get("/nothing")[0] == agent.get("/status%00x")[0] == 404
    assert agent.get("/status", headers={"Host": "rebound.example"})[0] == 403
    assert agent.get("/status", headers={"Host": "localhost:1"})[0] == 200


def test_metrics_have_every_host_field_and_no_pid(agents):
    agent = agents(*QUICK)
    agent.wait_for_store(more=2)
    row = agent.dump("host")[-1]
    agent.wait_for_samples(1)
    names = {one.name.removesuffix("_total") for one in agent.metrics()}
    known = {key for key, value in row.items() if value is not None and key != "time" and not key.startswith("pmc_")}
    assert {f"memfloor_host_{key}" for key in known} <= names
    assert not any("pid" in one.labels for one in agent.metrics())


def test_slow_and_idle_clients_are_not_waited_for(agents):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
    agent = agents(*QUICK)
    with ExitStack() as clients:
        for number in range(1000):
            client = clients.enter_context(socket.create_connection(address(agent)))
            client.sendall([b"", b"GET /met", b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20][number % 3])
        agent.wait_for_samples(20)
        agent.wait_for_health()
        # The last is a silent one. Nothing has waited for its time-out.
        with pytest.raises(BlockingIOError):
            client.recv(1, socket.MSG_DONTWAIT)


def test_with_listening_off_it_has_no_network_socket(agents):
    agent = agents(listen="off")
    assert "running" in agent.cli("status").stdout
    links = [os.path.realpath(path) for path in Path(f"/proc/{agent.process.pid}/fd").iterdir()]
    inodes = {link.split("[")[1].rstrip("]") for link in links if "socket:" in link}
    network = {line.split()[9] for name in ("tcp", "tcp6", "udp", "udp6") if Path("/proc/net", name).exists()
               for line in Path("/proc/net", name).read_text().splitlines()}
    assert inodes and not inodes & network


def test_a_port_in_use_is_a_clear_failure(agents, tmp_path):
    host, port = address(agents(*QUICK))
    result = run("memfloord", "--store", tmp_path / "other", "--listen", f"{host}:{port}", status=1)
    assert "Address already in use" in result.stderr and "--listen" in result.stderr


def test_a_reload_applies_a_good_file_and_keeps_the_old_settings_on_a_bad_one(agents, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.write_text("interval: 1h\nhttp: {listen: '127.0.0.1:0'}\n")
    agent = agents("--config", config, "--set", "collectors.psi=off", listen=None)
    first_url = agent.url

    config.write_text("interval: 50ms\ncollectors: {psi: on, cgroup: off}\nhttp: {listen: '127.0.0.2:0'}\n")
    agent.reload()
    agent.wait_for_log("reloaded")
    agent.wait_for_samples(3)
    status = agent.status()
    assert agent.url != first_url and status["interval_seconds"] == 0.05
    assert status["collectors"]["psi"]["state"] == status["collectors"]["cgroup"]["state"] == "disabled"
    agent.wait_for_store()
    assert "reload" in [row["kind"] for row in agent.dump("event")] and not agent.dump("event", "--pid", os.getpid())

    config.write_text("interval: 1h\nintervall: 5s\n")
    agent.reload()
    agent.wait_for_log("keeping the old settings")
    agent.wait_for_samples(3)
    assert "memfloor.yaml:2:1" in agent.status()["reload_error"] and "refused" in agent.cli("status").stdout


def test_a_programs_counters_do_not_fall_when_a_process_exits(agents, subject):
    def faults():
        return sum(one.value for one in agent.metrics()
                   if one.name == "memfloor_service_minor_faults_total" and one.labels["program"] == "worker")

    workers = [subject("worker", "hold", 0, 8) for _ in range(2)]
    agent = agents("--interval", "50ms")
    expected = sum(int(open(f"/proc/{worker.pid}/stat").read().rsplit(")")[-1].split()[7]) for worker in workers)
    wait_for(lambda: faults() >= expected)
    before = faults()
    workers[0].kill()
    workers[0].wait()
    agent.wait_for_samples(3)
    assert before <= faults() < 1.1 * expected


@pytest.mark.skipif(SANITIZED, reason="the heap is ASan's")
def test_the_memory_of_a_large_query_goes_back_to_the_system(agents, tmp_path):
    host = FakeHost(tmp_path / "host")
    for pid in range(1000, 5000):
        host.process(pid, f"worker{pid}")
    agent = agents(*host.options, "--interval", "200ms")
    agent.wait_for_store(5)
    before = anonymous_bytes(agent.process.pid)
    assert agent.get("/api/v1/subjects?limit=500")[0] == 200
    wait_for(lambda: anonymous_bytes(agent.process.pid) < before + MIB)
