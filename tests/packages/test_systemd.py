"""The .deb under systemd, in one guest: the unit's life, and that its sandbox takes nothing from the agent."""
import json
import shutil
from pathlib import Path

import pytest

from debian_root import ARCHIVE, Root, output
from harness import BUILD, PROGRAMS, SOURCE, json_lines
from installed import CONFIG, STORE, deb, names_the_leak
from systemd_guest import Guest

DROP_IN = "/etc/systemd/system/memfloord.service.d/test.conf"
# Only what is named leak* is judged.
WATCHED = [{"match": {"name": "*"}, "ignore": True}, {"match": {"cgroup": "*"}, "ignore": True},
           {"match": {"name": "leak*"}, "ignore": False}]
# A service of another user, as closed as a careful operator would make it.
STRANGER = "--uid=shop -p PrivateTmp=yes -p ProtectSystem=strict -p SystemCallFilter=@system-service"
# Serves one request on its standard input, and keeps the body.
RECEIVER = r"""#!/bin/bash
while read -r name value && [ "$name" != $'\r' ]; do [ "$name" != Content-Length: ] || length=${value%$'\r'}; done
{ head -c "$length"; echo; } >>/run/posted
printf 'HTTP/1.0 204 No Content\r\n\r\n'
"""


def as_user(user, command):
    return f"setpriv --reuid={user} --regid={user} --init-groups {command}"


def add_next_version(root, work):
    """The same programs, with a higher version and another default configuration."""
    output("dpkg-deb", "--raw-extract", deb(), work)
    control = work / "DEBIAN/control"
    control.write_text("".join(line.replace("\n", "+next\n") if line.startswith("Version:") else line
                               for line in control.read_text().splitlines(keepends=True)))
    with open(work / CONFIG.lstrip("/"), "a") as config:
        config.write("# new\n")
    output("dpkg-deb", "-Znone", "--build", work, root / "opt/next.deb")


def add_programs(root):
    """In a home that only its user can enter."""
    home = root / "home/shop"
    shutil.copy(BUILD / "demo/leaky-shop", home)
    for name in "subject", "leak-capped", "leak-signalled", "leak-restarted", "leak-doomed":
        shutil.copy(PROGRAMS / "subject", home / name)
    jdk = Path(shutil.which("javac")).resolve().parent
    output(jdk / "javac", "-d", home, SOURCE / "tests/programs/Service.java")
    output(jdk / "jlink", "--add-modules", "java.base", "--output", root / "opt/java")
    root.sh("chown -R shop: /home/shop && chmod -R go= /home/shop")


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    work = tmp_path_factory.mktemp("guest")
    root = Root(BUILD / ARCHIVE, work / "root")
    root.install(deb(), "systemd", "dbus")
    root.sh("useradd -m shop && useradd -G memfloor reader")
    root.write("etc/hosts", "127.0.0.1 localhost pager.test\n")
    root.write("usr/local/bin/receive", RECEIVER, 0o755)
    add_programs(root)
    add_next_version(root, work / "next")
    guest = Guest(root, work)
    try:
        guest.read_answer()
        guest.sh("systemctl is-system-running --wait")
        yield guest
    finally:
        guest.close()


@pytest.fixture
def guest(booted):
    yield booted
    booted.run(f"systemctl stop 'test-*'; systemctl reset-failed; [ ! -e {DROP_IN} ] || systemctl revert memfloord")


def status(guest):
    return guest.json("memfloor status")[0]


def configure(guest, **settings):
    guest.write(CONFIG, json.dumps({"interval": "500ms", "detector.min_duration": "10s", "escalation.auto": "off",
                                    "services": WATCHED, **settings}))
    guest.sh("systemctl restart memfloord")


def start(guest, name, command, options=STRANGER):
    """Runs a program of the user `shop` as test-NAME.service, and gives its PID."""
    guest.sh(f"cd /home/shop && systemd-run -q --service-type=exec --same-dir --unit=test-{name} {options} {command}")
    return int(guest.property("MainPID", f"test-{name}"))


def wait_for_incident(guest, pid, key):
    return guest.wait_for(lambda: [leak for leak in guest.json("memfloor leaks --all")
                                   if leak["pid"] == pid and leak[key]])[0]


def test_it_starts_at_boot_and_sees_all_that_root_sees(guest):
    assert guest.property("StatusText") == f"Recording to {STORE}"
    assert guest.sh("systemd-analyze verify --man=no memfloord.service") == ""
    confined = status(guest)
    assert all(confined["protection"].values()), confined["protection"]
    free = {line["check"]: line["state"] for line in guest.json("memfloor doctor")}
    states = {name: collector["state"] for name, collector in confined["collectors"].items()}
    assert states == {name: free[name] for name in states}, confined["collectors"]
    assert {states[name] for name in ("process", "cgroup", "psi", "oom", "exits")} == {"ok"}
    process = guest.sh(f"cat /proc/{guest.property('MainPID')}/status").split()
    assert [process[process.index(key) + 1] for key in ("NoNewPrivs:", "Seccomp:")] == ["1", "2"]
    ask = r'exec 3<>/dev/tcp/127.0.0.1/9471; printf "GET /healthz HTTP/1.0\r\n\r\n" >&3; head -1 <&3'
    assert guest.sh(f"bash -c '{ask}'").endswith("200 OK")


def test_the_group_reads_without_sudo_and_nobody_else_does(guest):
    for command in "start", "restart", "stop":
        guest.sh(f"systemctl {command} memfloord")
        assert guest.json(as_user("reader", "memfloor status"))[0]["running"] == (command != "stop")
        assert ("no agent" in guest.sh(as_user("reader", "memfloor leaks"))) == (command == "stop")
        assert "systemd-journal" in guest.sh(as_user("reader", "memfloor top"))
        assert guest.json(as_user("reader", "memfloor dump event"))[0] == guest.json("memfloor dump event")[0]
    guest.sh("systemctl start memfloord")
    assert "only root" in guest.run(as_user("reader", "memfloor mark hello"))[1]
    assert guest.sh(as_user("reader", f"find {STORE} -writable ! -type s")) == ""
    assert "join its group" in guest.run(as_user("shop", "memfloor leaks"))[1]


def test_a_reload_applies_a_good_file_and_a_bad_one_fails_aloud(guest):
    configure(guest)
    pid = guest.property("MainPID")
    guest.write(CONFIG, "interval: 3s")
    guest.sh("systemctl reload memfloord")
    guest.wait_for(lambda: status(guest)["interval_seconds"] == 3)
    guest.write(CONFIG, "interval: soon")
    assert guest.run("systemctl reload memfloord")[0] != 0
    assert (guest.property("ActiveState"), guest.property("MainPID")) == ("active", pid)
    assert guest.run("systemctl restart memfloord")[0] != 0
    assert guest.property("ActiveState") == "failed"
    guest.wait_for(lambda: "memfloor.yaml:1:11" in guest.journal())


def test_the_watchdog_restarts_it_only_when_it_stands_still(guest):
    assert "WatchdogSec=" in guest.sh("systemctl cat memfloord")
    guest.write(DROP_IN, "[Service]\nWatchdogSec=4s")
    guest.sh("systemctl daemon-reload")
    configure(guest, interval="1h")
    pid = guest.property("MainPID")
    fed = set()
    guest.wait_for(lambda: fed.add(guest.property("WatchdogTimestampMonotonic")) or len(fed) > 4)
    assert guest.property("MainPID") == pid
    guest.sh(f"kill -STOP {pid}")
    guest.wait_for(lambda: guest.property("NRestarts") == "1" and guest.property("ActiveState") == "active")
    assert "Watchdog timeout" in guest.journal() and guest.property("MainPID") != pid and status(guest)["running"]


def test_it_names_the_line_in_the_process_of_another_user(guest):
    configure(guest, **{"escalation.auto": "probes", "escalation.duration": "15s", "escalation.budget": "25%"})
    pid = start(guest, "shop", "/home/shop/leaky-shop")
    guest.wait_for(lambda: wait_for_incident(guest, pid, "diagnosis")["diagnosis"]["mode"] == "probes")
    leak = wait_for_incident(guest, pid, "diagnosis")
    assert leak["service"] == "test-shop.service"
    assert names_the_leak(leak["diagnosis"]) and leak["diagnosis"]["missing"] == [], leak["diagnosis"]
    assert leak["diagnosis"]["findings"][0]["reachability"] == "lost"
    assert leak["inspection"]["events_per_second"]["page-faults"] > 0 and leak["inspection"]["growing"]


def test_it_loads_the_task_iterator(guest):
    configure(guest, **{"process.bpf": "on"})
    guest.wait_for(lambda: status(guest)["processes"]["by_bpf"])


def test_it_reads_the_kernels_log_and_exit_records(guest):
    configure(guest)
    pid = start(guest, "doomed", "/home/shop/leak-doomed leak 4096", f"{STRANGER} -p MemoryMax=24M")
    assert wait_for_incident(guest, pid, "post_mortem")["post_mortem"]["source"] == "kernel log"
    brief = int(guest.sh("/home/shop/subject leak-and-exit 100000 4 >/dev/null & echo $!; wait"))
    guest.wait_for(lambda: [row for row in guest.json(f"memfloor dump event --pid {brief}") if row["exit_status"]])


def test_it_reads_the_jvm_of_another_user_in_a_private_tmp(guest):
    configure(guest, services=[*WATCHED, {"match": {"name": "java"}, "ignore": False, "escalation": "probes"}],
              **{"escalation.duration": "6s", "escalation.budget": "50%"})
    pid = start(guest, "java", "/opt/java/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms128m -Xmx128m "
                               "-XX:+AlwaysPreTouch -Dgarbage=100 -Dleak=1000 -Dgc.seconds=1 Service")
    # The leak may be confirmed before the last reading, and its diagnosis then says that it is not clear yet.
    leak = guest.wait_for(lambda: (leak := wait_for_incident(guest, pid, "diagnosis"))
                          and (leak["closed"] or "held by" in leak["diagnosis"]["summary"]) and leak)
    assert leak["signal"] == "heap"
    assert [(finding["type"], finding["retained_by"]) for finding in leak["diagnosis"]["findings"][:1]] == [
        ("byte[][]", "static Service.kept (ArrayList)")], leak["diagnosis"]
    assert leak["diagnosis"]["cost"]["forced_collections"] == 0


def test_actions_and_alerts_get_out_of_the_sandbox(guest):
    guest.sh("systemd-run -q --unit=test-pager systemd-socket-activate -l 127.0.0.1:8080 --accept --inetd "
             "/usr/local/bin/receive")
    responses = {"capped": {"cap": "+64MiB"}, "signalled": {"signal": "TERM"},
                 "restarted": {"command": ["systemctl", "restart", "test-restarted"]}}
    actions = [{"match": {"unit": f"test-{name}"}, "severity": "info", **action} for name, action in responses.items()]
    configure(guest, actions=actions, alerts={"severity": "info", "webhook": "http://pager.test:8080/",
                                              "command": ["sh", "-c", "cat >>/var/log/hooked"]})
    pids = {name: start(guest, name, f"/home/shop/leak-{name} leak 1024") for name in responses}
    for pid in pids.values():
        action = wait_for_incident(guest, pid, "action")["action"]
        assert action["result"] == "done", action
    assert guest.sh("cat /sys/fs/cgroup/system.slice/test-capped.service/memory.max").isdigit()
    assert guest.property("MainPID", "test-signalled") == "0"
    assert int(guest.property("MainPID", "test-restarted")) not in (0, pids["restarted"])
    for kept in "/run/posted", "/var/log/hooked":
        guest.wait_for(lambda: {message["pid"] for message in json_lines(guest.sh(f"grep . {kept} || true"))}
                       >= set(pids.values()))


def test_a_hook_writes_elsewhere_only_through_systemd_run(guest):
    hook = ["sh", "-c", "cat >/srv/alert"]
    configure(guest, alerts={"command": hook})
    assert guest.run("memfloor test-alert")[0] == 1
    configure(guest, alerts={"command": ["systemd-run", "--quiet", "--pipe", "--wait", *hook]})
    assert json.loads(guest.sh("memfloor test-alert >/dev/null && cat /srv/alert"))["event"] == "test"


def test_a_store_elsewhere_needs_a_line_that_the_error_names(guest):
    guest.write(CONFIG, "store.path: /srv/store")
    guest.sh("install -d -m 2750 -g memfloor /srv/store")
    assert guest.run("systemctl restart memfloord")[0] != 0
    guest.wait_for(lambda: "ReadWritePaths" in guest.journal())
    guest.write(DROP_IN, "[Service]\nReadWritePaths=/srv/store")
    guest.sh("systemctl daemon-reload && systemctl restart memfloord")
    assert guest.json(as_user("reader", "memfloor status"))[0]["store"]["path"] == "/srv/store"


def test_the_oom_kill_of_a_helper_leaves_the_agent_running(guest):
    guest.write(DROP_IN, "[Service]\nMemoryMax=48M")
    guest.sh("systemctl daemon-reload")
    configure(guest, alerts={"command": "/home/shop/subject hold 0 200", "retry_for": "0"})
    pid = guest.property("MainPID")
    assert "signal 9" in guest.run("memfloor test-alert")[1]
    guest.wait_for(lambda: "killed by the OOM killer" in guest.journal())
    assert (guest.property("ActiveState"), guest.property("MainPID")) == ("active", pid)


def test_an_upgrade_keeps_the_recording_the_settings_and_the_group(guest):
    configure(guest)
    leaker = start(guest, "leaker", "/home/shop/leak-capped leak 512")
    incident = wait_for_incident(guest, leaker, "confirmed")["id"]
    pid, config, events = guest.property("MainPID"), guest.sh(f"cat {CONFIG}"), guest.json("memfloor dump event")
    guest.sh("dpkg --force-confold -i /opt/next.deb")
    assert guest.property("ActiveState") == "active" and guest.property("MainPID") != pid
    assert guest.sh(f"cat {CONFIG}") == config
    assert guest.json(as_user("reader", "memfloor dump event"))[:len(events)] == events
    guest.wait_for(lambda: [(leak["id"], leak["state"]) for leak in guest.json(as_user("reader", "memfloor leaks"))]
                   == [(incident, "leaking")])


def test_removal_stops_it_and_a_first_installation_starts_it(guest):
    guest.sh("dpkg --purge memfloor && groupdel memfloor")
    assert guest.property("ActiveState") == "inactive"
    guest.sh("dpkg -i /opt/next.deb && usermod -aG memfloor reader")
    assert guest.json(as_user("reader", "memfloor status"))[0]["running"], guest.journal()
