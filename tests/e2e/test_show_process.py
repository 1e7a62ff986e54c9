"""`memfloor show` for a process without an incident. test_screen.py has the cases beside an incident."""
import json
import os
import re

from agent import settings
from harness import MIB, SOURCE, wait_for

RULES = [{"match": {"name": "steady"}, "min_duration": "1s"}, {"match": {"name": "spared"}, "ignore": True}]
ESCAPE = "\x1b[2Jyoung"


def test_show_says_why_a_process_has_no_incident(agents, subject, tmp_path):
    def told(*wanted):
        return json.loads(agent.cli("show", "--json", *wanted, status=None).stdout or "{}")

    small, large = subject("steady", "hold", 0, 1), subject("steady", "hold", 0, 8)
    young, spared = subject(ESCAPE, "hold", 0, 1), subject("spared", "hold", 0, 1)
    agent = agents("--interval", "100ms", *settings(services=json.dumps(RULES), process__only_under=os.getpid()))
    wait_for(lambda: told(large.pid).get("state") == "ok")
    agent.wait_for_store()

    for wanted in [large.pid], ["--pid", large.pid], ["ste*"]:
        text = agent.cli("show", *wanted).stdout
        assert re.match(rf"steady \(pid {large.pid}\) in .*no leak \(ok\).*It was running at .*, with 8\.\d MiB .*"
                        r"\n +[\d.]+ MiB [┤|+].*\nEvidence\n  Anonymous and swapped memory: the floor is at 8\.\d MiB "
                        r"and has shown no lasting rise in \w+\.\n"
                        rf"Next\n  .*: sudo memfloor heap {large.pid}\n", text, re.S), text
    assert text.endswith(f"for --pid: {small.pid}\n")
    text = agent.cli("show", young.pid).stdout
    assert text.startswith("\\x1b[2Jyoung") and "\x1b" not in text
    assert re.search(r"too early to tell \(warming\).*too little history.*A verdict takes 20m", text, re.S)
    assert re.search(r"not judged \(ignored\).*A rule", agent.cli("show", "spared").stdout, re.S)
    assert (told(spared.pid)["state"], told(spared.pid)["ignored"]) == (None, True)

    printed, served = told("steady"), json.loads(agent.get(f"/api/v1/verdict?pid={large.pid}")[1])
    assert printed["running"] and printed["by_agent"] and 8 * MIB < printed["private_bytes"] < 9 * MIB
    assert {**served, "reasons": None}.items() <= {**printed, "reasons": None}.items()
    for keys, page in (served, "api.md"), (printed.keys() - served, "screen.md"):
        assert set(keys) <= set(re.findall(r"`(\w+)`", (SOURCE / "docs" / page).read_text()))

    young.kill()
    young.wait()
    wait_for(lambda: not told(young.pid)["running"])
    agent.wait_for_store(more=1)
    assert agent.get(f"/api/v1/verdict?pid={young.pid}")[0] == 404
    for wanted in young.pid, ESCAPE:
        text = agent.cli("show", wanted).stdout
        assert "It has gone" in text and "memfloor replay -b" in text and "memfloor heap" not in text
    for wanted in ["absent"], ["--pid", 2 ** 30]:
        assert "no recorded process" in agent.cli("show", *wanted, status=1).stderr

    agent.stop()
    assert re.search(r"\(warming\).*judged from the recording.* of 20m", agent.cli("show", "steady").stdout, re.S)
    (tmp_path / "rules.yaml").write_text(json.dumps({"services": RULES}))
    printed = told("steady", "--config", tmp_path / "rules.yaml")
    assert (printed["state"], printed["by_agent"]) == ("ok", False)
