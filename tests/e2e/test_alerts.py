"""Alerts, silences and actions, with real servers on loopback and real processes."""
import json
import os
import resource
import signal
import ssl
import subprocess
from pathlib import Path

import pytest

from agent import settings
from harness import MIB, json_lines, run, wait_for
from responses import ONLY_LEAKERS, Hook, actions_taken, receiver, rules, wait_for_action

QUICK = ("--interval", "100ms", *ONLY_LEAKERS,
         *settings(detector__min_duration="3s", detector__min_growth="256KiB", alerts__severity="info"))
UNSAMPLED = (*QUICK, *settings(escalation__auto="off"))
# KiB a second: slow enough that the host's memory is not about to run out.
RATE = 256
SECRET = "hunter2"


@pytest.fixture
def server():
    yield from receiver()


@pytest.fixture
def start(agents):
    return lambda *args, **options: agents(*args, env={"no_proxy": "*"}, **options)


@pytest.fixture
def hook(tmp_path):
    return Hook(tmp_path / "hook.jsonl")


def channel(agent, name):
    return agent.status()["alerts"]["channels"][name]


def events(sink):
    return [message["event"] for message in sink.messages]


def has_ended(pid):
    try:
        return not Path("/proc", pid, "cmdline").read_text()
    except OSError:
        return True


def test_workers_share_one_alert_through_an_outage_and_restarts(start, subject, server, hook, tmp_path):
    name = "leak$(>x)<!a>"
    workers = [subject(name, "leak", RATE) for _ in range(2)]
    options = (*UNSAMPLED, *settings(alerts__webhook=server.origin.replace("//", f"//u:{SECRET}@") + f"/{SECRET}",
                                     alerts__headers=f"X-Key: {SECRET}", alerts__command=json.dumps(hook.command),
                                     process__record_arguments="on"))
    server.status = 503
    agent = start(*options, cwd=tmp_path)
    wait_for(lambda: channel(agent, "webhook")["failures"] >= 2 and hook.messages)
    assert channel(agent, "webhook")["error"] == "the server answered 503" and "answered 503" in agent.log
    assert "FAILING" in agent.cli("status").stdout
    failures = {one.labels["channel"]: one.value for one in agent.metrics() if "alert_failures" in one.name}
    assert failures["webhook"] >= 2 and failures["command"] == 0
    shown = agent.log + agent.get("/status")[1] + agent.get("/metrics")[1] + json.dumps(agent.dump("process"))
    assert SECRET not in shown + Path(f"/proc/{agent.process.pid}/cmdline").read_text()
    agent.stop()
    assert not [file for file in agent.store.glob("*.db") if SECRET.encode() in file.read_bytes()]

    server.status = 200
    agent = start(*options, cwd=tmp_path)
    opened = wait_for(lambda: server.messages)[0]
    assert (opened["event"], opened["name"]) == ("opened", name) and opened["pid"] in [one.pid for one in workers]
    assert "<" not in opened["text"] and not (tmp_path / "x").exists()
    path, headers = server.requests[-1]
    assert (path, headers["X-Key"], headers["Content-Type"]) == (f"/{SECRET}", SECRET, "application/json")
    assert headers["Authorization"].startswith("Basic ")

    resource.prlimit(workers[0].pid, resource.RLIMIT_AS, (100 * MIB, 100 * MIB))
    wait_for(lambda: server.messages[-1]["severity"] == "critical")
    for worker in workers:
        worker.kill()
    wait_for(lambda: events(server)[-1] == events(hook)[-1] == "closed")
    assert events(server) == events(hook) and set(events(server)[1:-1]) <= {"escalated"} and len(events(server)) <= 4
    assert server.messages[-1]["outcome"] == "exited" and len({one["alert"] for one in server.messages}) == 1


def test_the_story_of_a_leak_leaves_out_the_alerts_of_other_leaks(start, subject, hook):
    for name in "leak-own", "leak-other":
        subject(name, "leak", RATE)
    agent = start(*UNSAMPLED, *settings(alerts__command=json.dumps(hook.command)))
    wait_for(lambda: {message["name"] for message in hook.messages} == {"leak-own", "leak-other"})
    agent.wait_for_store(more=1)
    story = agent.cli("show", "leak-own").stdout
    assert "alert for leak-own" in story and "leak-other" not in story


def test_hundreds_of_services_that_leak_together_are_all_alerted(start, subject, hook, tmp_path):
    names = {f"leak-{number}" for number in range(220)}
    for name in names:
        subject(name, "leak", 32)
    # The receiver works, but takes its time over the first message.
    command = ["sh", "-c", 'until [ -e go ]; do sleep 0.1; done; exec "$@"', "sh", *hook.command]
    agent = start(*UNSAMPLED, *settings(interval="250ms", detector__min_growth="64KiB", alerts__timeout="5m",
                                        alerts__command=json.dumps(command)), cwd=tmp_path)
    wait_for(lambda: agent.status()["alerts"]["open"] == len(names), pause=0.5)
    urgent = subject("leak-urgent", "leak", RATE)
    resource.prlimit(urgent.pid, resource.RLIMIT_AS, (64 * MIB, 64 * MIB))
    agent.wait_for_incident(pid=urgent.pid, severity="critical")
    (tmp_path / "go").touch()
    wait_for(lambda: not channel(agent, "command")["waiting"], timeout=300, pause=0.5)
    told = [message["name"] for message in hook.messages]
    assert set(told) == names | {"leak-urgent"} and told[1] == "leak-urgent"
    assert channel(agent, "command")["dropped"] == 0


def test_receivers_that_hang_are_killed_and_sampling_goes_on(start, subject, server, tmp_path):
    def giving_up_after(timeout):
        command = ["sh", "-c", 'sleep 600 & echo $! >>"$0"; wait', str(tmp_path / f"pids-{timeout}")]
        alerts = settings(alerts__webhook=f"{server.origin}/{timeout}", alerts__command=json.dumps(command),
                          alerts__timeout=timeout, alerts__retry_for=0)
        return start(*UNSAMPLED, *alerts, store=tmp_path / timeout)

    subject("leaker", "leak", RATE)
    server.status = None
    patient, hasty = giving_up_after("5m"), giving_up_after("3s")
    wait_for(lambda: "/5m" in dict(server.requests) and (tmp_path / "pids-5m").exists())
    patient.wait_for_store(more=5)
    assert [channel(patient, name)["failures"] for name in ("webhook", "command")] == [0, 0]

    wait_for(lambda: channel(hasty, "webhook")["dropped"] and channel(hasty, "command")["dropped"])
    hasty.wait_for_log("gave up an alert to the command: it timed out after 3s (opened, for leaker@")
    wait_for(lambda: any("gave up" in (row["detail"] or "") for row in hasty.dump("event")))
    wait_for(lambda: has_ended((tmp_path / "pids-3s").read_text().split()[0]))


def test_a_test_alert_says_what_is_wrong_and_follows_reloads(start, server, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.touch()
    agent = start("--config", config, "--interval", "1h")
    assert "nowhere to send alerts" in agent.cli("test-alert", status=1).stderr

    def try_with(status, **alerts):
        config.write_text(json.dumps({"alerts": alerts}))
        reloads, samples = agent.log.count("reloaded"), agent.status()["samples"]
        agent.reload()
        agent.wait_for_log("reloaded", reloads + 1)
        # A reload first takes a sample under the old settings.
        wait_for(lambda: agent.status()["samples"] >= samples + 2)
        return " ".join(row["outcome"] for row in json_lines(agent.cli("test-alert", "--json", status=status).stdout))

    assert "(not found)" in try_with(1, command="/no/such/program")
    server.status = 302
    assert "redirects are not followed" in try_with(1, webhook=server.origin) and len(server.requests) == 1
    server.status = 200
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    secure = server.origin.replace("http", "https")
    assert "certificate" in try_with(1, webhook=secure) and not server.messages
    assert "answered 200" in try_with(0, webhook=secure, ca_file=str(certificate), command="true")
    assert events(server) == ["test"]


def test_a_command_gets_its_variables_and_nothing_of_the_agents(start, tmp_path):
    script = ('exec >"$0"; echo "$MEMFLOOR_EVENT"; ulimit -n; cat /proc/self/oom_score_adj; ls /proc/self/fd; '
              'exec grep -E "^Sig(Blk|Ign)" /proc/self/status')
    with open(os.devnull) as stray:
        agent = start(*settings(alerts__command=json.dumps(["sh", "-c", script, str(tmp_path / "seen")])),
                      pass_fds=[stray.fileno()])
    assert "delivered" in agent.cli("test-alert").stdout
    event, files, adjustment, *descriptors, _, blocked, _, ignored = (tmp_path / "seen").read_text().split()
    assert (event, descriptors) == ("test", list("0123")) and int(files) <= 1024 and int(adjustment) >= 0
    # glibc keeps the signals from 32 to itself.
    assert int(blocked, 16) == int(ignored, 16) % (1 << 31) == 0


def test_a_silence_outlasts_a_crash_and_can_be_lifted(start, subject, hook):
    options = (*UNSAMPLED, *settings(alerts__command=json.dumps(hook.command)),
               *rules(("leaker", {"command": ["true"]})))
    agent = start(*options)
    assert "covers 0 of" in agent.cli("silence", "leaker", "--for", "2h", "--actions").stdout
    agent.kill()
    assert "leaker is silenced until" in agent.cli("silence").stdout
    leaker = subject("leaker", "leak", RATE)
    agent = start(*options)
    leak = agent.wait_for_incident(state="leaking")
    agent.wait_for_samples(5)
    assert [one["until"] for one in json_lines(agent.cli("silence", "--json").stdout)] == [leak["silenced_until"]]
    assert "(silenced)" in agent.cli("leaks").stdout and not hook.messages and not actions_taken(agent)

    assert "no silence of 'other'" in agent.cli("silence", "other", "--lift", status=1).stderr
    for wrong in (["leaker"], ["leaker", "--for", "2"], ["--for", "1h"], ["leaker", "--for", "1h", "--lift"]):
        agent.cli("silence", *wrong, status=2)
    agent.cli("silence", "leaker", "--lift")
    assert wait_for(lambda: hook.messages)[0]["silenced_until"] is None
    assert wait_for_action(agent, leaker.pid)["result"] == "done"
    assert agent.cli("silence").stdout == "Nothing is silenced.\n"


def test_actions_sample_first_act_once_and_spare_the_rest(start, subject, hook):
    workers = [subject("leak-signal", "leak", RATE) for _ in range(2)]
    dry, commanded, failing = (subject(name, "leak", RATE) for name in ("leak-dry", "leak-command", "leak-failing"))
    options = (*QUICK, *settings(escalation__duration="1s"),
               *rules(("leak-signal", {"signal": "USR1"}), ("leak-dry", {"signal": "KILL", "dry_run": True}),
                      ("leak-command", {"command": hook.command}), ("leak-failing", {"command": ["false"]})))
    agent = start(*options)
    assert wait_for(lambda: [one.returncode for one in workers if one.poll()]) == [-signal.SIGUSR1]
    assert wait_for_action(agent, dry.pid)["result"] == "dry_run"
    assert wait_for_action(agent, failing.pid)["summary"] == "run false: failed: false exited with status 1"
    given, = wait_for(lambda: hook.messages)
    assert (given["event"], given["pid"]) == ("action", commanded.pid)
    assert given["diagnosis"] or given["diagnosis_error"]
    wait_for(lambda: len(actions_taken(agent)) == 4)
    wait_for(lambda: agent.status()["actions"]["results"] == {"done": 2, "dry_run": 1, "refused": 0, "failed": 1})
    assert f"send SIGKILL to PID {dry.pid}: dry run" in agent.cli("leaks").stdout

    agent.stop()
    agent = start(*options)
    agent.wait_for_store(more=20)
    assert len(actions_taken(agent)) == 4 and [one.poll() for one in (*workers, dry)].count(None) == 2


def test_the_hourly_limit_goes_to_the_service_nearest_its_kill(start, subject, tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.touch()
    for number in range(30):
        resource.prlimit(subject(f"leak-{number}", "leak", 2 * RATE).pid, resource.RLIMIT_AS, (500 * MIB, 500 * MIB))
    smallest = subject("leak-smallest", "leak", RATE)
    resource.prlimit(smallest.pid, resource.RLIMIT_AS, (100 * MIB, 100 * MIB))
    agent = start("--config", config, *UNSAMPLED)
    wait_for(lambda: [(one["state"], one["severity"]) for one in agent.status()["leaks"]]
             == [("leaking", "critical")] * 31)
    config.write_text(json.dumps({"actions": [{"match": {"name": "leak*"}, "signal": "TERM", "dry_run": True}]}))
    agent.reload()
    assert wait_for_action(agent, smallest.pid)["result"] == "dry_run"
    refused = agent.wait_for_incident(action=lambda action: action and action["result"] == "refused")
    assert "all 30 actions of the hour are taken" in refused["action"]["summary"]


def test_a_sampler_that_hangs_delays_an_action_only_until_the_deadline(agents, subject, tmp_path):
    sampler = tmp_path / "sampler"
    sampler.write_text("#!/bin/sh\ntrap '' TERM\nsleep 100\n")
    sampler.chmod(0o755)
    leaker = subject("leaker", "leak", RATE)
    agent = agents(*QUICK, *rules(("leaker", {"signal": "TERM", "sample_first": "1s"})),
                   env={"MEMFLOOR_SAMPLER": sampler})
    assert leaker.wait(60) == -signal.SIGTERM
    leak, = wait_for(lambda: [one for one in agent.leaks("--all") if one["action"]])
    assert 0.9 < leak["action"]["time"] - leak["confirmed"] < 55, "the default is a minute"


@pytest.mark.parametrize("setting, expected", [
    (f"alerts.webhook=ftp://{SECRET}", "starts with http:// or https://"),
    (f"alerts.webhook=https://user:{SECRET}/x@127.0.0.1/", "special characters escaped"),
    (f"alerts.headers={SECRET}", '"Name: value"'),
    (f"alerts.command=cat > {SECRET}", "no shell runs it"),
    ("alerts.command=echo 'a", "closing quote"),
    ("actions=[{match: {name: a}, signal: TERM, cap: 1GiB}]", "exactly one of cap, signal and command"),
    ("actions=[{signal: TERM}]", "expected a match"),
    ("actions=[{match: {name: a}, signal: SEGV}]", "expected one of TERM, KILL"),
    ("actions=[{match: {name: a}, cap: 1KiB}]", "a size from 1MiB"),
])
def test_wrong_settings_are_refused_without_their_text(setting, expected):
    error = run("memfloord", "--check-config", "--config", os.devnull, "--set", setting, status=2).stderr
    assert expected in error and SECRET not in error


def test_printed_settings_have_the_words_of_a_command_and_no_secret():
    printed = run("memfloord", "--check-config", "--config", os.devnull,
                  *settings(alerts__webhook=f"https://u:{SECRET}@[::1]:8/{SECRET}", alerts__headers=f"X-Key: {SECRET}",
                            alerts__command="""page  --to 'a b' "it's" a,b"""),
                  *rules(("a", {"cap": "+1GiB"}), ("b", {"signal": "sigterm"}))).stdout
    assert SECRET not in printed and '"https://[::1]:8/(hidden)"' in printed
    assert """["page", "--to", "a b", "it's", "a,b"]""" in printed
    assert "cap: +1GiB" in printed and "signal: TERM" in printed
