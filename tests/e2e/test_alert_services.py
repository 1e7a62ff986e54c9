"""Alerts to Slack, Teams and PagerDuty, with mocks of them on loopback."""
import json
import os
import resource
from pathlib import Path

import pytest

from agent import settings
from harness import MIB, json_lines, run, wait_for
from responses import ONLY_LEAKERS
from services import KEY, PagerDuty, Slack, Teams, serving

QUICK = ("--interval", "200ms", *ONLY_LEAKERS,
         *settings(detector__min_duration="3s", detector__min_growth="256KiB", alerts__severity="info",
                   escalation__auto="off"))
DIRECT = {"no_proxy": "*"}


@pytest.fixture
def services():
    with serving(Slack()) as slack, serving(Teams()) as teams, serving(PagerDuty()) as pager:
        yield slack, teams, pager


def options_of(services):
    return [word for service in services for word in service.options]


def test_a_leak_reaches_all_three_through_a_rate_limit_and_is_resolved(agents, subject, services):
    slack, teams, pager = services
    name = "leak<!here>&{{"
    leaker = subject(name, "leak", 256)
    slack.replies = [(429, {"Retry-After": "3"}, "rate_limited")]
    teams.replies = [(200, {}, "Webhook message delivery failed with error: Microsoft Teams endpoint returned "
                               f"HTTP error 502 with ContextId {KEY}")]
    options = (*QUICK, *options_of(services), *settings(alerts__headers="X-Key: own", process__record_arguments="on"))
    agent = agents(*options, env=DIRECT)
    wait_for(lambda: slack.messages and teams.messages and pager.open)
    assert slack.requests[1][0] - slack.requests[0][0] >= 2.9
    assert "answered 429 (too many requests)" in agent.log
    assert "Teams webhook failed: the server answered 502" in agent.log
    assert "leak&lt;!here&gt;&amp;{{" in slack.messages[0][0] and slack.messages[0][2].startswith("Evidence:")
    assert "leak<!here>&{ {" in teams.messages[0][0] and "Evidence" in teams.messages[0]
    opened = pager.messages[0]["payload"]
    assert opened["component"].startswith(name) and opened["custom_details"]["pid"] == leaker.pid

    resource.prlimit(leaker.pid, resource.RLIMIT_AS, (100 * MIB, 100 * MIB))
    wait_for(lambda: pager.messages[-1]["payload"]["severity"] == "critical")
    shown = agent.log + agent.get("/status")[1] + agent.get("/metrics")[1] + agent.cli("status").stdout
    assert KEY not in shown + Path(f"/proc/{agent.process.pid}/cmdline").read_text()
    agent.stop()
    assert not [file for file in agent.store.iterdir() if file.is_file() and KEY.encode() in file.read_bytes()]

    # The end outlasts a restart, and an outage that is longer than any other message would wait.
    leaker.kill()
    pager.replies = [(500, {}, "")]
    agents(*options, *settings(alerts__retry_for=0), env=DIRECT)
    wait_for(lambda: not pager.open and all(chat.messages[-1][0].startswith("closed: ") for chat in (slack, teams)))
    assert len({event["dedup_key"] for event in pager.messages}) == 1
    assert not [headers for service in services for _, headers in service.requests if "X-Key" in headers]


def test_a_test_says_why_it_was_refused_and_leaves_no_page_open(agents, services):
    slack, teams, pager = services
    agent = agents("--interval", "1h", *options_of(services), env=DIRECT)
    slack.replies = [(404, {}, f"no_service {KEY}")]
    pager.replies = [(400, {}, "Invalid routing key")]
    printed = agent.cli("test-alert", "--json", status=1).stdout
    assert KEY not in printed and {row["channel"]: row["outcome"] for row in json_lines(printed)} == {
        "slack": "the server answered 404 (no_service)", "teams": "the server answered 202",
        "pagerduty": "the server answered 400 (Invalid routing key)"}
    agent.cli("test-alert")
    wait_for(lambda: len(pager.messages) == 2)
    assert pager.triggers == ["test"] and not pager.open and "nothing is wrong" in slack.messages[0][1]


@pytest.mark.parametrize("setting, expected", [
    ("alerts.pagerduty=u+hunter2xxxxxxxxxxx", "a REST API key or a URL will not do"),
    ("alerts.pagerduty=(hidden)", "expected the real value"),
    ("alerts.pagerduty_url=off", "expected a URL"),
    ("alerts.slack=xoxb-hunter2", "starts with http:// or https://"),
])
def test_wrong_settings_are_refused_without_their_text(setting, expected):
    error = run("memfloord", "--check-config", "--config", os.devnull, "--set", setting, status=2).stderr
    assert expected in error and "hunter2" not in error


def test_printed_settings_have_no_secret(tmp_path):
    config = tmp_path / "memfloor.yaml"
    config.write_text(json.dumps({"alerts": {"slack": f"http://127.0.0.1/{KEY}", "teams": f"http://127.0.0.1?sig={KEY}",
                                             "pagerduty": KEY}}))
    printed = run("memfloord", "--check-config", "--config", config).stdout
    assert KEY not in printed and 'pagerduty: "(hidden)"' in printed and '"https://events.pagerduty.com"' in printed
