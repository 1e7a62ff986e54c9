"""The portable tarballs: in a root that holds only BusyBox, on this host, under systemd, and on arm64."""
import http.server
import json
import os
import pty
import select
import shutil
import ssl
import subprocess
import threading
from pathlib import Path

import pytest

import machine
from debian_root import ARCHIVE, ENVIRONMENT, Root, output
from harness import BUILD, SOURCE, json_lines, wait_for
from installed import CONFIG, QUICK, STORE, check_that_it_names_a_leak, names_the_leak, package
from systemd_guest import Guest

# A blank, a colon and a dollar sign each mean something in a library's search path.
PLACE = "/srv/an odd: $LIB place"


def tarball(cpu="x86_64"):
    return package(f"memfloor-*-linux-{cpu}.tar.gz")


class BareRoot(Root):
    """It shares the test's network, for the servers on loopback."""

    def __init__(self, path):
        self.path = path
        for folder in "usr/bin", "usr/local/bin", "proc", "sys", "dev", "tmp", "etc/memfloor", PLACE:
            (self / folder).mkdir(parents=True)
        shutil.copy(shutil.which("busybox"), self / "usr/bin")
        shutil.copy(tarball(), self / "tmp/memfloor.tar.gz")
        output("cp", "-a", "/dev/null", self / "dev")
        output("chroot", path, "/usr/bin/busybox", "--install", "-s", "/usr/bin")
        self.sh(f"cd '{PLACE}' && tar -xzf /tmp/memfloor.tar.gz && mv memfloor-* it && "
                'ln -s "$PWD"/it/bin/* /usr/local/bin')

    @property
    def prefix(self):
        return [word for word in super().prefix if word != "--net"]


@pytest.fixture
def bare(tmp_path):
    return BareRoot(tmp_path / "root")


@pytest.fixture
def agent(bare, spawn):
    def start(**settings):
        bare.write(CONFIG, json.dumps({"interval": "250ms", "http.listen": "off", **settings}))
        process = spawn(*bare.prefix, "memfloord", stderr=subprocess.PIPE, text=True)
        assert any("recording every" in line for line in process.stderr)
        return process
    return start


@pytest.fixture
def server(tmp_path):
    """Serves HTTPS on loopback as pager.test, and keeps the paths that are asked for."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.server.paths.append(self.path)
            self.send_response(204 if self.command == "POST" else 404)
            self.end_headers()
        do_GET = do_POST

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.paths, made.certificate, made.url = [], tmp_path / "cert.pem", f"https://pager.test:{made.server_port}"
        output("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=pager.test", "-addext",
               "subjectAltName=DNS:pager.test", "-keyout", tmp_path / "key.pem", "-out", made.certificate)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(made.certificate, tmp_path / "key.pem")
        made.socket = context.wrap_socket(made.socket, server_side=True)
        threading.Thread(target=made.serve_forever, daemon=True).start()
        yield made
        made.shutdown()


def test_with_only_busybox_it_flags_and_names_a_leak(bare, spawn, tmp_path):
    check_that_it_names_a_leak(spawn, bare.prefix, bare / CONFIG, tmp_path)
    assert list((bare / STORE).glob("segment-*.db"))
    leak, = json_lines(bare.sh("memfloor leaks --all --json"))
    # The event's name is encoded by libpfm4, which is opened at run time.
    assert leak["inspection"]["events_per_second"]["page-faults"] > 0 and leak["build_id"]
    assert json_lines(bare.sh(f"memfloor dump process --json --pid {leak['pid']}"))[0]["user"] == "0"


def test_it_keeps_its_names_and_leaves_nothing_to_hooks_or_watched_commands(bare, agent):
    process = agent(**{"alerts.command": ["sh", "-c", "env >/tmp/hook"]})
    proc = Path(f"/proc/{process.pid}")
    assert ((proc / "comm").read_text(), (proc / "cmdline").read_text()) == ("memfloord\n", "memfloord\0")
    assert os.readlink(proc / "exe").endswith(f"{PLACE}/it/libexec/memfloor/memfloord")
    bare.sh("memfloor test-alert")
    plain = set(bare.sh("sh -c env").splitlines())
    hooked = {line for line in (bare / "tmp/hook").read_text().splitlines() if not line.startswith("MEMFLOOR_")}
    assert {line.split("=")[0] for line in hooked} <= {line.split("=")[0] for line in plain}
    inherited = "sh -c 'env | grep -v ^_= | grep -v ^SHLVL; ls /proc/self/fd'"
    own = "export LOCPATH=/mine; "
    assert bare.sh(f"{own} memfloor watch -- {inherited} 2>/dev/null || true").startswith(bare.sh(own + inherited))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_it_reads_a_table_in_each_encoding(bare, encoding):
    rows = "".join(f"{1700000000 + 60 * minute},{100 + minute}\n" for minute in range(600))
    (bare / "tmp/table.csv").write_text("time,café_rss_mb\n" + rows, encoding)
    said = bare.sh("memfloor analyze /tmp/table.csv 2>&1 || true")
    assert "leaking" in said and "café" in said, said


def test_it_knows_a_file_by_its_magic(bare):
    assert "compressed; use zcat" in bare.sh("! memfloor analyze /tmp/memfloor.tar.gz 2>&1")


def test_it_draws_its_screen_without_the_hosts_terminfo_or_locales(bare, agent, spawn):
    agent()
    near, far = pty.openpty()
    screen = spawn(*bare.prefix, "TERM=tmux-256color", "LANG=de_DE.UTF-8", "LINES=30", "COLUMNS=120", "memfloor", "top",
                   stdin=far, stdout=far)
    drawn = bytearray()

    def is_drawn():
        drawn.extend(os.read(near, 65536) if select.select([near], [], [], 0)[0] else b"")
        return b"memfloord" in drawn and any("\u2500" <= letter <= "\u259f" for letter in drawn.decode(errors="ignore"))
    wait_for(is_drawn)
    os.write(near, b"q")
    wait_for(lambda: is_drawn() and screen.poll() == 0)


def test_it_trusts_the_hosts_authorities_or_else_its_own(bare, agent, server, spawn, tmp_path):
    bare.write("etc/hosts", "127.0.0.1 pager.test\n")
    bare.write("etc/nsswitch.conf", "hosts: resolve\n")
    agent(**{"alerts.webhook": f"{server.url}/alert", "alerts.retry_for": "0"})
    assert "peer certificate" in bare.sh("! memfloor test-alert 2>&1") and server.paths == []
    # Where RHEL keeps them.
    bare.write("etc/pki/tls/certs/ca-bundle.crt", server.certificate.read_text())
    bare.sh("memfloor test-alert")
    assert server.paths == ["/alert"]
    output("strip", "-o", tmp_path / "stripped", BUILD / "demo/leaky-shop")
    leaky = spawn(tmp_path / "stripped")
    bare.sh(f"MEMFLOOR_DEBUGINFOD_URLS={server.url} memfloor sample {leaky.pid} --duration 8s || true")
    assert any(path.startswith("/buildid/") for path in server.paths), server.paths


def test_on_a_host_with_libraries_of_the_same_names_it_maps_only_its_own(spawn, tmp_path):
    output("tar", "-xf", tarball(), "-C", tmp_path, "--strip-components=1")
    process = spawn(tmp_path / "bin/memfloord", "--config=/dev/null", "--store", tmp_path / "store", "--listen=off",
                    stderr=subprocess.PIPE, text=True,
                    env={**ENVIRONMENT, "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"})
    assert any("recording every" in line for line in process.stderr)
    files = {line.split()[5] for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines() if " /" in line}
    assert {file for file in files if not file.startswith(f"{tmp_path}/")} == set() and len(files) > 5

    shutil.copy(tmp_path / "bin/memfloor", tmp_path / "alone")
    alone = subprocess.run([tmp_path / "alone"], capture_output=True, text=True)
    assert alone.returncode == 127 and "Keep the unpacked folder whole" in alone.stderr


@pytest.mark.parametrize("cpu", ["x86_64", "aarch64"])
def test_it_has_the_licence_and_names_the_source_of_what_it_carries(cpu, tmp_path):
    output("tar", "-xf", tarball(cpu), "-C", tmp_path, "--strip-components=1")
    sources = (tmp_path / "licenses/SOURCES").read_text().rpartition("\n\n")[2]
    credited = dict(line.split(": ") for line in sources.splitlines())
    assert credited["libc6"].startswith("glibc 2.") and {"libpfm4", "libdebuginfod1", "ca-certificates"} < set(credited)
    for name in *credited, "memfloor", "uplot", "common-licenses/LGPL-2.1":
        assert (tmp_path / "licenses" / name).stat().st_size > 100, name


def test_it_becomes_a_service_is_upgraded_and_is_removed(tmp_path):
    root = Root(BUILD / ARCHIVE, tmp_path / "root")
    root.install("systemd", "dbus")
    for folder in "opt/first", "opt/second", "home/guest/open":
        (root / folder).mkdir(parents=True)
        output("tar", "-xf", tarball(), "-C", root / folder, "--strip-components=1")
    root.sh("chown nobody /home/guest")
    guest = Guest(root, tmp_path)
    try:
        guest.read_answer()
        guest.sh("systemctl is-system-running --wait")
        assert "others than root can change /home/guest." in guest.run("/home/guest/open/install-service")[1]
        for folder in "/opt/first", "/opt/second":
            guest.sh(f"{folder}/install-service")
            assert guest.sh(f"readlink /proc/{guest.property('MainPID')}/exe").startswith(f"{folder}/")
            guest.sh(f"memfloor mark installed && sed -i 's/bpf: auto/bpf: on/' {CONFIG}")
        guest.wait_for(lambda: guest.json("memfloor status")[0]["processes"]["by_bpf"], timeout=300)
        assert guest.sh(f"stat -c '%a %U:%G' {STORE}") == "2750 root:memfloor"
        assert guest.sh("systemctl is-enabled memfloord && systemctl reload memfloord") == "enabled"
        guest.sh("/opt/second/install-service --remove")
        assert guest.run("pidof memfloord || command -v memfloor || systemctl cat memfloord")[0] != 0
        assert guest.sh(f"ls {CONFIG} >/dev/null && /opt/second/bin/memfloor dump event").count("installed") == 2
    finally:
        guest.close()


ARM64_JOB = """
cd /tmp && tar -xzf {share}/memfloor.tar.gz && PATH=$(echo /tmp/memfloor-*/bin):$PATH
memfloord 2>/out/agent.log &
cp {share}/leaky-shop . && {{ ./leaky-shop & }}
for attempt in $(seq 100); do
    sleep 3
    memfloor leaks --json >/out/leaks && grep -q '"mode":"probes"' /out/leaks && break
done
cat /out/agent.log
"""


@pytest.mark.parametrize("kernel", ["arm64", "arm64-16k"])
def test_on_arm64_with_only_busybox_it_names_a_leak(kernel, tmp_path):
    userland, share, work = (tmp_path / name for name in ("userland", "share", "work"))
    output(machine.SYSROOT, "arm64", userland, "busybox-static")
    (userland / "etc/memfloor").mkdir(parents=True)
    (userland / CONFIG[1:]).write_text(QUICK)
    for folder in share, work:
        folder.mkdir()
    shutil.copy(tarball("aarch64"), share / "memfloor.tar.gz")
    output("aarch64-linux-gnu-gcc", f"--sysroot={BUILD}/portable-arm64/root", "-static", "-O2", "-g", "-D_GNU_SOURCE",
           "-DLEAKY", SOURCE / "demo/shop.c", "-o", share / "leaky-shop")
    folder = BUILD / f"guest-kernel-{kernel}"
    machine.fetch_kernel(folder, kernel)
    console = output(*machine.command(work, folder, [share], ARM64_JOB.format(share=share), userland=userland))
    leaks = [leak for leak in json_lines((work / "out/leaks").read_text()) if leak["name"] == "leaky-shop"]
    assert [leak["state"] for leak in leaks] == ["leaking"], console + (work / "out/log").read_text()
    assert names_the_leak(leaks[0]["diagnosis"]), leaks[0]["diagnosis"]
