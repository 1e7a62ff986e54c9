"""Debian's Podman under systemd in a guest, with memfloor's own image started as docs/containers.md says."""
import re

import pytest

from debian_root import ARCHIVE, Root
from harness import BUILD, MIB, SOURCE, json_lines
from image import build_images
from installed import names_the_leak
from systemd_guest import Guest

PACED = ("--interval 1s --set detector.min_duration=15s --set escalation.auto=probes --set escalation.duration=10s "
         "--set escalation.budget=50%")
# As `podman exec` does, which takes the emulator many seconds.
INSIDE = "nsenter --target $(pidof -s memfloord) --mount --uts"
NAMELESS_UID = 54321
LIMIT_MIB = 64


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    root = Root(BUILD / ARCHIVE, work / "root")
    root.install("podman", "crun", "systemd", "dbus")
    build_images(work / "images", root / "var/lib/containers/storage")
    booted = Guest(root, work, ["overlay"])
    try:
        booted.read_answer()
        booted.sh("systemctl is-system-running --wait")
        manual = (SOURCE / "docs/containers.md").read_text().replace("\\\n", "")
        for command in re.findall(r"^sudo ((?:mkdir|podman run) .*)", manual, re.M):
            booted.sh(f"{command} {PACED}" if command.startswith("podman") else command)
        booted.wait_for(lambda: booted.run(f"sleep 2; {INSIDE} memfloor status")[0] == 0)
        yield booted
    finally:
        booted.close()


def ask(guest, command):
    return json_lines(guest.sh(f"{INSIDE} memfloor {command} 2>/dev/null"))


def start_shop(guest, name, program):
    """Gives its PID on the host, and its cgroup."""
    guest.sh(f"podman run -d --name {name} --network=none --memory={LIMIT_MIB}m --user={NAMELESS_UID} shop {program}")
    pid = int(guest.wait_for(lambda: guest.run(f"pidof {program}")[1]))
    return pid, guest.sh(f"cat /proc/{pid}/cgroup").removeprefix("0::")


def test_the_agent_in_its_container_sees_the_whole_host(guest):
    status, = ask(guest, "status --json")
    for name in "process", "identity", "cgroup", "psi", "oom", "exits", "filesystem":
        assert status["collectors"][name]["state"] == "ok", status["collectors"]
    assert guest.sh(f"{INSIDE} uname -n") == guest.sh("uname -n")


def test_a_leaking_container_is_named_forecast_diagnosed_and_seen_to_be_killed(guest):
    start_shop(guest, "stall", "healthy-shop")
    pid, cgroup = start_shop(guest, "till", "leaky-shop")

    def incident(condition):
        def found():
            guest.sh("sleep 3")
            return [leak for leak in ask(guest, "leaks --all --json") if leak["pid"] == pid and condition(leak)]
        return guest.wait_for(found)[0]

    leak = incident(lambda leak: leak["closed"] or leak["diagnosis"] and leak["diagnosis"]["mode"] == "probes")
    assert (leak["state"], leak["container"], leak["service"]) == ("leaking", "till", "till"), leak
    assert cgroup.startswith(leak["limit"]["name"]) and leak["limit"]["size"] == LIMIT_MIB * MIB, leak
    assert names_the_leak(leak["diagnosis"]), leak["diagnosis"]
    assert leak["build_id"]
    foreseen = leak["updated"] + leak["seconds_to_limit"]

    ended = incident(lambda leak: leak["post_mortem"])
    assert (ended["id"], ended["post_mortem"]["source"]) == (leak["id"], "kernel log"), ended
    assert foreseen == pytest.approx(ended["post_mortem"]["time"], abs=20), leak
    assert ask(guest, f"dump process --json --pid {pid}")[-1]["user"] == str(NAMELESS_UID)
    story = guest.sh(f"podman exec memfloor memfloor show {leak['id']}")
    assert "render_receipt" in story and "OOM" in story, story
    confirmed = [one for one in ask(guest, "leaks --all --json") if one["confirmed"]]
    assert [one["id"] for one in confirmed] == [leak["id"]], confirmed


def test_it_stops_cleanly_and_leaves_its_recording_on_the_host(guest):
    guest.sh("podman stop memfloor")
    assert guest.sh("podman wait memfloor") == "0"
    assert "state.db" in guest.sh("ls /var/lib/memfloor")
