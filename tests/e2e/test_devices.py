"""Disks, interfaces, namespaces and file systems: on a made-up host, and in namespaces of the test's own."""
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from abilities import needs_root
from agent import ENVIRONMENT, settings
from fake_host import FakeHost
from harness import MIB, json_lines, memfloor, wait_for
from hogs import private

NET_HEAD = "Inter-|   Receive |  Transmit\n face |bytes    packets errs drop|bytes    packets errs drop\n"
MAX_VIRTUAL = 64
# Sends that many packets of 1,000 bytes to the other end of a veth, and then waits.
SENDER = """
import socket, sys
for line in sys.stdin:
    for _ in range(int(line)):
        socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(958), ("10.9.9.1", 9))
    print(flush=True)
"""


def diskstats(**sectors):
    return "".join(f"   8 {minor} {name.replace('_', '-')} {count // 8} 0 {count} {count // 100} "
                   f"{count // 4} 0 {2 * count} {count // 50} 0 {count // 40} 9 0 0 0 0\n"
                   for minor, (name, count) in enumerate(sectors.items()))


def net_dev(**counts):
    return NET_HEAD + "".join(f"{name:>6}:{count} 2 3 4 0 0 0 0 {2 * count} 6 7 8 0 0 0 0\n"
                              for name, count in counts.items())


@pytest.fixture
def host(tmp_path):
    made = FakeHost(tmp_path / "host")
    made.write("sys", {"class/net/eth0/device": "", "class/net/eth1/device": "", "class/net/vf0/device": "",
                       "class/net/vf0/master/device": "", "block/dm-0/dm/name": "vg-<root>\n",
                       "block/cache0/slaves/sda1": ""})
    return made


def latest(agent, kind):
    """By name, in a sample that began after this call."""
    agent.wait_for_samples(2)
    moment = f"{agent.status()['time']:.3f}"
    agent.wait_for_store()
    return {row.get("name"): row for row in agent.dump(kind, "-b", moment, "-e", moment)}


def totals(agent, *keys):
    return [latest(agent, "host")[None][key] for key in keys]


def test_a_total_counts_each_byte_once_and_never_jumps(host, agents):
    disks = dict(loop0=0, loop1=800, sda=8000, sda1=7000, sdaa=0, nvme0n1=800, nvme0n1p1=800, nvme0n10=80, dm_0=7000,
                 cache0=100, zram0=4000)
    host.write("proc", {"diskstats": diskstats(**disks), "net/dev": net_dev(lo=50, eth0=1000, vf0=900, docker0=700),
                        "net/snmp": "Ip: A OutSegs\nIp: 1 2\nTcp: MaxConn OutSegs RetransSegs\nTcp: -1 500 7\n"})
    agent = agents(*host.options)
    rows = latest(agent, "disk")
    assert {name: row["type"] for name, row in rows.items()} == {
        "loop1": "stacked", "sda": "disk", "sdaa": "disk", "nvme0n1": "disk", "nvme0n10": "disk", "dm-0": "stacked",
        "cache0": "stacked", "zram0": "memory"}
    assert rows["dm-0"]["label"] == "vg-<root>"
    assert rows["sda"].items() >= dict(read_bytes=8000 * 512, written_bytes=16000 * 512, reads=1000, writes=2000,
                                       busy_seconds=0.2, wait_seconds=0.24).items()
    rows = latest(agent, "interface")
    assert [row["type"] for row in rows.values()] == ["virtual", "physical", "loopback", "virtual"]
    assert list(rows["eth0"].values())[1:10] == ["eth0", 1000, 2000, 2, 6, 3, 7, 4, 8]
    keys = "disk_read_bytes", "net_received_bytes", "loopback_bytes", "tcp_sent_segments", "tcp_retransmits"
    assert totals(agent, *keys) == [8880 * 512, 1000, 100, 500, 7]
    assert {one.labels["name"]: one.value for one in agent.metrics()
            if one.name == "memfloor_disk_busy_seconds_total"}["sda"] == 0.2

    # One begins again, one goes, one comes with a past, and one works.
    del disks["nvme0n1"], disks["nvme0n1p1"]
    disks["dm_0"] = 8
    host.write("sys", {"block/dm-0/dm/name": "vg-next\n"})
    host.write("proc", {"diskstats": diskstats(**{**disks, "sda": 8, "sdaa": 16, "sdb": 1 << 30}),
                        "net/dev": net_dev(lo=50, eth0=10, eth1=1 << 40)})
    assert totals(agent, *keys[:2]) == [8896 * 512, 1000]
    agent.reload()
    host.write("proc", {"net/dev": "\1 bad: x\n:\n" + net_dev(eth0=15, eth1=(1 << 40) + 1)})
    assert totals(agent, *keys[:3]) == [8896 * 512, 1006, None]
    agent.stop()
    rows = agent.dump("disk", "--name", "sda")
    moment = next(row["time"] for row in rows if row["reads"] == 1)
    assert re.search(r"^sda +(- +){6}disk", agent.cli("replay", "--view", "disk", "-b", moment).stdout, re.M)

    snapshot = host.root / "slice.db"
    agent.cli("snapshot", "-b", moment, "-o", snapshot)
    copied = json_lines(memfloor("dump", "disk", "--json", "--store", snapshot).stdout)
    assert copied == agent.dump("disk", "-b", moment)
    assert {(row["label"], row["reads"]) for row in agent.dump("disk", "--name", "vg-*")} == {("vg-<root>", 875),
                                                                                              ("vg-next", 1)}


def test_thousands_of_interfaces_stay_bounded_and_the_busy_one_is_recorded(host, agents):
    def crowd(generation, **more):
        names = {f"veth{generation}x{number}": 1000 + number for number in range(3000)}
        host.write("proc", {"net/dev": net_dev(**{**names, "lo": 0, "eth0": 0, **more})})

    crowd(0)
    agent = agents(*host.options, "--interval", "200ms")
    assert len(latest(agent, "interface")) == MAX_VIRTUAL + 2 and "veth0x5" not in latest(agent, "interface")
    crowd(0, veth0x5=1 << 30)
    assert latest(agent, "interface")["veth0x5"]["received_bytes"] == 1 << 30
    metrics = agent.metrics()
    assert sum(one.name == "memfloor_interface_sent_bytes_total" for one in metrics) == MAX_VIRTUAL + 2
    assert [one.value for one in metrics if one.labels == {"kind": "interface"}] == [3000 - MAX_VIRTUAL]
    for generation in range(1, 6):
        crowd(generation)
        assert {"lo", "eth0"} < latest(agent, "interface").keys()
    agent.stop()
    with closing(sqlite3.connect(next(agent.store.glob("segment-*.db")))) as segment:
        most, = segment.execute("SELECT max(rows) FROM (SELECT count(*) AS rows FROM device_sample JOIN sample "
                                "USING (seq) WHERE NOT keyframe GROUP BY seq)").fetchone()
        assert most <= 16 and segment.execute("SELECT count(*) FROM device").fetchone()[0] <= 6 * MAX_VIRTUAL + 3


def test_an_older_recording_has_no_devices(host, agents):
    host.write("proc", {"diskstats": diskstats(sda=8)})
    agent = agents(*host.options)
    agent.wait_for_samples(2)
    agent.stop()
    with closing(sqlite3.connect(next(agent.store.glob("segment-*.db")))) as segment:
        segment.executescript("DROP TABLE device; DROP TABLE device_sample")
    result = agent.cli("dump", "disk")
    assert not result.stdout and "no disk was recorded" in result.stderr
    assert not agent.cli("snapshot", "-o", host.root / "slice.db").stderr


def recorded(agent, kind, name, condition):
    return wait_for(lambda: [row for row in agent.dump(kind, "--name", name) if condition(row)], pause=0.25)[-1]


@needs_root
def test_a_containers_traffic_is_under_its_name(agents, spawn, tmp_path):
    (tmp_path / "chatty.py").write_text(SENDER)
    with private("--net") as outside:
        sender = spawn("unshare", "--net", sys.executable, tmp_path / "chatty.py", stdin=subprocess.PIPE,
                       stdout=subprocess.PIPE, text=True)

        def send(packets):
            print(packets, file=sender.stdin, flush=True)
            assert sender.stdout.readline() == "\n"
        send(0)
        inside = "nsenter", "-t", str(sender.pid), "--net"
        if subprocess.run([*outside, *f"ip link add out type veth peer in netns {sender.pid}".split()]).returncode:
            pytest.skip("this kernel has no veth")
        for place, name, number in (outside, "out", 1), (inside, "in", 2):
            script = f"ip address add 10.9.9.{number}/24 dev {name}; ip link set {name} up"
            subprocess.run([*place, "sh", "-ec", script], check=True)
        agent = agents("--interval", "100ms", listen="off", prefix=outside)
        recorded(agent, "netns", "chatty.py@*", bool)
        send(100)
        row = recorded(agent, "netns", "chatty.py@*", lambda row: row["sent_packets"] >= 100)
        assert row["name"] == str(os.stat(f"/proc/{sender.pid}/ns/net").st_ino) and row["label"] == "chatty.py@root"
        assert row["sent_bytes"] == pytest.approx(100000, rel=0.1)
        assert re.search(r"^chatty\.py@root +netns", agent.cli("top", "--view", "network").stdout, re.M)


@needs_root
def test_a_full_tmpfs_is_recorded_once_beside_a_mount_that_hangs(agents, host, tmp_path):
    if not os.path.exists("/dev/fuse"):
        pytest.skip("this kernel has no FUSE")
    # Nobody serves the descriptor, so whoever asks that mount anything waits until it is closed.
    with private("--mount") as inside, open("/dev/fuse", "r+b", buffering=0) as fuse:
        agent = agents("--interval", "100ms", *settings(escalation__auto="off"), prefix=inside)
        hang = f"mount -ci -t fuse -o fd={fuse.fileno()},rootmode=40000,user_id=0,group_id=0 stuck covered"
        subprocess.run([*inside, "sh", "-ec", f"""cd {tmp_path}; mkdir 'a b' 'a b again' covered
            mount -t tmpfs -o size=2m small 'a b'; mount --bind 'a b' 'a b again'; mount -t tmpfs under covered
            mkdir covered/deep; mount -t tmpfs under covered/deep; {hang}
            head -c {2 * MIB} /dev/zero >'a b/file'"""], check=True, pass_fds=[fuse.fileno()])
        row = recorded(agent, "filesystem", "small", lambda row: not row["available_bytes"])
        assert row.items() >= dict(name=f"{tmp_path}/a b", type="tmpfs", size_bytes=2 * MIB, used_bytes=2 * MIB,
                                   used_inodes=2).items()
        agent.wait_for_samples(4)
        assert [name for name in latest(agent, "filesystem") if name.startswith(str(tmp_path))] == [row["name"]]
        assert agent.status()["collectors"]["filesystem"]["state"] == "ok"
        assert re.search(r"fullest .* 100%", agent.cli("top").stdout)
        subprocess.run([*inside, "umount", "-l", f"{tmp_path}/a b"], check=True)
        recorded(agent, "filesystem", f"{tmp_path}/a b again", bool)

        # This one is told that the mount is a local one.
        host.write("proc/1", {"mountinfo": f"9 1 8:1 / {tmp_path}/covered/deep rw - ext4 /dev/sda1 rw\n"})
        (host.root / "proc/1/root").symlink_to("/")
        # LeakSanitizer would wait at the exit for the thread that hangs.
        misled = agents(*host.options, "--interval", "250ms", store=tmp_path / "other", prefix=inside,
                        env={"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":detect_leaks=0"})
        misled.wait_for_log("a file system does not answer")
        misled.wait_for_samples(2)
        misled.stop()
