"""The live screen and `show`, on real processes that leak."""
import json
import os
import re
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from abilities import need
from agent import Agent, judging_only, settings
from fixtures import subjects
from harness import json_lines, memfloor, wait_for

ESCAPE = "\x1b]2;own\a\x1b[2J"
ESCAPE_SHOWN = r"\\x1b\]2;own\\x07\\x1b\[2J"
CLOCK = r"\d\d:\d\d:\d\d"
# Of a leaker, whose size depends on when it is sampled.
SIZE = r"[\d.]+[KMG]"


@pytest.fixture(autouse=True)
def about_noon(monkeypatch):
    """A zone in which the recording has no midnight, as the screen puts a date before the times of another day."""
    monkeypatch.setenv("TZ", f"NOON{time.gmtime().tm_hour - 12:+}")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """`<script>` leaks and has been sampled. `quitter` leaked and exited. The others are healthy."""
    folder = tmp_path_factory.mktemp("host")
    with ExitStack() as stack:
        start = stack.enter_context(subjects(folder))
        start(ESCAPE, "hold", 0, 1)
        start("倉庫", "hold", 0, 2)
        # Last, so that neither pid is also the id of an incident.
        large = start("large", "hold", 0, 300)
        leaker, quitter = start("<script>", "leak", 2048), start("quitter", "leak", 1024)
        agent = Agent(folder / "store", folder / "log", "--interval", "200ms",
                      *settings(detector__min_duration="6s", escalation__auto="probes", escalation__duration="4s",
                                escalation__budget="50%", process__only_under=os.getpid()),
                      *judging_only("<script>", "quitter"))
        stack.callback(agent.stop)
        agent.wait_for_incident(name="quitter", state="leaking")
        quitter.kill()
        quitter.wait()
        # The mark would hide an incident in the same column of the timeline.
        agent.wait_for_samples(15)
        agent.cli("mark", f"deploy {ESCAPE}")
        leak = agent.wait_for_incident(name="<script>", state="leaking")
        wait_for(lambda: (one := agent.wait_for_incident(id=leak["id"]))["diagnosis"] or one["diagnosis_error"])
        agent.wait_for_store()
        yield SimpleNamespace(agent=agent, store=agent.store, leaker=leaker, large=large, id=leak["id"])


@pytest.fixture
def top(host, terminals):
    def start(**options):
        terminal = terminals("top", "--store", host.store, **options)
        terminal.shows(" LIVE ", "growth over")
        return terminal
    return start


def test_one_key_leads_from_the_summary_to_the_story(top, host):
    terminal = top()
    terminal.shows(rf"<script> leaking [\d.]+G/h since {CLOCK}, limit in \d", r"^MEM \d.* avail \d", "^PAG minflt",
                   "^CPU busy .* mempsi", rf"^{CLOCK} .*!.*M.* {CLOCK}$", "q quit",
                   rf"^ *PID NAME .*\n *{host.leaker.pid} <script> +leaking +\w+ +{SIZE} +\+{SIZE} .*▇")
    terminal.press("Enter").shows(rf"^Incident {host.id}: <script> \(pid {host.leaker.pid}\)", "iB ┤.*[▄▀█]",
                                  "[▔_] floor  · fitted line", "^Evidence", "the floor rose by", "Esc back")
    terminal.press("End").shows("^Events", "M .* mark +deploy", without="PgDn more")
    terminal.press("Escape").shows("PID NAME")
    terminal.press("q").shows("^exit 0$")


def test_the_code_is_named_before_any_key(top, host):
    need("allocation stacks")
    host.agent.wait_for_incident(id=host.id, diagnosis=lambda seen: "lose_block" in str(seen))
    code = r"lose_block \(subject\.c:\d+\)"
    terminal = top()
    terminal.shows(f"in {code}")
    terminal.press("Enter").shows(f"in {code}", "^Incident")
    terminal.press("C-f").shows(f"at   {code}", r"from main \(")
    assert re.search(f"The code: {code}", host.agent.cli("show").stdout)


def test_hostile_names_stay_text_in_every_view(top):
    terminal = top(size=(200, 50))
    text = terminal.shows(rf"\d +{ESCAPE_SHOWN} +1\.\dM", r"\d +倉庫 +2\.\dM", "VSIZE .* SERVICE")
    escaped, wide = (re.search(rf"^.*{name} +\d\.\dM", text, re.M)[0] for name in ("2J", "倉庫"))
    assert len(escaped) == len(wide) + len("倉庫")
    terminal.press("p").shows("^SERVICE +PROCS", r"^<script>@\w+ +1 +leaking", rf"^{ESCAPE_SHOWN}@")
    terminal.press("i").shows(r"<script> +leaking", r"quitter +closed +exited")
    terminal.press("e").shows(f"M mark .* deploy {ESCAPE_SHOWN}", r"! incident .*\(<script>\) is leaking")
    terminal.press("m").type("/own\r\r").shows(rf"^{ESCAPE_SHOWN} \(pid", "no open incident; started", "MiB ┤")
    assert "own" not in terminal.tmux("display", "-p", "#{pane_title}")


def test_it_follows_the_agent_pauses_and_comes_back(top):
    terminal = top()
    first = re.search(CLOCK, terminal.text())[0]
    terminal.shows(" LIVE ", without=f"^memfloor .* {first}")
    held = re.search(CLOCK, terminal.press("Space").shows(" PAUSED "))[0]
    terminal.shows(f"^memfloor .* {held} +PAUSED ([2-9]|[1-5][0-9])s ago")
    terminal.press("Space").shows(" LIVE ", without=f"^memfloor .* {held}")
    terminal.press("T").shows(" PAST ")
    terminal.press("r").shows("No open incident", rf"\d <script> +{SIZE}")
    terminal.press("Z").shows(" LIVE ", "<script> +leaking")
    terminal.press("C-c").shows("^exit ")


def test_any_size_will_do(top):
    terminal = top()
    terminal.shows("MAJFLT", without="VSIZE")
    terminal.resize(200, 50).shows(r"^.{190,}$", "VSIZE", r"\A(.*\n){49}h help .* Space pause")
    for keys in ([], ["Enter"], ["h"], ["Escape", "e"]):
        terminal.press(*keys, "C-l")
        for size in ((1, 2), (12, 3), (30, 17)):
            terminal.resize(*size).shows(rf"\A.{{{size[0] - 1}}}…$")
        terminal.resize(80, 24).shows(r"^memfloor .* LIVE", r"\A(.*\n){23}(h help|Esc back)")
    terminal.press("q").shows("^exit 0$")


def test_colour_and_characters_follow_the_environment(top):
    colour = r"\x1b\[3[1-6]m"
    top().shows(colour, styled=True)
    top(env={"NO_COLOR": "1"}).shows(r"\x1b\[(\d;)*7m", without=colour, styled=True)
    top(env={"TERM": "unheard-of"}).shows("<script> +leaking")
    plain = top(env={"LC_ALL": "C"})
    assert plain.shows(r"<script> +leaking .*# ", r"\d \?\? +2\.\dM").isascii()
    assert plain.press("Enter").shows(r"iB \+", r"\. fitted line").isascii()


def test_piped_it_prints_plain_text(host, terminals):
    text = wait_for(lambda: " LIVE " in (printed := host.agent.cli("top").stdout) and printed)
    assert "\x1b" not in text and re.search(ESCAPE_SHOWN, text)
    assert re.search(rf"^ *{host.leaker.pid} +<script> +leaking .* <script>@\w+$", text, re.M)
    terminals("top", "--store", host.store, size=(200, 50), env={"TERM": "dumb"}).shows("VSIZE", "^exit 0$")


def test_show_finds_an_incident_by_id_pid_or_name(host):
    for wanted in ([], [host.id], [host.leaker.pid], ["<script>"], ["<scr*"]):
        text = host.agent.cli("show", *wanted).stdout
        assert text.startswith(f"Incident {host.id}: <script> (pid {host.leaker.pid})"), wanted
    assert re.search(r"It is leaking .* an hour since .*fitted line.*\nEvidence\n.*\nDiagnosis\n.*\nNext\n.*restart it "
                     rf"before .*deploy {ESCAPE_SHOWN}", text, re.S) and "\x1b" not in text
    assert re.search(r"closed \(exited\)\. It leaked by [\d.]+ GiB an hour", host.agent.cli("show", "quitter").stdout)
    assert [one["id"] for one in json_lines(host.agent.cli("show", "<script>", "--json").stdout)] == [host.id]
    assert "no incident has" in host.agent.cli("show", "absent", status=1).stderr


def test_show_takes_a_number_for_an_id_first_and_names_the_process_with_that_pid(host, tmp_path):
    def show(*wanted):
        return memfloor("show", *wanted, "--store", tmp_path / "all.db").stdout

    host.agent.cli("snapshot", "-o", tmp_path / "all.db")
    pid = host.large.pid
    with closing(sqlite3.connect(tmp_path / "all.db")) as db, db:
        db.execute("UPDATE incident SET id = ?1, record = json_set(record, '$.id', ?1, '$.name', 'large') "
                   "WHERE json_extract(record, '$.name') = 'quitter'", [pid])
    for wanted in pid, "large":
        assert show(wanted).startswith(f"Incident {pid}: ") and show(wanted).endswith(f"memfloor show --pid {pid}\n")
    assert show("--pid", pid).startswith(f"large (pid {pid})")
    assert show("--pid", host.leaker.pid).startswith(f"Incident {host.id}: ") and "--pid" not in show(host.leaker.pid)


def test_the_morning_after_an_oom_kill_takes_two_keys(host, terminals, tmp_path):
    """Only a guest may run out of memory, so a copy of the ledger is told that this is how `quitter` ended."""
    def read(name):
        return closing(sqlite3.connect(f"file:{host.store / name}?mode=ro", uri=True))

    for name in ("state.db", *(path.name for path in host.store.glob("segment-*.db"))):
        with read(name) as original, closing(sqlite3.connect(tmp_path / name)) as copy:
            original.backup(copy)
    with closing(sqlite3.connect(tmp_path / "state.db")) as ledger, ledger:
        record, = (one for text, in ledger.execute("SELECT record FROM incident")
                   if (one := json.loads(text))["name"] == "quitter")
        ledger.execute("DELETE FROM incident WHERE id != ?", [record["id"]])
        ledger.execute("UPDATE incident SET record = ?", [json.dumps({**record, "outcome": "oom_killed"})])
    terminal = terminals("top", "--store", tmp_path)
    terminal.shows(rf"^None open\. quitter leaked [\d.]+G/h since {CLOCK}, OOM-killed at {CLOCK}")
    terminal.press("i", "Enter").shows(r"^Incident \d+: quitter", "iB ┤", "the floor rose by")
    ending = memfloor("replay", "--store", tmp_path, "-b", f"{record['closed']:.3f}").stdout
    assert re.search(r"PID .*\n *\d+ +quitter +OOM kill", ending)

    for segment in tmp_path.glob("segment-*"):
        segment.unlink()
    assert "Its floor; the samples have expired" in memfloor("show", "--store", tmp_path).stdout


def test_an_empty_store_waits_and_stale_data_says_its_age(agents, terminals, tmp_path):
    store = tmp_path / "store"
    assert "No such file" in memfloor("top", "--store", store, status=1).stderr
    store.mkdir()
    for command in ("top", "replay"):
        result = memfloor(command, "--store", store)
        assert not result.stdout and "nothing has been recorded" in result.stderr
    assert "There has been no incident" in memfloor("show", "--store", store).stdout
    terminal = terminals("top", "--store", store)
    terminal.shows("Nothing has been recorded yet", "no agent is running")
    terminal.press("T", "Enter", "/", "b")
    agent = agents("--interval", "100ms")
    terminal.shows(" LIVE ", r"\d memfloord")
    agent.process.send_signal(signal.SIGSTOP)
    try:
        terminal.shows(r" STALE \d+s old")
    finally:
        agent.process.send_signal(signal.SIGCONT)
    terminal.shows(" LIVE ")
    agent.stop()
    terminal.shows(r" STALE \d+s old: no agent answers")
    assert re.search(r"no agent is running .* as of .* ago", agent.cli("show").stderr)
