"""Actions and alerts against real cgroups and the real OOM killer."""
import json
import signal
from pathlib import Path

from agent import settings
from cgroups import IS_V1, LIMIT_FILE
from harness import MIB, wait_for
from responses import ONLY_LEAKERS, Hook, actions_taken, rules, wait_for_action

PACED = ("--interval", "500ms", *ONLY_LEAKERS, *settings(detector__min_duration="10s", escalation__auto="off"))


def test_a_cap_and_a_signal_take_effect_and_a_dry_run_changes_nothing(cgroup, agents, subject):
    groups = {name: cgroup(f"/{name}.service") for name in ("leak-capped", "leak-signalled", "leak-dry")}
    unlimited = groups["leak-dry"].read(LIMIT_FILE)
    agent = agents(*PACED, *rules(("leak-capped", {"cap": "+8MiB"}), ("leak-signalled", {"signal": "TERM"}),
                                  ("leak-dry", {"cap": "1MiB", "dry_run": True}),
                                  ("leak-dry", {"signal": "KILL", "dry_run": True})))
    capped, signalled, dry = (subject(name, "leak", 1024, prefix=group.prefix) for name, group in groups.items())
    assert wait_for_action(agent, capped.pid)["result"] == "done"
    assert 8 * MIB < int(groups["leak-capped"].read(LIMIT_FILE)) < 64 * MIB
    assert (signalled.wait(60), capped.wait(60)) == (-signal.SIGTERM, -signal.SIGKILL)
    wait_for(lambda: len(actions_taken(agent)) == 4)
    wait_for(lambda: agent.status()["actions"]["results"] == {"done": 2, "dry_run": 2, "refused": 0, "failed": 0})
    assert dry.poll() is None and groups["leak-dry"].read(LIMIT_FILE) == unlimited


def test_a_cap_spares_the_root_the_agent_pid_1_and_a_lower_limit(cgroup, agents, subject):
    shared, initial, limited = cgroup("/shared"), cgroup("/initial"), cgroup("/limited", limit=100 * MIB)
    # On v2 a cgroup cannot have both processes and children.
    inner = cgroup("/shared/agent") if IS_V1 else shared
    agent = agents(*PACED, *rules(("leak*", {"cap": "200MiB"})), prefix=inner.prefix)
    initial.write("cgroup.procs", 1)
    try:
        places = {"the root cgroup": (), "holds the agent": shared.prefix, "holds PID 1": initial.prefix,
                  "never raises": limited.prefix}
        leakers = {reason: subject(f"leak{number}", "leak", 1024, prefix=prefix)
                   for number, (reason, prefix) in enumerate(places.items())}
        for reason, leaker in leakers.items():
            action = wait_for_action(agent, leaker.pid)
            assert action["result"] == "refused" and reason in action["summary"]
    finally:
        (initial.folder.parent / "cgroup.procs").write_text("1")
    assert shared.read(LIMIT_FILE) == initial.read(LIMIT_FILE) != str(200 * MIB)
    assert limited.read(LIMIT_FILE) == str(100 * MIB)


def test_an_oom_kill_alerts_from_a_hook_that_is_not_shielded(cgroup, agents, subject, tmp_path):
    hook = Hook(tmp_path / "hook")
    command = [*hook.command[:2], 'cat /proc/self/oom_score_adj >"$0.score"; ' + hook.command[2], hook.command[3]]
    agent = agents(*PACED, *settings(alerts__command=json.dumps(command)))
    Path(f"/proc/{agent.process.pid}/oom_score_adj").write_text("-900")
    leaker = subject("leaker", "leak", 1024, prefix=cgroup("/doomed.service", limit=24 * MIB).prefix)
    wait_for(lambda: "closed" in [message["event"] for message in hook.messages])
    killed = hook.messages[-2]
    assert (killed["event"], killed["severity"], killed["pid"]) == ("oom_killed", "critical", leaker.pid)
    assert (tmp_path / "hook.score").read_text() == "0\n"
