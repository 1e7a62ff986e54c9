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


def accepted_options(call):
    """The long options that the parser knows, and whether each takes a value. Any option table could be its own."""
    sources = [*SOURCE.glob("cli/*.[ch]"), SOURCE / "agent/arguments.c"]
    names = {name for path in sources for name in re.findall(r'"([\w-]+)", (?:no|required)_argument', path.read_text())}
    # The parser takes abbreviations too.
    names = {name for name in names if not any(other != name and other.startswith(name) for other in names)} | {
        word[2:] for word in offers(*call, "--")}
    found = {}
    for name in names - {"help", "version"}:
        # The unknown option after it is reached only if it is not taken for its value.
        said = run(*call, f"--{name}", "--nonsense", "--drivel", status=2).stderr
        if f"unknown option --{name}\n" not in said:
            found[f"--{name}"] = "unknown option --nonsense" not in said
    return found


@pytest.mark.parametrize("call", CALLS, ids=" ".join)
def test_every_option_is_in_the_manual_and_is_completed(call):
    options = accepted_options(call)
    assert set(offers(*call, "--")) - {"--help", "--version"} == set(options)
    text = page("memfloord.8") if len(call) == 1 else page("memfloor.1").split(f".SS {call[1]}:")[1].split("\n.S")[0]
    tags = " ".join(re.findall(r"^\.TP\n(.*)", text, re.M)) + " "
    for option, takes_value in options.items():
        assert re.search(f"{option}[ ,]", tags), option
        assert ("--help" not in offers(*call, option, "--")) == takes_value, option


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
    ("memfloor dump ", ["host", "process", "cgroup", "event"]),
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
