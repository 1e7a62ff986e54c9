"""Names of containers and pods, on a made-up node, and the build ids of real programs."""
import os
import re
import shutil
import subprocess

import pytest

from agent import settings
from fake_host import FakeHost
from harness import PROGRAMS, wait_for
from node import POD_SLICE, POD_UID, SECRET, Node, container_id

POD = "shop-7f5c7d4f9b-x2kqz"
ROOTLESS = "/user.slice/user-1234.slice/user@1234.service/user.slice"
HOME_DATA = "home/shopper/.local/share"


class Host(FakeHost):
    def __init__(self, root):
        super().__init__(root)
        self.node = Node(root)
        self.options += settings(host__root=root)
        self.last_pid = 100

    def run(self, name, cgroup, program="app"):
        """Starts a process in the container of that name, whose ID takes the place of {}."""
        self.last_pid += 1
        self.process(self.last_pid, program, start_ticks=99990, cgroup=f"0::{cgroup.format(container_id(name))}\n")
        return self.last_pid


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host")


def labels(agent, pid, *keys):
    row = agent.wait_for_row("process", "--pid", pid, service=bool)
    return tuple(row[key] for key in keys or ("service", "container", "pod", "namespace"))


def test_a_pod_is_named_under_every_runtime_and_driver(host, agents):
    cgroups = {"containerd": POD_SLICE + "/cri-containerd-{}.scope", "cri-o": POD_SLICE + "/crio-{}.scope/container",
               "docker": POD_SLICE + "/docker-{}.scope", "cgroupfs": f"/kubepods/burstable/pod{POD_UID}/{{}}"}
    host.node.pod("prod", POD)
    pids = {name: host.run(name, cgroup) for name, cgroup in cgroups.items()}
    for name in cgroups:
        host.node.pod_container("prod", POD, name)
    long_names = "n" * 63, "p" * 90, "c" * 63
    host.node.pod_container(*long_names)
    truncated = host.run(long_names[2], cgroups["containerd"])
    sandbox = host.run("sandbox", cgroups["containerd"], "pause")
    agent = agents(*host.options)
    for name, pid in pids.items():
        assert labels(agent, pid) == (f"prod/shop/{name}", name, POD, "prod")
    assert labels(agent, truncated, "namespace", "pod", "container") == long_names
    assert labels(agent, sandbox) == ("prod/shop", container_id("sandbox")[:12], POD, "prod")
    agent.wait_for_samples(1)
    assert {"service": "prod/shop/cri-o", "program": "app", "namespace": "prod", "pod": POD, "container": "cri-o"} in [
        one.labels for one in agent.metrics() if one.name == "memfloor_program_info"]


def test_a_name_that_comes_late_is_taken_and_rules_then_match_it(host, agents):
    host.node.pod("prod", POD)
    pid = host.run("late", POD_SLICE + "/cri-containerd-{}.scope", "java")
    agent = agents(*host.options, *settings(services="[{match: {service: 'prod/*/late'}, ignore: true}]"))
    assert labels(agent, pid, "service") == ("prod/shop",)
    host.node.pod_container("prod", POD, "late")
    wait_for(lambda: agent.status()["processes"]["ignored"] == 1)
    wait_for(lambda: labels(agent, pid, "service", "build_id") == ("prod/shop/late", "template-7f5c7d4f9b"))


def test_each_engine_names_its_containers(host, agents):
    node = host.node
    node.docker("web")
    node.docker("cache")
    node.podman("db")
    node.podman("once", file="btrfs-containers/volatile-containers.json")
    node.podman("transient", data="run", file="overlay-containers/volatile-containers.json")
    node.nerdctl("queue")
    cgroups = {"web": "/system.slice/docker-{}.scope", "cache": "/docker/{}", "db": "/machine.slice/libpod-{}.scope",
               "once": "/libpod_parent/libpod-{}", "transient": "/system.slice/t.service/libpod-payload-{}",
               "queue": "/default/{}"}
    pids = {name: host.run(name, cgroup) for name, cgroup in cgroups.items()}
    unknown = host.run("unknown", "/docker/{}")
    plain = host.run("", "/system.slice/docker.service")
    agent = agents(*host.options)
    for name, pid in pids.items():
        assert labels(agent, pid) == (name, name, None, None)
    assert labels(agent, unknown) == ("app@root", container_id("unknown")[:12], None, None)
    assert labels(agent, plain) == ("docker.service", None, None, None)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_a_rootless_engine_is_believed_only_in_its_users_regular_files(host, agents):
    node = host.node
    for path in node.podman("mine", HOME_DATA), node.docker("mine-too", HOME_DATA):
        os.chown(path, 1234, 1234)
    linked, pipe = node.docker("linked", HOME_DATA), node.docker("pipe", HOME_DATA)
    linked.unlink()
    linked.symlink_to(node.docker("linked"))
    pipe.unlink()
    os.mkfifo(pipe)
    os.chown(pipe, 1234, 1234)
    pids = [host.run(name, ROOTLESS + "/libpod-{}.scope") for name in ("mine", "mine-too", "linked", "pipe")]
    agent = agents(*host.options)
    assert [labels(agent, pid, "service")[0] for pid in pids] == ["mine", "mine-too", "app@root", "app@root"]


def test_files_are_read_once_and_an_environment_never(host, agents, tmp_path):
    trace = tmp_path / "trace"
    if subprocess.run(["strace", "-o", trace, "true"]).returncode:
        pytest.skip("ptrace is not permitted")
    host.node.docker("web")
    nameless = host.node.docker("nameless")
    nameless.write_text(nameless.read_text().replace('"/nameless"', '""'))
    pids = [host.run("web", "/docker/{}") for _ in range(20)] + [host.run("nameless", "/docker/{}")]
    for pid in pids:
        (host.root / f"proc/{pid}/exe").symlink_to(PROGRAMS / "subject")
    agent = agents(*host.options, env={"LSAN_OPTIONS": "detect_leaks=0"},
                   prefix=["strace", "-D", "-f", "-s", "20000", "-e", "trace=openat,read,pread64", "-o", trace])
    assert labels(agent, pids[-1], "service") == ("subject@root",)
    assert labels(agent, pids[-2], "service", "build_id") == ("web", build_id(PROGRAMS / "subject"))
    agent.stop()
    calls = trace.read_text()
    assert calls.count(container_id("web") + "/config.v2.json") == calls.count('"exe"') == 1
    assert "volume19" in calls and SECRET[-7:] not in calls


def test_a_cgroup_namespace_that_hides_the_paths_is_reported(host, agents):
    host.run("web", "/../../docker-{}.scope")
    agent = agents(*host.options)
    wait_for(lambda: any("cgroup namespace" in spot for spot in agent.status()["blind_spots"]))


def build_id(program):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", program], text=True))[1]


def test_build_ids_are_those_that_the_toolchains_report(host, agents, tmp_path):
    source = tmp_path / "empty.c"
    source.write_text("void _start(void) {}\n")
    styles = {"sha1": [], "md5": [], "0x01234567": ["-static"], "none": []}
    if os.uname().machine == "x86_64":
        styles["uuid"] = ["-m32", "-static"]
    expected = {}
    for style, flags in styles.items():
        subprocess.run(["cc", "-nostdlib", *flags, f"-Wl,--build-id={style}", "-o", tmp_path / style, source],
                       check=True)
        expected[tmp_path / style] = None if style == "none" else build_id(tmp_path / style)
    go = os.path.realpath(shutil.which("go"))
    has_gnu_id = "NT_GNU_BUILD_ID" in subprocess.check_output(["readelf", "-n", go], text=True)
    expected[go] = build_id(go) if has_gnu_id else subprocess.check_output([go, "tool", "buildid", go],
                                                                           text=True).strip().split("/")[-1]
    (tmp_path / "torn").write_bytes((tmp_path / "sha1").read_bytes()[:200])
    expected.update({tmp_path / "torn": None, source: None, "/dev/zero": None})
    pids = [host.run("", "/") for _ in expected]
    for pid, program in zip(pids, expected):
        (host.root / f"proc/{pid}/exe").symlink_to(program)
    agent = agents(*host.options)
    assert [labels(agent, pid, "build_id")[0] for pid in pids] == list(expected.values())


def test_a_process_keeps_its_build_when_an_upgrade_replaces_its_file(agents, subject, spawn, tmp_path):
    old = subject("shop", "hold", 0, 1)
    (tmp_path / "shop").unlink()
    shutil.copy(shutil.which("sleep"), tmp_path / "shop")
    new = spawn(tmp_path / "shop", 600)
    agent = agents("--interval", "50ms")
    assert labels(agent, old.pid, "build_id") == (build_id(PROGRAMS / "subject"),)
    assert labels(agent, new.pid, "build_id") == (build_id(tmp_path / "shop"),)
