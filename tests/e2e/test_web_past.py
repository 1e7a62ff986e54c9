"""What the page and reports say about the past. The tests share one recording, which ends just before midnight."""
import json
import os
import pwd
import re
import shutil
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote

import pytest

from agent import Agent, judging_only, settings
from browser import checked_page, chromium, need_browser
from harness import MIB, PROGRAMS, wait_for

DAY = 86400
WORKERS = 17
USER = pwd.getpwuid(os.geteuid()).pw_name
SLICE, UNIT = "/shop.slice", "/shop.slice/leaker.service"
# As the first release stored them.
OLD_REASON = "Anonymous memory: the floor rose by 9.0 MiB to 10.0 MiB in 20s, at 2 GiB an hour, without levelling off."
OLD_ENDING = "Anonymous memory: the floor rose, but levelled off 13s ago and is at 10.0 MiB."


def record(folder, stack, options):
    """Gives the processes by name, and the agent, which has crashed. The leaker ends after it."""
    def start(name, *args, command=None):
        if not (folder / name).exists():
            shutil.copy(PROGRAMS / "subject", folder / name)
        process = stack.enter_context(subprocess.Popen(command or [folder / name, *args], stdin=subprocess.PIPE,
                                                       stdout=subprocess.PIPE))
        stack.callback(process.kill)
        process.stdout.readline()
        return process

    def wait_until_named(name, count):
        wait_for(lambda: len({row["pid"] for row in agent.dump("process", "--name", name) if row["service"]}) == count,
                 pause=0.3)

    def end(process):
        process.kill()
        process.wait()
        agent.wait_for_samples(2)

    started = {name: start(name, "hold", "0", "1") for name in ("coworker", "Bücherei")}
    started["workers"] = [start("worker", "hold", "0", "1") for _ in range(WORKERS)]
    started["leaker"] = start("leaker", "leak", "1024")
    agent = Agent(folder / "store", folder / "log", *options)
    stack.callback(agent.kill)
    started["gainer"] = start("gainer", "hold", "0", "400")
    wait_until_named("gainer", 1)
    agent.wait_for_samples(2)
    end(started["gainer"])
    # Each run ends at a line of input.
    run = f"{shutil.copy(shutil.which('head'), folder / 'app')} -n1"
    launcher = started["launcher"] = start("app", command=["sh", "-c", f"echo; {run}; {run}; exec {run}"])
    for count in 1, 2, 3:
        wait_until_named("app", count)
        os.write(launcher.stdin.fileno(), b"\n")
    launcher.wait()
    agent.wait_for_samples(2)
    started["leak"] = agent.wait_for_incident(name="leaker", state="leaking")
    agent.wait_for_store(more=3)
    agent.kill()
    started["leaker"].kill()
    started["leaker"].wait()
    return started, agent


def add_what_needs_a_guest_or_a_day(store, leak):
    """Puts the leaker into a unit, gives that unit an incident, and adds one that an old version closed a day ago."""
    old = {"opened": leak["opened"] - DAY, "onset": leak["onset"] - DAY, "updated": leak["updated"] - DAY,
           "closed": leak["updated"] - DAY + 13, "outcome": "levelled", "state": "ok", "reason": OLD_REASON,
           "ending": OLD_ENDING, "name": "cache", "pid": 99999, "pids": [], "service": "cache@root"}
    of_unit = {"kind": "cgroup", "name": UNIT, "cgroup": UNIT, "pid": None, "pids": [], "service": UNIT,
               "closed": leak["opened"] + 0.1, "outcome": "withdrawn", "confirmed": None}
    with closing(sqlite3.connect(store / "state.db")) as db, db:
        stored = json.loads(db.execute("SELECT record FROM incident WHERE id = ?", [leak["id"]]).fetchone()[0])
        for number, changes in (50, of_unit), (51, {**of_unit, "cgroup": SLICE + "r", "name": "other"}), (52, old):
            db.execute("INSERT INTO incident VALUES (?, '', 0, 0, 0, ?)",
                       [number, json.dumps({**stored, **changes, "id": number})])
    with closing(sqlite3.connect(next(store.glob("segment-*.db")))) as db, db:
        db.execute("UPDATE process SET cgroup = ? WHERE name = 'leaker'", [UNIT])
        db.execute("UPDATE process SET cgroup = ? WHERE name = 'gainer'", [SLICE + "r"])
        for number in 50, 51:
            db.execute("INSERT INTO event (seq, number, kind, detail, incident) VALUES (5, ?, 'incident', ?, ?)",
                       [number + 100, f"incident {number} opens", number])
    return old


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    need_browser()
    folder = tmp_path_factory.mktemp("past")
    options = [*judging_only("leaker"), *settings(detector__min_duration="4s", escalation__auto="off",
                                                  collectors__exits="off", process__only_under=os.getpid())]
    with ExitStack() as stack:
        started, first = record(folder, stack, ["--interval", "100ms", *options])
        times = [row["time"] for row in first.dump("host")]
        old = add_what_needs_a_guest_or_a_day(first.store, started["leak"])
        midnight = int(times[-1]) + 1
        wait_for(lambda: time.time() > midnight + 1)
        zone = {"TZ": time.strftime("XXX+%H:%M:%S", time.gmtime(midnight))}
        agent = Agent(first.store, folder / "log", "--interval", "1s", *options, env=zone)
        stack.callback(agent.stop)
        wait_for(lambda: all(leak["name"] != "leaker" for leak in agent.status()["leaks"]))
        agent.wait_for_store(more=1)
        agent.cli("report", "-o", folder / "report.html", "-b", "2d", env={**os.environ, **zone})
        yield SimpleNamespace(**started, agent=agent, url=agent.url + "/", first=times[0], last=times[-1], old=old,
                              midnight=midnight, zone={**os.environ, **zone}, report=(folder / "report.html").as_uri(),
                              clock=lambda moment: time.strftime("%H:%M:%S", time.gmtime(moment - midnight)))


@pytest.fixture(scope="module")
def shared_page(past):
    with chromium() as driver, checked_page(driver) as page:
        yield page


@pytest.fixture
def page(shared_page, past):
    if not shared_page.driver.current_url.startswith(past.url):
        shared_page.open(past.url, "Who gained")
    yield shared_page
    assert shared_page.problems() == []


def parameters(page):
    return dict(parse_qsl(page.driver.current_url.partition("?")[2]))


def range_of(page):
    return [float(parameters(page)[end]) for end in ("begin", "end")]


def type_range(page, text):
    before = page.driver.current_url
    page.enter("Time range", text)
    wait_for(lambda: page.driver.current_url != before)
    return range_of(page)


def box(page):
    return page.read("return document.getElementById('range-box').value")


def test_what_grew_and_exited_is_first_and_is_found(page, past):
    # The browser's processes come later, and together may be larger.
    for place, title in [("#/", "gainer"), (f"#/?list=service&end={past.last:.3f}", f"gainer@{USER}"),
                         ("#/?order=size&match=gain", "gainer")]:
        page.go(place, "Who ")
        first = page.rows(page.texts("h2")[1])[0]
        assert first["Name"] == title and first["Growth"] in ("+400 MiB", "+401 MiB")
        assert first["State"].startswith("stopped" if "@" in title else "exited")
    assert "gainer +40" in page.texts(".resources .culprit")[0]
    page.click("td a", "gainer", "exited, last seen")
    page.go(f"#/?begin={past.last - 0.05:.3f}&match=gainer", 'Nothing matches "gainer"')


def test_a_typed_range_is_the_same_after_a_reload_and_after_midnight(page, past):
    page.go("#/host", "History")
    begin, end = type_range(page, "201s ago to 171s ago")
    assert end - begin == pytest.approx(30, abs=0.002) and begin < time.time() - 200
    words = box(page)
    page.driver.refresh()
    page.wait_for("History")
    assert range_of(page) == [begin, end] and box(page) == words
    assert type_range(page, "23:59:56 to 23:59:59") == [past.midnight - 4, past.midnight - 1]
    wait_for(lambda: page.texts("canvas") and page.plotted() == [past.midnight - 4, past.midnight - 1])
    assert box(page).endswith(" 23:59:56 to 23:59:59")
    assert type_range(page, "yesterday 23:50 to 23:52") == [past.midnight - 600, past.midnight - 480]
    page.go("#/host?begin=23:59:57&end=00:00:01", "History")
    assert range_of(page) == [past.midnight - 3, past.midnight + 1]
    rows = past.agent.cli("dump", "host", "--json", "-b", "23:59:56", "-e", "23:59:59", env=past.zone).stdout
    assert rows and all(-4 <= json.loads(row)["time"] - past.midnight <= -1 for row in rows.splitlines())


def test_a_mistyped_range_is_told_beside_the_box_and_the_view_stays(page):
    page.go("#/host?begin=6h", "History")
    for text, cause in ("23:50 to soon", "End: expected a time"), ("now to 1h ago", "after the end"):
        page.enter("Time range", text)
        wait_for(lambda: cause in page.texts("#range-problem")[0])
        assert box(page) == text and page.texts("canvas") and parameters(page) == {"begin": "6h"}
    page.driver.execute_script("location.hash = '#/host?begin=lunch'")
    wait_for(lambda: "Begin: expected a time" in page.texts("#range-problem")[0])
    assert box(page) == "lunch" and page.texts("canvas")
    page.enter("Time range", "Last hour")
    wait_for(lambda: parameters(page) == {"begin": "1h"})
    page.click("#range a", "15m", "History")
    wait_for(lambda: box(page) == "last 15m" and page.texts("#range-problem") == [""])
    assert all("400" in problem for problem in page.problems())


def test_the_range_survives_moving_between_views_and_a_step_at_the_edge(page, past):
    chosen = [round(past.first + 0.5, 3), round(past.last, 3)]
    page.go(f"#/?begin={chosen[0]:.3f}&end={chosen[1]:.3f}", "Who gained")
    words = box(page)
    for selector, text, expected in [("td a", "leaker", "History"), (".labels a", "leaker@", "List them"),
                                     ("td a", "leaker", "Evidence"), (".back a", "Overview", "Who gained")]:
        page.click(selector, text, expected)
        assert range_of(page) == chosen and box(page) == words
    page.go(f"#/host?begin={chosen[0]:.3f}&end={chosen[0] + 2:.3f}", "History")
    for _ in range(2):
        page.click("#range a", "←", "History")
        assert range_of(page) == pytest.approx([past.first, past.first + 2], abs=0.002)
    now = past.agent.status()["time"]
    page.go(f"#/host?begin={now - 1000:.3f}&end={now:.3f}", "History")
    page.click("#range a", "→", "History")
    begin, end = range_of(page)
    assert end - begin == pytest.approx(1000, abs=0.002) and end <= time.time()


def test_a_range_of_one_sample_is_shown(page, past):
    page.go(f"#/?end={past.first:.3f}", "Not known from a single sample")
    assert page.texts("canvas") and page.rows("Who gained memory")


def test_a_search_survives_a_tab_and_ignores_case_and_spaces(page, past):
    page.go(f"#/?end={past.last:.3f}", "Who gained")
    page.driver.find_element("id", "search").send_keys(f"  BÜCH   {USER.title()} ")
    page.driver.find_element("link text", "Services").click()
    wait_for(lambda: [row["Name"] for row in page.rows("Who gained memory")] == [f"Bücherei@{USER}"])
    assert parameters(page)["match"] == f"BÜCH {USER.title()}"


def test_a_service_has_the_starts_and_exits_of_what_its_launcher_ran(page):
    page.go(f"#/service?name=app@{USER}&all=events", "stopped, last seen")
    kinds = [row["Kind"] for row in page.rows("Events") if row["Detail"].startswith("app, pid")]
    # A run may be sampled between its fork and its exec.
    assert [kind.replace("exec", "start") for kind in reversed(kinds)] == ["start", "exit"] * 3


def test_a_cgroup_has_its_incidents_and_the_events_below_it(page, past):
    page.go(f"#/cgroup?name={SLICE}&all=events", "Events")
    told = " ".join(row["Detail"] for row in page.rows("Events"))
    assert "incident 50 opens" in told and f"incident {past.leak['id']} (leaker) is leaking" in told
    assert "incident 51" not in told and "gainer" not in told
    assert [row["Id"] for row in page.rows("Other incidents")] == ["50"]


def test_list_them_gives_all_processes_of_the_service_and_no_others(page, past):
    page.go(f"#/service?name={quote(f'worker@{USER}')}", "List them")
    page.click("a", "List them", f"{WORKERS} of {WORKERS}")
    assert {int(row["Pid"]) for row in page.rows("Who holds memory")} == {worker.pid for worker in past.workers}


def test_what_ended_while_the_agent_was_down_ends_when_it_was_last_seen(page, past):
    number, seen = past.leak["id"], past.clock(past.last)
    page.go(f"#/incident?id={number}", "Last seen")
    assert page.texts("dd:not(.remark)")[3].endswith(seen)
    page.go(f"#/process?pid={past.leaker.pid}", "History")
    assert page.texts(".labels b")[0].endswith(seen)
    assert [one["closed"] for one in past.agent.leaks("--all") if one["id"] == number] == [past.last]
    assert re.search(rf"Closed at \S+ {seen}: lost", past.agent.cli("show", number, env=past.zone).stdout)
    assert any(re.search(f"is closed: lost, and was last seen at .* {seen}", event["detail"] or "")
               for event in past.agent.dump("event"))


def test_past_incidents_have_their_id_and_pid_and_the_latest_is_first(page, past):
    page.go("#/?all=incidents", "Past incidents")
    rows = [row for row in page.rows("Past incidents") if row["Name"] in ("leaker", "other", UNIT, "cache")]
    assert [(row["Id"], row["Pid"]) for row in rows] == [
        (str(past.leak["id"]), str(past.leaker.pid)), ("51", ""), ("50", ""), ("52", "99999")]


def test_the_treemap_adds_up_to_ram_and_tells_what_changed(page, past):
    peak = max(past.agent.dump("process", "--pid", past.gainer.pid), key=lambda row: row["anon_bytes"] or 0)
    span = f"begin={past.first:.3f}&end={peak['time']:.3f}"
    parts = json.loads(past.agent.get(f"/api/v1/memory?{span}&limit=2")[1])["parts"]
    for whole in parts:
        within = [part["bytes"] for part in parts if part["parent"] == whole["part"]]
        assert not within or (sum(within) == whole["bytes"] and len(within) <= 3)
    assert any(part["name"].endswith(" others") for part in parts)
    ram = past.agent.dump("host")[0]["mem_total_bytes"]
    top = {part["name"]: part["bytes"] / ram for part in parts if part["parent"] is None}
    assert sum(top.values()) == pytest.approx(1)
    page.go(f"#/memory?{span}", "In RAM")
    areas = dict(page.read(
        "const map = document.getElementById('map'); return [...map.children].map(tile => ["
        "tile.firstChild.ariaLabel.split(',')[0], tile.offsetWidth * tile.offsetHeight / map.offsetWidth"
        " / map.offsetHeight])"))
    assert areas == pytest.approx({name: top[name] for name in areas}, abs=0.01) and sum(areas.values()) > 0.9
    page.click("td button", "services", "In services")
    page.driver.execute_script("return render()")
    changes = {row["Part"]: row["Change"] for row in page.rows("In services")}
    assert changes[f"gainer@{USER}"] in ("+400 MiB", "+401 MiB")


def test_on_a_phone_words_stay_whole_and_a_finger_zooms(page, past):
    command = page.driver.execute_cdp_cmd
    command("Emulation.setDeviceMetricsOverride", {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True})
    command("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for place, text in ("#/", "Past incidents"), (f"#/host?begin={past.first:.3f}&end={past.last:.3f}", "Devices"):
        page.go(place, text)
        assert page.driver.execute_script("""
            const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
            while (texts.nextNode())
                for (const word of texts.currentNode.data.matchAll(/\\w{2,20}/g)) {
                    const range = new Range();
                    range.setStart(texts.currentNode, word.index);
                    range.setEnd(texts.currentNode, word.index + word[0].length);
                    // A word under an ellipsis has two boxes on one line, and a path may be longer than a line.
                    const lines = new Set([...range.getClientRects()].map(box => Math.round(box.top)));
                    if (lines.size > 1 && !/\\S{30}/.test(word.input)) broken.push(word[0]);
                }
            return [broken, document.documentElement.scrollWidth]""") == [[], 390]
    left, top, width = page.read(
        "const over = document.querySelector('.u-over'); over.scrollIntoView({ block: 'center' });"
        "const box = over.getBoundingClientRect(); return [box.x, box.y, box.width]")
    for kind, *shares in ("touchStart", .25), ("touchMove", .5), ("touchMove", .75), ("touchEnd",):
        command("Input.dispatchTouchEvent",
                {"type": kind, "touchPoints": [{"x": left + share * width, "y": top + 30} for share in shares]})
    length = past.last - past.first
    wait_for(lambda: range_of(page)[0] > past.first + 0.01)
    assert range_of(page) == pytest.approx([past.first + length / 4, past.last - length / 4], abs=length / 50)
    command("Emulation.setTouchEmulationEnabled", {"enabled": False})
    command("Emulation.clearDeviceMetricsOverride", {})


@pytest.mark.parametrize("source", ["url", "report"])
def test_a_closed_incident_a_day_later_gives_its_end_as_a_time(page, past, source):
    if source == "report":
        page.open(past.report, "Who gained")
    page.go("#/incident?id=52", "levelled off")
    told = page.texts("main")[0]
    assert " ago" not in told and "without levelling" not in told
    assert "memory: the floor levelled off at 10.0 MiB and stayed there for 13s." in told
    assert re.fullmatch(rf"\d+-\d+-\d+ {past.clock(past.old['closed'])}", page.texts("dd:not(.remark)")[3])


def test_the_report_has_what_exited_and_the_treemap(shared_page, past):
    page = shared_page
    if not page.driver.current_url.startswith(past.report):
        page.open(past.report, "Who gained")
    page.go("#/", "Where the memory is")
    first = page.rows("Who gained memory")[0]
    assert (first["Name"], first["State"].split()[0]) == ("gainer", "exited")
    # Which parts are large enough for a label depends on the host.
    assert {"services", "page cache", "free"} & set(page.texts(".tile span"))
    assert page.driver.execute_script("return bundle.subjects.growth.process.subjects[0].growth_bytes") >= 400 * MIB
    page.click("td a", "gainer", "exited, last seen")
    assert page.texts("canvas")
