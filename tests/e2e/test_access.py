"""Who may ask: tokens, TLS, and clients beyond loopback, which live in a network namespace of the test's own."""
import os
import shutil
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from agent import ENVIRONMENT, settings
from credentials import Credentials
from harness import SOURCE, run, wait_for

PATHS = ("/healthz", "/metrics", "/status", "/api/v1/incidents", "/")
OUTER = "192.0.2.1"
WITHOUT_IPV6 = """
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
int socket(int family, int type, int protocol)
{
    return family == AF_INET6 ? (errno = EAFNOSUPPORT, -1) : syscall(SYS_socket, family, type, protocol);
}
"""


@pytest.fixture
def network(spawn):
    """The words that run a command in a namespace whose only interface also has the address OUTER."""
    as_user = os.geteuid() != 0
    holder = spawn("unshare", "--net", *["--map-root-user"] * as_user, "sh", "-c",
                   f"ip link set lo up && ip address add {OUTER}/32 dev lo && echo ready && exec sleep 600",
                   stdout=subprocess.PIPE, env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"})
    if holder.stdout.readline() != b"ready\n":
        pytest.skip("no network namespace can be made here")
    return ["nsenter", "--target", str(holder.pid), "--net", *["--user", "--preserve-credentials"] * as_user]


@pytest.fixture
def credentials(tmp_path):
    return Credentials(tmp_path / "credentials", OUTER)


@pytest.fixture
def codes(network):
    """The status of each path, where 0 stands for no answer."""
    def ask(agent, *options, host=OUTER, scheme=None, paths=PATHS):
        url = urlsplit(agent.url)
        origin = f"{scheme or url.scheme}://{host}:{url.port}"
        urls = [word for path in paths for word in ("-o", os.devnull, origin + path)]
        result = subprocess.run([*network, "curl", "-q", "-s", "--noproxy", "*", "-w", "%{http_code} ", *options,
                                 *urls], capture_output=True, text=True)
        return [int(code) for code in result.stdout.split()]
    return ask


@pytest.fixture
def start(agents, network):
    return lambda *args, listen="0.0.0.0:0": agents(*args, listen=listen, prefix=network)


def bearer(token):
    return "-H", f"Authorization: Bearer {token}"


@pytest.mark.parametrize("public, expected", [(None, [200, 200, 403, 403, 403]), ("health", [200, 403, 403, 403, 403]),
                                              ("all", [200] * 5)])
def test_without_a_token_other_hosts_get_what_is_public(start, codes, public, expected):
    agent = start(*(settings(http__public=public) if public else ()))
    assert codes(agent) == codes(agent, *bearer(""), "-H", "Host: localhost") == expected
    assert codes(agent, host="127.0.0.1") == [200] * 5
    assert ("can read the recording" in agent.log) == (public == "all")


def manifest_address():
    documents = yaml.safe_load_all((SOURCE / "packaging/container/daemonset.yaml").read_text())
    config, = (one["data"]["memfloor.yaml"] for one in documents if one["kind"] == "ConfigMap")
    return yaml.safe_load(config)["http"]["listen"]


def test_the_daemonset_answers_a_probe_of_either_family(start, codes, network):
    outer = "2001:db8::1"
    if subprocess.run([*network, "ip", "address", "add", f"{outer}/128", "dev", "lo", "nodad"],
                      env={"PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}).returncode:
        pytest.skip("this kernel has no IPv6")
    agent = start(listen=manifest_address())
    assert codes(agent, host=f"[{outer}]") == codes(agent) == [200, 200, 403, 403, 403]
    assert codes(agent, host="[::1]") == codes(agent, host="127.0.0.1") == [200] * 5


def test_the_daemonset_starts_on_a_kernel_without_ipv6(agents, codes, network, tmp_path):
    (tmp_path / "four.c").write_text(WITHOUT_IPV6)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "four.so", "four.c"], cwd=tmp_path, check=True)
    agent = agents(listen=manifest_address(), prefix=[*network, "env", f"LD_PRELOAD={tmp_path}/four.so"],
                   env={"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0"})
    assert "serving http://0.0.0.0:9471/" in agent.log and codes(agent) == [200, 200, 403, 403, 403]


def test_a_token_is_needed_from_everywhere_and_only_the_whole_one_will_do(start, codes, credentials):
    agent = start(*credentials.token_options)
    token, refused = credentials.token, [200, 200, 401, 401, 401]
    agent.wait_for_log("in the clear")
    assert codes(agent) == codes(agent, host="127.0.0.1") == refused
    for wrong in "", token[:-1], token + "0", token.upper(), token + "0" * 2000:
        assert codes(agent, *bearer(wrong)) == codes(agent, "-u", f"{token}:{wrong}") == refused
    assert codes(agent, "-H", "Authorization: Basic !") == refused
    assert codes(agent, paths=[f"/status?access_token={token}"]) == [401]
    for right in bearer(token), ("-H", f"authorization: bearer  {token}"), ("-u", f"me:{token}"), ("-u", f":{token}"):
        assert codes(agent, *right, "-H", "Host: shop-7.example") == [200] * 5
    assert codes(agent, *bearer(token), "-X", "POST") == [405] * 5

    printed = agent.cli("status", "--json").stdout + run("memfloord", "--check-config", *credentials.options).stdout
    agent.stop()
    assert token not in printed + agent.log
    assert not [path for path in agent.store.rglob("*") if path.is_file() and token.encode() in path.read_bytes()]


def test_a_reload_takes_new_credentials_and_keeps_the_old_for_bad_ones(start, codes, credentials, tmp_path):
    agent = start(*credentials.options, *settings(http__public="health"))
    url, old_token = agent.url, bearer(credentials.token)
    old_trust, trust = ("--cacert", shutil.copy(credentials.cert_file, tmp_path)), ("--cacert", credentials.cert_file)
    assert codes(agent, *trust) == [200, 401, 401, 401, 401]
    assert codes(agent, *trust, *old_token) == [200] * 5
    assert codes(agent, *old_token, scheme="http") == [0] * 5
    assert codes(agent, *trust, "--tls-max", "1.1", "--ciphers", "DEFAULT@SECLEVEL=0") == [0] * 5
    assert "in the clear" not in agent.log

    credentials.renew()
    new_certificate = credentials.cert_file.read_text()
    shutil.copy(old_trust[1], credentials.cert_file)
    agent.reload()
    agent.wait_for_log("keeping the old settings")
    agent.cli("mark", "a sample")
    wait_for(lambda: "do not match" in agent.cli("status").stdout)
    assert codes(agent, *old_trust, *old_token) == [200] * 5

    credentials.cert_file.write_text(new_certificate)
    agent.reload()
    agent.wait_for_log("reloaded")
    assert agent.url == url and codes(agent, *old_trust) == [0] * 5
    assert codes(agent, *trust, *old_token) == [200, 401, 401, 401, 401]
    assert codes(agent, *trust, *bearer(credentials.token)) == [200] * 5


def test_a_move_to_another_address_never_drops_the_token(start, codes, credentials, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.write_text(f"http: {{listen: '127.0.0.1:0', token_file: {credentials.token_file}}}\n")
    agent = start("--config", config, listen=None)
    config.write_text(config.read_text().replace("127.0.0.1", OUTER))
    agent.reload()
    agent.wait_for_log("reloaded")
    assert codes(agent) == [200, 200, 401, 401, 401]
    config.write_text("http: {listen: '192.0.2.2:0', public: all}\n")
    agent.reload()
    agent.wait_for_log("keeping the old settings")
    assert codes(agent) == [200, 200, 401, 401, 401] and codes(agent, *bearer(credentials.token)) == [200] * 5


def test_wrong_files_are_refused_without_their_text(credentials, tmp_path):
    def refusal(*options, **http):
        wrong = settings(**{f"http__{key}": value for key, value in http.items()})
        said = run("memfloord", "--store", tmp_path / "store", "--listen", "off", *options, *wrong, status=2).stderr
        assert "hunter2" not in said and run("memfloord", "--check-config", *options, *wrong, status=2).stderr == said
        return said

    wrong, good = tmp_path / "wrong", credentials.options
    for text in "", "hunter2\n", "hunter2 " * 4, "hunter2" * 200, "hunter2" * 3 + "\0x", "hunter2" * 3 + "é":
        wrong.write_text(text)
        assert "http.token_file: expected one word of 16 to 1024" in refusal(token_file=wrong)
    assert "http.token_file: No such file" in refusal(token_file="hunter2" * 3)
    os.mkfifo(tmp_path / "pipe")
    assert "regular file" in refusal(token_file=tmp_path / "pipe")
    assert "both http.cert_file and http.key_file" in refusal(cert_file=credentials.cert_file)
    assert "http.cert_file: expected a CERTIFICATE" in refusal(*good, cert_file=credentials.key_file)
    wrong.write_text("-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n")
    assert "cannot be used" in refusal(*good, key_file=wrong)
    subprocess.run(["openssl", "pkey", "-in", credentials.key_file, "-out", wrong, "-aes128",
                    "-passout", "pass:hunter2"], check=True)
    assert "without a passphrase" in refusal(*good, key_file=wrong)
