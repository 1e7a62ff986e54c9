"""Help, versions and wrong usage."""
import re

from harness import memfloor


def test_every_command_has_help_with_examples():
    for command in re.findall(r"^  (\w[\w-]*) ", memfloor("--help").stdout, re.M):
        text = memfloor(command, "--help").stdout
        assert text.startswith(f"Usage: memfloor {command}") and "Examples:" in text
        assert "unknown option --nonsense" in memfloor(command, "--nonsense", status=2).stderr


def test_unknown_command_is_wrong_usage_and_stays_text():
    assert "unknown command '\\x1b[2J'" in memfloor("\x1b[2J", status=2).stderr


def test_version():
    assert re.fullmatch(r"memfloor \d+\.\d+\.\d+\n", memfloor("--version").stdout)
