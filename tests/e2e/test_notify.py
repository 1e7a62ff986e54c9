"""What the agent tells a service manager. tests/packages has it under systemd itself."""
import json
import os
import select
import socket
import time

import pytest

from agent import settings
from harness import PATIENCE_S

PERIOD_S = 0.2


class Manager:
    def __init__(self, name):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(name.replace("@", "\0"))
        self.socket.settimeout(PATIENCE_S)
        self.environment = {"NOTIFY_SOCKET": name, "WATCHDOG_USEC": str(int(PERIOD_S * 1e6))}

    def receive(self):
        return dict(line.split("=", 1) for line in self.socket.recv(4096).decode().split("\n"))

    def next_state(self):
        return next(message for message in iter(self.receive, None) if "WATCHDOG" not in message)


@pytest.fixture
def manager():
    made = Manager(f"@memfloor-test-{os.urandom(8).hex()}")
    with made.socket:
        yield made


def test_it_tells_of_its_start_each_reload_and_its_stop(agents, manager, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.write_text("")
    (tmp_path / "store\nMAINPID=1").mkdir()
    (tmp_path / "store").symlink_to("store\nMAINPID=1")
    agent = agents("--config", config, env={"NOTIFY_SOCKET": manager.environment["NOTIFY_SOCKET"]})
    ready = {"READY": "1", "STATUS": f"Recording to {tmp_path}/store\\x0aMAINPID=1"}
    assert manager.receive() == ready
    for text in "interval: 1s", "interval: soon":
        config.write_text(text)
        before_us = time.monotonic_ns() // 1000
        agent.reload()
        reloading, after = manager.receive(), manager.receive()
        assert reloading["RELOADING"] == "1" and before_us <= int(reloading["MONOTONIC_USEC"]) <= time.monotonic() * 1e6
        assert after["READY"] == "1" and ("on the old settings" in after["STATUS"]) == ("soon" in text)
    agent.stop()
    assert manager.receive()["STOPPING"] == "1"


def test_the_watchdog_is_fed_between_distant_samples(agents, manager):
    agent = agents("--interval", "1h", *settings(pressure__threshold="100%"), env=manager.environment)
    manager.next_state()
    assert [manager.receive() for _ in range(5)] == [{"WATCHDOG": "1"}] * 5
    assert agent.status()["samples"] == 1


def test_the_watchdog_starves_while_sampling_is_stuck(agents, manager, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.write_text("")
    agent = agents("--config", config, "--interval", "100ms", env=manager.environment)
    manager.next_state()
    # Opening a pipe that nobody writes holds the sampling thread, while the others run on.
    config.unlink()
    os.mkfifo(config)
    agent.reload()
    assert "RELOADING" in manager.next_state()
    try:
        agent.wait_for_health(503, "stalled")
        assert not select.select([manager.socket], [], [], 0)[0]
    finally:
        config.write_text("")
    assert "READY" in manager.receive() and manager.receive() == {"WATCHDOG": "1"}


def test_a_manager_that_does_not_read_holds_up_no_sample(agents, manager):
    agent = agents("--interval", "10ms", env={**manager.environment, "WATCHDOG_USEC": "4000"})
    # Far more than the socket's queue holds.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other, pytest.raises(BlockingIOError):
        while True:
            other.sendto(b"X=1", socket.MSG_DONTWAIT, manager.socket.getsockname())
    agent.wait_for_samples(50)
    manager.socket.close()


def test_a_hook_cannot_speak_for_it(agents, manager, tmp_path):
    hook = ["sh", "-c", 'env >"$0"', str(tmp_path / "seen")]
    agent = agents(*settings(alerts__command=json.dumps(hook)), env=manager.environment)
    agent.cli("test-alert")
    manager.socket.close()
    seen = (tmp_path / "seen").read_text()
    assert "MEMFLOOR_EVENT" in seen and "NOTIFY_SOCKET" not in seen and "WATCHDOG_USEC" not in seen


@pytest.mark.parametrize("name", ["relative", "/" + "x" * 200, "/nonexistent/socket"])
def test_a_socket_that_cannot_be_used_is_a_warning(agents, name):
    agent = agents("--interval", "50ms", env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "soon"})
    agent.wait_for_samples(2)
    assert "NOTIFY_SOCKET" in agent.log or "service manager" in agent.log
