"""Clients that hold connections, however many and in whatever way, keep nobody else out."""
import os
import resource
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agent import settings
from credentials import Credentials
from harness import MIB, NOBODY, PATIENCE_S, SANITIZED, wait_for

# A third of the agent's descriptors are for clients.
FEW_FILES, PLACES = ("prlimit", "--nofile=900"), 300
GET = b"GET %s HTTP/1.1\r\nHost: localhost\r\n"
OPENINGS = {
    "silent": b"",
    "header": GET % b"/status" + b"X: ",
    "body": GET % b"/status" + b"Transfer-Encoding: chunked\r\n\r\n1;",
    "keep-alive": GET % b"/healthz" + b"\r\n",
    "unread-metrics": (GET % b"/metrics" + b"\r\n") * 100,
    "unread-page": (GET % b"/page.js" + b"\r\n") * 100,
}
# Well below the 10 s after which an idle connection makes way by itself.
ANSWER_S = 6
ESTABLISHED = b"\1"


@pytest.fixture(autouse=True)
def descriptors():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8192), most))


def address(agent):
    url = urlsplit(agent.url)
    return url.hostname, url.port


def connect(where, opening):
    client = socket.socket(socket.AF_INET if isinstance(where, tuple) else socket.AF_UNIX)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(PATIENCE_S)
    client.connect(where)
    try:
        client.sendall(opening)
    except ConnectionError:
        pass
    return client


@contextmanager
def crowd(where, opening, size):
    """Clients that send the opening, read nothing, and come back as soon as they find that they were dropped."""
    clients, is_over = [connect(where, opening) for _ in range(size)], threading.Event()

    def keep_up():
        while not is_over.wait(0.001):
            for number, client in enumerate(clients):
                if client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1) != ESTABLISHED:
                    client.close()
                    clients[number] = connect(where, opening)

    thread = threading.Thread(target=keep_up)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        for client in clients:
            client.close()


def status_of(agent, path):
    client = (HTTPSConnection(*address(agent), context=ssl._create_unverified_context(), timeout=ANSWER_S)
              if agent.url.startswith("https") else HTTPConnection(*address(agent), timeout=ANSWER_S))
    try:
        client.request("GET", path)
        reply = client.getresponse()
        reply.read()
        return reply.status
    finally:
        client.close()


def descriptors_of(agent):
    return len(list(Path(f"/proc/{agent.process.pid}/fd").iterdir()))


@pytest.mark.parametrize("kind", OPENINGS)
def test_a_crowd_that_holds_connections_does_not_block_healthz(agents, kind):
    agent = agents(prefix=FEW_FILES)
    with crowd(address(agent), OPENINGS[kind], 2 * PLACES):
        assert [status_of(agent, "/healthz") for _ in range(5)] == [200] * 5
        if not kind.startswith("unread"):
            assert status_of(agent, "/metrics") == status_of(agent, "/api/v1/recording") == 200
        assert descriptors_of(agent) < PLACES + 150


def test_with_the_usual_limits_memory_and_descriptors_are_bounded(agents):
    agent = agents()
    with crowd(address(agent), OPENINGS["header"] + b"x" * 7000, 3000):
        assert status_of(agent, "/healthz") == status_of(agent, "/metrics") == 200
        assert descriptors_of(agent) < 2350
    peak = Path(f"/proc/{agent.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    assert SANITIZED or int(peak) * 1024 < 64 * MIB


def test_unfinished_tls_handshakes_do_not_block_healthz(agents, tmp_path):
    credentials = Credentials(tmp_path / "credentials")
    agent = agents(*settings(http__cert_file=credentials.cert_file, http__key_file=credentials.key_file))
    with ExitStack() as clients:
        for _ in range(600):
            clients.enter_context(connect(address(agent), b"\x16\x03\x01\x02\x00\x01"))
        assert status_of(agent, "/healthz") == 200


@pytest.mark.parametrize("kind", ["header", "unread-page"])
def test_a_slow_download_outlasts_a_crowd(agents, kind):
    agent = agents(prefix=FEW_FILES)
    whole = agent.get("/page.js")[1].encode()
    with connect(address(agent), GET % b"/page.js" + b"\r\n") as slow:
        reply = HTTPResponse(slow)
        reply.begin()
        with crowd(address(agent), OPENINGS[kind], 2 * PLACES):
            assert status_of(agent, "/healthz") == 200
        assert reply.read() == whole


def test_a_crowd_pushes_out_only_its_own_users_connections(agents):
    if os.geteuid() != 0:
        pytest.skip("a second user takes root")
    agent = agents(prefix=FEW_FILES)
    where = address(agent)
    os.seteuid(NOBODY)
    try:
        slow = connect(where, GET % b"/healthz")
    finally:
        os.seteuid(0)
    with slow, crowd(where, OPENINGS["header"], 2 * PLACES):
        assert status_of(agent, "/healthz") == 200
        slow.sendall(b"\r\n")
        assert slow.recv(12) == b"HTTP/1.1 200"


def test_it_reloads_and_stops_amid_a_crowd(agents, tmp_path):
    credentials = Credentials(tmp_path / "credentials")
    agent = agents(*credentials.token_options, prefix=FEW_FILES)
    with ExitStack() as clients:
        for reloads in range(1, 4):
            for _ in range(2 * PLACES):
                clients.enter_context(connect(address(agent), OPENINGS["unread-metrics"]))
            credentials.renew()
            agent.reload()
            agent.wait_for_log("reloaded", reloads)
            assert status_of(agent, "/healthz") == 200
        agent.stop()


def test_answers_that_nobody_reads_are_bounded_in_bytes(agents):
    agent = agents()
    places = 16 * MIB // len(agent.get("/page.js")[1])
    with ExitStack() as clients:
        for _ in range(2 * places):
            assert clients.enter_context(connect(address(agent), GET % b"/page.js" + b"\r\n")).recv(1)
        assert descriptors_of(agent) < places + 150


def test_slow_readers_do_not_fill_the_apis_queue(agents):
    agent = agents()
    with ExitStack() as clients:
        for _ in range(30):
            client = clients.enter_context(connect(address(agent), (GET % b"/api/v1/series" + b"\r\n") * 2000))
            assert client.recv(12) == b"HTTP/1.1 200"
            wait_for(lambda: not agent.thread("api"))
        assert status_of(agent, "/api/v1/recording") == 200


def test_a_crowd_on_the_stores_socket_does_not_block_the_commands(agents, monkeypatch):
    agent = agents()
    monkeypatch.chdir(agent.store)
    with ExitStack() as clients:
        for _ in range(200):
            clients.enter_context(connect("agent.sock", OPENINGS["header"]))
        agent.cli("mark", "deploy")
