"""Help, versions and wrong usage."""
import re

import pytest

from harness import memfloor, run


def test_every_command_has_help_with_examples():
    for command in re.findall(r"^  (\w[\w-]*) ", memfloor("--help").stdout, re.M):
        text = memfloor(command, "--help").stdout
        assert text.startswith(f"Usage: memfloor {command}") and "Examples:" in text
        assert "unknown option --nonsense" in memfloor(command, "--nonsense", status=2).stderr


@pytest.mark.parametrize("call, arguments, message", [
    ("memfloor leaks", "-ax", "unknown option -x"),
    ("memfloor leaks", "--json=yes", "unknown option --json=yes"),
    ("memfloor show", "1 2", "unexpected argument '2'"),
    ("memfloor show", "--pid 1 2", "give either --pid or ID|PID|NAME"),
    ("memfloor dump", "host --form xml", "'xml': expected text, csv or json"),
    ("memfloor dump", "host --pid 1", "--pid goes with process or event"),
    ("memfloor analyze", "--dates ymd -", "--dates takes dmy or mdy"),
    ("memfloor sample", "-d 2d 1", "--duration: expected from 1s to 1d"),
    ("memfloord", "start", "unexpected argument 'start'"),
])
def test_wrong_usage_names_the_mistake_and_the_help(call, arguments, message):
    said = run(*call.split(), *arguments.split(), status=2).stderr
    assert said.endswith(f": {message}\nTry '{call} --help'.\n")


def test_unknown_command_is_wrong_usage_and_stays_text():
    assert "unknown command '\\x1b[2J'" in memfloor("\x1b[2J", status=2).stderr


def test_an_option_before_the_command_is_not_taken_for_one():
    assert "expected a command before '--store'" in memfloor("--store", "store", "leaks", status=2).stderr


def test_version():
    assert re.fullmatch(r"memfloor \d+\.\d+\.\d+\n", memfloor("--version").stdout)


def test_a_name_that_matches_nothing_gets_a_warning(agents, subject):
    subject("shop", "hold", 0, 1)
    agent = agents("--interval", "100ms")
    agent.wait_for_row("process", "--name", "shop", service=bool)
    for command in ("dump", "process", "--name"), ("silence", "--for", "1h"):
        assert agent.cli(*command, "shop").stderr == ""
        assert "matches" in agent.cli(*command, "shpo").stderr
