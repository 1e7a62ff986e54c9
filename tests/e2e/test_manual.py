"""The manual pages and the completion say what the programs take."""
import os
import re

import pytest

from harness import BUILD, SOURCE, memfloor, run

COMMANDS = re.findall(r"^  (\w[\w-]*) ", memfloor("--help").stdout, re.M)
# Each program or command, as it is typed.
CALLS = [("memfloord",), *(("memfloor", command) for command in COMMANDS)]


def page(name):
    """Without the escapes of roff."""
    return re.sub(r"\\f[BIR]", "", (BUILD / "packaging/man" / name).read_text()).replace("\\-", "-")


def offers(*words):
    return memfloor("--complete", *words).stdout.splitlines()


@pytest.mark.parametrize("call", CALLS, ids=" ".join)
def test_every_option_of_the_help_is_parsed_completed_and_in_the_manual(call):
    options = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S+)?", run(*call, "--help").stdout, re.M)
    assert options.pop() == ("-h", "--help", "") and options
    assert offers(*call, "--") == [name for _, name, _ in options] + ["--help"]
    text = page("memfloord.8") if len(call) == 1 else page("memfloor.1").split(f".SS {call[1]}:")[1].split("\n.S")[0]
    for letter, name, value in options:
        assert f".TP\n{letter}{', ' if letter else ''}{name}{value}\n" in text
        for spelling in {letter, name} - {"", "--version"}:
            assert ("--help" not in offers(*call, spelling, "--")) == bool(value), spelling
            said = run(*call, spelling, *([] if value else ["--nonsense"]), status=2).stderr
            assert (f"option {spelling} needs a value" if value else "unknown option --nonsense") in said


def test_every_key_is_in_the_manual_and_is_completed():
    declared = set(re.findall(r'\{ "([\w.]+)", &\w+_kind', (SOURCE / "lib/config/settings.c").read_text()))
    assert len(declared) > 30 and declared <= set(re.findall(r"^\.TP\n(.*)", page("memfloor.yaml.5"), re.M))
    printed, section = set(), ""
    for indent, key, value in re.findall(r"^( *)(\w+):(.*)", run("memfloord", "--config", os.devnull,
                                                                 "--check-config").stdout, re.M):
        section = section if indent else f"{key}."
        printed |= {f"{section if indent else ''}{key}="} if value else set()
    assert "collectors.psi=" in printed and printed <= set(offers("memfloord", "--set", ""))


@pytest.mark.parametrize("line, expected", [
    ("memfloor ", COMMANDS),
    ("memfloor help rep", ["replay", "report"]),
    ("memfloor --v", ["--version"]),
    ("memfloor dump ", ["host", "process", "cgroup", "disk", "interface", "netns", "filesystem", "event"]),
    ("memfloor dump -b 10m --json h", ["host"]),
    ("memfloor dump host ", []),
    ("memfloor dump host --format ", ["text", "csv", "json"]),
    ("memfloor dump host --format=c", ["--format=csv"]),
    ("memfloor dump process --pid ", [":pids"]),
    ("memfloor top --view s", ["services"]),
    ("memfloor top --begin ", []),
    ("memfloor sample -d 5s ", [":pids"]),
    ("memfloor report -o ", [":files"]),
    ("memfloor analyze a.csv ", [":files"]),
    ("memfloor analyze --dates ", ["dmy", "mdy"]),
    ("memfloor watch -- ", [":commands"]),
    ("memfloor watch -- ./soak --s", [":files"]),
    ("memfloor nonsense --", []),
    ("/usr/sbin/memfloord --store ", [":files"]),
    ("memfloord --listen ", ["off"]),
    ("memfloord --set store.max_", ["store.max_size=", "store.max_age="]),
    ("memfloord --set escalation.auto=p", ["escalation.auto=passive", "escalation.auto=probes"]),
    ("memfloord --set=process.record_arguments=of", ["--set=process.record_arguments=off"]),
])
def test_completion(line, expected):
    assert offers(*line.split(" ")) == expected


def test_completion_without_a_line_is_wrong_usage():
    assert "command line" in memfloor("--complete", status=2).stderr
