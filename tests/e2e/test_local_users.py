"""What a local user learns from the port: no more than /proc would tell them, unless they may read the store."""
import os
import re
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from abilities import need
from agent import settings
from credentials import Credentials
from harness import BUILD, NOBODY, wait_for

OUTER = "192.0.2.1"
PATHS = ("/healthz", "/metrics", "/status", "/api/v1/incidents", "/")
EVERYTHING, METRICS, HEALTH = [200] * 5, [200, 200, 403, 403, 403], [200, 403, 403, 403, 403]
# Only where later samples are needed: at this pace, a busy machine makes /healthz tell of a stall.
QUICK = ("--interval", "100ms")
# No user database knows these.
USER, READERS, PROC_READERS = 54321, 54322, 54323
# Runs a command on a kernel without netlink, as far as it can tell.
WITHOUT_NETLINK = (sys.executable, "-c", """
import ctypes, errno, os, socket, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
is_netlink = (ctypes.c_uint32 * 2 * 3)((0, 4), (socket.AF_NETLINK, 0))
assert 0 == seccomp.seccomp_rule_add_array(rules, 0x50000 | errno.EAFNOSUPPORT,
                                           seccomp.seccomp_syscall_resolve_name(b"socket"), 1, is_netlink)
assert 0 == seccomp.seccomp_load(rules)
os.execv(sys.argv[1], sys.argv[1:])
""")


def user(*groups, uid=USER, gid=USER):
    return ("setpriv", "--reuid", uid, "--regid", gid,
            f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups")


class Host:
    """A network, a /proc and an init of the test's own."""

    def __init__(self, holder, agents, store):
        self.inside = ["nsenter", *(f"--{kind}=/proc/{holder.pid}/ns/{name}" for kind, name in
                                    (("net", "net"), ("mount", "mnt"), ("pid", "pid_for_children")))]
        self.holder, self.agents, self.store = holder, agents, store

    def run(self, *command):
        return subprocess.run([*self.inside, *map(str, command)], stdout=subprocess.PIPE, text=True, check=True).stdout

    def start(self, *args, listen="127.0.0.1:0", prefix=()):
        self.agent = self.agents(*args, store=self.store, listen=listen, prefix=[*self.inside, *prefix])
        self.url = urlsplit(self.agent.url)

    def curl(self, who, *options, address="127.0.0.1", paths=PATHS):
        urls = [f"{self.url.scheme}://{address}:{self.url.port}{path}" for path in paths]
        return self.run(*who, "curl", "-q", "-s", "-g", "-k", "--noproxy", "*", *options, *urls)

    def codes(self, who, *options, **where):
        return list(map(int, self.curl(who, "-w", "%{http_code} ", *["-o", os.devnull] * 5, *options, **where).split()))

    def signal(self, number):
        """nsenter would not pass it on."""
        pid = self.agent.process.pid
        with open(f"/proc/{pid}/task/{pid}/children") as children:
            os.kill(int(children.read()), number)

    def stop(self):
        self.signal(signal.SIGTERM)
        # It stops itself when the agent is stopped.
        self.agent.process.send_signal(signal.SIGCONT)
        self.agent.process.wait(120)


@pytest.fixture
def host(spawn, agents, tmp_path):
    holder = spawn("unshare", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
                   f"ip link set lo up && ip address add {OUTER}/32 dev lo && echo ready && exec sleep 600",
                   stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})
    if holder.stdout.readline() != b"ready\n" or subprocess.run([*map(str, user()), "true"]).returncode:
        pytest.skip("this machine allows no namespaces or no second user")
    store = tmp_path / "store"
    store.mkdir()
    os.chown(store, 0, READERS)
    store.chmod(0o2750)
    made = Host(holder, agents, store)
    yield made
    made.stop()


@pytest.mark.parametrize("listen, addresses, prefix", [
    ("127.0.0.1:0", ["127.0.0.1", "[::ffff:127.0.0.1]"], ()),
    ("[::]:0", ["127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"], ()),
    ("[::]:0", ["127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"], WITHOUT_NETLINK),
], ids=["ipv4", "ipv6", "without-netlink"])
def test_root_and_the_stores_group_get_everything_and_others_the_metrics(host, listen, addresses, prefix):
    host.start(listen=listen, prefix=prefix)
    for address in addresses:
        for who in (), user(PROC_READERS, READERS), user(gid=READERS):
            assert host.codes(who, address=address) == EVERYTHING
        for who in user(), user(PROC_READERS), user(uid=READERS):
            assert host.codes(who, address=address) == METRICS


def test_a_refusal_says_how_to_get_access(host):
    host.start()
    assert f"usermod -aG {READERS} USER" in host.curl(user(), paths=["/"])
    for route in "series", "subjects?order=io", "subjects?kind=netns", "memory":
        assert host.curl(user(), paths=[f"/api/v1/{route}"]).startswith('{"error":"only root')


def test_access_follows_the_store_and_the_process_that_asks(host, spawn):
    host.start()
    member = spawn(*host.inside, *user(READERS), "sh", "-c", "echo && exec cat", stdin=subprocess.PIPE,
                   stdout=subprocess.PIPE)
    member.stdout.readline()
    assert host.codes(user()) == METRICS
    member.communicate()
    host.store.chmod(0o700)
    assert host.codes(user(READERS)) == METRICS


def test_the_owner_of_the_store_gets_everything(host):
    os.chown(host.store, NOBODY, READERS)
    # The capability is only to reach the build and the store, wherever they are.
    host.start(prefix=[*user(uid=NOBODY, gid=NOBODY), "--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"])
    assert host.codes(()) == host.codes(user(uid=NOBODY)) == host.codes(user(READERS)) == EVERYTHING
    assert host.codes(user()) == METRICS


def test_a_user_namespace_makes_nobody_root_or_the_owner(host):
    host.start(prefix=("unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"))
    # To this agent, every user but root has its own ID.
    assert host.codes(user()) == METRICS
    assert host.codes((*user(), "unshare", "--map-root-user")) == METRICS


@pytest.mark.parametrize("prefix", [(), WITHOUT_NETLINK], ids=["netlink", "without-netlink"])
def test_a_socket_that_was_closed_is_not_roots(host, prefix):
    """The kernel gives user 0 for it. Its answer can be seen only on the wire."""
    host.start(prefix=prefix)
    assert host.run(sys.executable, "-c", f"""
import os, signal, socket, time
wire = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
wire.settimeout(120)
agent = next(int(pid) for pid in os.listdir("/proc") if pid.isdigit() and "memfl" in open(f"/proc/{{pid}}/comm").read())
os.kill(agent, signal.SIGSTOP)
# Its other threads run on until the main one has taken the signal.
while ") T " not in open(f"/proc/{{agent}}/stat").read():
    time.sleep(0.01)
os.seteuid({USER})
with socket.create_connection(("127.0.0.1", {host.url.port})) as client:
    client.sendall(b"GET /status HTTP/1.0\\r\\n\\r\\n")
while open("/proc/net/tcp").read().count(" 05 ") == 0:
    time.sleep(0.01)
os.seteuid(0)
os.kill(agent, signal.SIGCONT)
while b"HTTP/1.1 " not in (packet := wire.recv(65536)):
    pass
print(packet.split(b"HTTP/1.1 ")[1][:3].decode())
""") == "403\n"


def test_metrics_close_while_proc_hides_processes(host):
    # As under systemd or in a container, the agent has a /proc of its own, which hides nothing.
    host.start(listen="0.0.0.0:0", prefix=("unshare", "--mount-proc"))
    for hidepid in "1", "2", "noaccess", "invisible", "ptraceable":
        host.run("mount", "-o", f"remount,hidepid={hidepid},gid={PROC_READERS}", "/proc")
        assert host.codes(user()) == host.codes(user(), address=OUTER) == HEALTH
        assert host.codes(user(), "--interface", "lo", address=OUTER) == HEALTH
        assert host.codes(user(PROC_READERS)) == (HEALTH if hidepid == "ptraceable" else METRICS)
        assert host.codes(()) == host.codes(user(READERS)) == EVERYTHING
    assert "hidepid" in host.curl(user(), paths=["/metrics"])
    host.run("mount", "-o", "remount,hidepid=0", "/proc")
    assert host.codes(user()) == host.codes(user(), address=OUTER) == METRICS


def test_a_configured_proc_root_that_hides_processes_closes_the_metrics(host, tmp_path):
    host.run("mount", "--mkdir", "-t", "proc", "proc", tmp_path / "other proc")
    host.start(*settings(host__proc_root=tmp_path / "other proc"))
    assert host.codes(user()) == METRICS
    host.run("mount", "-o", "remount,hidepid=2", tmp_path / "other proc")
    host.signal(signal.SIGHUP)
    host.agent.wait_for_log("reloaded")
    assert host.codes(user()) == HEALTH


def test_hidepid_does_not_keep_another_host_from_scraping(host):
    host.run("sh", "-ec", """PATH=$PATH:/usr/sbin:/sbin
        mount -t tmpfs tmpfs /run; ip netns add other; ip link add near type veth peer name far netns other
        ip address add 198.51.100.1/24 dev near; ip link set near up
        ip -n other address add 198.51.100.2/24 dev far; ip -n other link set far up
        mount -o remount,hidepid=2 /proc""")
    host.start(listen="0.0.0.0:0")
    other = "nsenter", "--net=/run/netns/other"
    assert host.codes(other, address="198.51.100.1") == METRICS
    host.agent.cli("mark", "a sample")
    wait_for(lambda: "build_id=" in host.curl(other, address="198.51.100.1", paths=["/metrics"]))
    assert host.codes(user(), address="198.51.100.1") == HEALTH


def test_tokens_tls_and_public_keep_their_meaning(host, tmp_path):
    credentials = Credentials(tmp_path / "credentials")
    host.run("mount", "-o", "remount,hidepid=2", "/proc")
    host.start(*settings(http__cert_file=credentials.cert_file, http__key_file=credentials.key_file))
    assert host.codes(user()) == HEALTH and host.codes(user(READERS)) == EVERYTHING
    host.stop()
    host.start(*credentials.options)
    assert host.codes(user()) == [200, 401, 401, 401, 401]
    assert host.codes(()) == host.codes(user(READERS)) == [200, 200, 401, 401, 401]
    assert host.codes(user(), "-H", f"Authorization: Bearer {credentials.token}") == EVERYTHING
    host.stop()
    host.start(*settings(http__public="all"))
    assert host.codes(user()) == EVERYTHING


def test_the_open_metrics_lack_what_only_a_process_owner_may_read(host):
    host.start(*QUICK, *settings(detector__min_duration="2s"))
    # Over 64 descriptors, so that they are counted.
    host.run("bash", "-c", f"for _ in {{1..80}}; do exec {{fd}}</dev/null; done; "
                           f"{BUILD}/tests/programs/subject leak 8192 >/dev/null &")

    def series(who):
        return [line for line in host.curl(who, paths=["/metrics"]).splitlines() if "subject@root" in line]

    def has(lines, name, label=""):
        return any(line.startswith(f"memfloor_{name}{{") and label in line for line in lines)

    wait_for(lambda: has(lines := series(user(READERS)), "leak_incidents", "build_id") and has(lines, "service_fds"))
    lines = series(user())
    assert has(lines, "leak_incidents") and has(lines, "program_info") and has(lines, "service_anon_bytes")
    assert not has(lines, "service_fds") and "build_id" not in "".join(lines)
    assert has(lines, "service_cpu_seconds_total") and has(series(user(READERS)), "service_written_bytes_total")
    assert not re.search(r"^memfloor_(service_(read|written|children_io)_|filesystem_|netns_)",
                         host.curl(user(), paths=["/metrics"]), re.M)


def test_the_open_metrics_lack_the_performance_counters(host):
    need("counters on all CPUs")
    host.start(*QUICK, *settings(pmc__events="page-faults"))
    wait_for(lambda: "\nmemfloor_pmc_events_total{" in host.curl(user(READERS), paths=["/metrics"]))
    metrics = host.curl(user(), paths=["/metrics"])
    assert "\nmemfloor_host_mem_total_bytes" in metrics and "\nmemfloor_pmc_" not in metrics
