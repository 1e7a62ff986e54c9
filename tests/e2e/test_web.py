"""The web page, the report and the treemap in headless Chromium. The tests share one recording of a real leak."""
import json
import os
import re
import signal
import sqlite3
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from agent import DIRECT, Agent, judging_only, settings
from browser import checked_page, chromium, need_browser
from fake_host import FakeHost
from fixtures import subjects
from harness import MIB, SOURCE, memfloor, wait_for
from heap_profiles import HOSTILE_PROFILE, PROFILE, heap, holder
from test_formats import unpack

webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")

MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    need_browser()
    folder = tmp_path_factory.mktemp("web")
    with ExitStack() as stack:
        start = stack.enter_context(subjects(folder))
        start("<script>", "leak", 1024)
        start("\x1b[31mred", "hold", 0, 4)
        agent = Agent(folder / "store", folder / "log", "--interval", "250ms", *judging_only("<script>"),
                      *settings(detector__min_duration="10s", escalation__duration="3s",
                                process__only_under=os.getpid()))
        stack.callback(agent.stop)
        agent.cli("mark", MARKUP)
        leak = agent.wait_for_incident(name="<script>", state="leaking", diagnosis=bool)
        before_browser = agent.status()["time"]
        agent.wait_for_store()
        yield SimpleNamespace(agent=agent, leak=leak, url=agent.url + "/", before_browser=before_browser)


@pytest.fixture(scope="module")
def driver(scene):
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(driver, agents):
    """The page is left before the test's agents stop, as it would report that."""
    with checked_page(driver) as page:
        yield page


@pytest.fixture
def report_of(scene, tmp_path):
    """Writes a report from a snapshot of the leak. Each argument changes a copy of its record; the first is opened."""
    def write(*changes):
        snapshot, number = tmp_path / "leak.db", scene.leak["id"]
        scene.agent.cli("snapshot", "--incident", number, "-o", snapshot)
        with closing(sqlite3.connect(snapshot)) as db, db:
            *columns, record = db.execute("SELECT * FROM incident WHERE id = ?", [number]).fetchone()
            for copy, change in enumerate(changes, number):
                db.execute("REPLACE INTO incident VALUES (?, ?, ?, ?, ?, ?)",
                           [copy, *columns[1:], json.dumps({**json.loads(record), "id": copy, **change})])
        memfloor("report", "--store", snapshot, "--incident", number, "-o", tmp_path / "leak.html")
        return (tmp_path / "leak.html").as_uri()
    return write


def finding(rate, *functions, line=7):
    """Stacks need privileges, and real ones are not hostile."""
    return {"summary": functions[0], "rate_bytes_per_hour": rate, "own_frame": 0,
            "stack": [{"function": name, "file": "/src/a.c", "line": 7 if depth else line}
                      for depth, name in enumerate(functions)]}


def test_one_click_leads_from_the_overview_to_the_leak_and_its_diagnosis(page, scene):
    page.open(f"{scene.url}#/?end={scene.before_browser}&order=size", "<script> is leaking memory")
    assert "leak" in page.texts("h1")[0] and "Not seen" in page.texts("main")[0]
    assert {"\\x1b[31mred", MARKUP} <= set(page.texts("td"))
    assert page.texts("canvas")
    page.click(".card", "<script>", "Evidence")
    assert page.driver.current_url == f"{scene.url}#/incident?id={scene.leak['id']}"
    # The agent may have sampled it again meanwhile.
    wait_for(lambda: scene.agent.wait_for_incident(id=scene.leak["id"])["diagnosis"]["summary"]
             in page.texts(".account")[1])
    assert "GiB/h" in page.texts("dd")[0] and page.driver.title.startswith("<script>")
    assert {"floor", "fitted line", "forecast", "measured"} <= set(page.texts(".legend span"))
    page.click(".labels a", "<script>@", "All processes of the service")
    assert {"floor", "forecast", "anonymous and swapped"} <= set(page.texts(".legend span"))


def test_the_token_is_the_password_and_its_refusal_is_told_from_a_hang(page, agents, tmp_path):
    token = "correct-horse-battery-staple"
    (tmp_path / "token").write_text(token)
    agent = agents(*settings(http__token_file=tmp_path / "token"))
    # Stands for the dialogue, which a headless browser lacks.
    page.driver.get(agent.url.replace("//", f"//me:{token}@") + "/")
    page.driver.get("about:blank")
    page.problems()
    page.open(f"{agent.url}/#/?end=now", "Not seen")
    assert agent.get("/")[0] == 401 and token not in page.driver.page_source

    def header_says(text):
        wait_for(lambda: text in page.driver.execute_script("return document.body.innerText.split('Not seen')[0]"))

    # With a patience that no test outlasts, only the prompt notice can say it.
    page.driver.execute_script("AbortController.prototype.abort = () => {}")
    agent.process.send_signal(signal.SIGSTOP)
    try:
        header_says("The agent hangs")
        header_says("not live")
    finally:
        agent.process.send_signal(signal.SIGCONT)
    header_says("live, ")
    (tmp_path / "token").write_text(token[::-1])
    agent.reload()
    header_says("The token is refused")
    page.driver.get("about:blank")
    assert all("401" in problem for problem in page.problems())


def test_a_drag_zooms_the_url_keeps_it_and_back_undoes_it(page, scene):
    page.open(f"{scene.url}#/process?pid={scene.leak['pid']}&begin=1h&end=now", "History")
    begin, end = page.plotted()
    page.drag_over_chart()
    wait_for(lambda: page.plotted()[0] > begin)
    zoomed = page.plotted()
    assert 0.1 < (zoomed[1] - zoomed[0]) / (end - begin) < 0.3
    page.driver.refresh()
    page.wait_for("History")
    assert page.plotted() == zoomed
    page.driver.back()
    wait_for(lambda: page.plotted()[0] == begin)
    page.click("nav a", "+", "History")
    wait_for(lambda: page.plotted()[0] > begin)
    page.enter("Time range", f"{begin + 2:.3f} to {begin + 6:.3f}")
    wait_for(lambda: begin + 1.9 < page.plotted()[0] < page.plotted()[1] < begin + 6.1)


def test_an_oom_kill_leads_to_who_was_there_before_and_its_limit_in_the_hosts_time(page, agents, tmp_path):
    host, unit = FakeHost(tmp_path / "host"), "/system.slice/batch.service"
    host.write("sys/fs/cgroup", {"cgroup.controllers": "memory\n"})
    host.write("sys/fs/cgroup" + unit, {"memory.current": "600000\n", "memory.max": f"{MIB}\n",
                                        "memory.stat": "anon 500000\nfile 0\n"})
    host.process(7, "batch", cgroup=f"0::{unit}\n")
    agent = agents(*host.options, env={"TZ": "NPT-5:45"})
    wait_for(lambda: len([row for row in agent.dump("process") if row["service"]]) > 30)
    page.open(agent.url, "Too early to tell")
    vmstat = host.root / "proc/vmstat"
    host.write("proc", {"vmstat": vmstat.read_text().replace("oom_kill 0", "oom_kill 1")})
    kill, = wait_for(lambda: [event for event in agent.dump("event") if event["kind"] == "oom_kill"])
    (host.root / "proc/7").rename(tmp_path / "gone")
    clock = time.strftime("%H:%M:%S", time.gmtime(kill["time"] + 345 * 60))
    # The page reads the history again only after 50 times as long as that last took.
    wait_for(lambda: page.driver.execute_script("return shown.dueMs < Infinity && !(shown.dueMs = 0)"))
    page.wait_for("The kernel killed a process at")
    assert page.texts(".card h3")[0].endswith(clock) and "UTC+05:45" in page.texts("header")[0]
    page.click(".card", "killed", "batch.service")
    page.click("td a", "batch", "limit of its cgroup")
    page.click(".labels a", "batch.service", "All processes of the service")
    assert "limit of its cgroup" in page.texts(".legend span")
    page.click(".labels a", unit, "A cgroup")
    assert {"floor", "limit"} <= set(page.texts(".legend span"))


def test_empty_and_wrong_views_say_what_there_is(page, scene):
    page.open(f"{scene.url}#/service?name=absent", "Nothing of this was recorded in that range. The recording runs")
    page.open(f"{scene.url}#/?match=absent", 'Nothing matches "absent"')
    page.open(f"{scene.url}#/host?field=load1", "Load average over 1 minute")
    page.open(f"{scene.url}#/nowhere", "there is no such view")
    page.open(f"{scene.url}#/incident?id=999", "there is no incident 999")
    assert all("404" in problem for problem in page.problems())


def test_the_theme_switches_and_a_phone_needs_no_sideways_scrolling(page, scene):
    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False})
    colours = set()
    for place, theme in ("", "light"), (f"#/incident?id={scene.leak['id']}", "dark"):
        page.open(scene.url + place, "is leaking")
        page.click("#theme", "Theme", f"Theme: {theme}")
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
        colours.add(page.driver.execute_script("return getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_policy_stops_a_script_that_gets_into_the_page_or_the_report(page, scene, tmp_path):
    with DIRECT.open(scene.url) as reply:
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
    scene.agent.cli("report", "-o", tmp_path / "all.html", "-e", scene.before_browser)
    for url in f"{scene.url}#/?match=red", f"{(tmp_path / 'all.html').as_uri()}#/?order=size":
        page.open(url, "\\x1b[31mred")
        assert not page.driver.execute_script(
            "document.head.append(Object.assign(document.createElement('script'), { text: 'window.ran = 1' }));"
            "return window.ran")
        assert all("Content Security Policy" in problem for problem in page.problems())
    page.click("td a", "[31mred", "History")
    assert page.texts("h1") == ["\\x1b[31mred"]


def test_a_report_from_a_snapshot_shows_the_flame_graph_and_loads_nothing(page, scene, report_of, tmp_path):
    findings = [finding(300, MARKUP, "main"), finding(100, "minor", "main")]
    page.open(report_of({"diagnosis": {"summary": "two", "findings": findings}}), "<script> was leaking memory")
    widths = "return [...document.querySelectorAll('.flame button')].map(bar => bar.offsetWidth)"
    whole, main, major, minor = page.driver.execute_script(widths)
    assert main == whole and 2.9 < major / minor < 3.1
    assert MARKUP in page.texts(".flame .culprit")[0] and "floor" in page.texts(".legend span")
    shown = memfloor("show", scene.leak["id"], "--store", tmp_path / "leak.db").stdout
    told = shown.split("\nEvidence\n")[1].split("vents\n")[0]
    assert page.texts(".account p") == [line.strip() for line in told.splitlines() if line.startswith(" ")]
    page.click(".flame button", "minor", "minor")
    assert page.driver.execute_script(widths) == [whole] * 3
    begin = page.plotted()[0]
    page.driver.execute_script("scrollTo(0, 0)")
    page.drag_over_chart()
    wait_for(lambda: page.plotted()[0] > begin)
    page.click("a", "Overview", "no agent was running")
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_flame_graph_keeps_lines_apart_the_culprit_in_view_and_its_zoom(page, report_of):
    def culprits_in_view():
        """By what is on top at the end of each bar's place, where the number of its line is."""
        return page.driver.execute_script(
            "const graph = document.querySelector('.flame'); graph.scrollIntoView();"
            "return Object.fromEntries([...graph.querySelectorAll('.culprit small')].filter(place => {"
            "  const { right, top } = place.getBoundingClientRect();"
            "  return document.elementFromPoint(right - 2, top + 5) === place"
            "}).map(place => [place.textContent, place.parentNode.offsetWidth / graph.clientWidth]))")

    def refresh(change=""):
        page.driver.execute_script(f"const {{ stacks }} = bundle.stories[0]; {change}; return render()")

    stack = ["handle_a_request_that_has_a_very_long_name", *(f"caller{depth}" for depth in range(60))]
    findings = [finding(300, *stack, line=11), finding(100, *stack, line=22)]
    page.open(report_of({"diagnosis": {"summary": "two", "findings": findings}}), "Flame graph")
    assert culprits_in_view() == pytest.approx({"a.c:11": .75, "a.c:22": .25}, abs=.01)
    page.click(".flame .culprit", "a.c:22", "Flame graph")
    refresh("stacks[0].rate_bytes_per_hour = 100")
    assert culprits_in_view() == pytest.approx({"a.c:22": 1}, abs=.01)
    refresh("stacks[1].frames[0].path = stacks[1].frames[0].place = 'a.c:33'")
    assert culprits_in_view() == pytest.approx({"a.c:11": .5, "a.c:33": .5}, abs=.01)
    page.driver.execute_script("document.querySelector('.flame').scrollTop = 100")
    wait_for(lambda: page.driver.execute_script("return flameView.scrollTop") == 100)
    refresh()
    assert page.driver.execute_script("return document.querySelector('.flame').scrollTop") == 100
    page.click(".flame button", "all growth", "Flame graph")
    refresh("stacks[0].frames.splice(1, 20)")
    assert "a.c:11" in culprits_in_view()


@pytest.mark.parametrize("name", ["To x: y", "To see: memfloor show 1", "  indented", "Evidence", "<script>"])
def test_a_name_that_looks_like_the_layout_stays_text_in_its_place(page, scene, report_of, name):
    diagnosis = {"summary": name, "findings": [{**finding(1, name, name), "retained_by": name}]}
    post_mortem = {"time": scene.leak["updated"], "summary": name,
                   "growing": [{"name": name, "pid": 9, "incident": 99, "since": scene.leak["onset"], "bytes": 2048,
                                "growth_bytes": 1024}]}
    page.open(report_of({"name": name, "reason": name, "diagnosis": diagnosis, "post_mortem": post_mortem}), "Next")
    kill, evidence, told, advice = page.driver.execute_script(
        "return [...document.querySelectorAll('.account')].map(account => [...account.children].map("
        "line => [line.className, line.firstElementChild?.tagName ?? '', line.textContent]))")
    assert page.texts("h2")[1:4] == ["Evidence", "Diagnosis", "Next"]
    assert kill[0] == evidence[0] == ["", "", name]
    assert kill[2][:2] == ["row", "CODE"] and kill[2][2].startswith(f"{name} (pid 9): +1.0 KiB since ")
    assert told == [["", "", f"{name}."], ["row", "CODE", f"at   {name} (a.c:7)"],
                    ["row", "CODE", f"from {name} (a.c:7)"], ["row", "CODE", f"Retained by {name}."]]
    assert page.texts(".account a") == ["incident 99"]
    assert [command.split("'")[0] for command in page.texts(".account .command")] == ["memfloor replay -b "]
    assert advice[0] == ["", "", f"Find out why the memory that {name} (a.c:7) allocates is not freed."]


def test_charts_and_rankings_say_that_samples_are_thinned(page, tmp_path):
    for name, content in unpack(SOURCE / "tests/data/format-2.tar").items():
        (tmp_path / name).write_bytes(content)
    report = tmp_path / "out/report.html"
    report.parent.mkdir()
    memfloor("report", "--store", tmp_path, "-o", report)
    for place in "#/incident?id=1", "#/list":
        page.open(report.as_uri() + place, "Old samples are thinned: each covers up to 9s before it.")


def test_the_browser_spells_sizes_and_durations_as_the_agent_does(page, report_of):
    sizes = [0, 1, 999, 1000, 1024, 1280, 1792, 102348, 102349, 102912, 1023487, 1023488, 5 << 30, 1 << 42, 3 << 50,
             3 << 60]
    seconds = [0, 1, 59, 60, 61, 3599, 3600, 3659, 3660, 3661, 86399, 86400, 90000, 2592000, 2595600, 10 ** 9]
    page.open(report_of(*({"floor": size, "seconds_to_limit": left} for size, left in zip(sizes, seconds))), "Next")
    by_browser, by_agent = page.driver.execute_script(
        "const all = bundle.incidents.incidents;"
        "return [all.map(each => [formatBytes(each.floor), formatDuration(each.seconds_to_limit)]),"
        "        all.map(each => [each.words.floor, each.words.time_left])]")
    assert by_browser == by_agent and len(by_agent) == len(sizes)


def test_lists_tell_of_workers_restarts_and_fixes(page, scene, report_of):
    def closed(seconds, **follow_up):
        return {"closed": scene.leak["updated"] - seconds, "outcome": "exited", "follow_up": follow_up}

    page.open(report_of({"pids": [scene.leak["pid"], 7, 8], "restart": {"order": 1, "leaks": 2}},
                        {"contained": True, "severity": "info"}, closed(0, result="fixed"),
                        closed(1, result="recurred"), closed(2, result="waiting", pid=9)) + "#/", "Past incidents")
    assert {"3 processes", "restart first"} <= set(page.texts(".card .facts > *"))
    assert "contained" in page.texts(".card .badge") and page.texts(".badge.good") == ["fixed"]
    assert [row["State"] for row in page.rows("Past incidents")] == ["fixed", "recurred", "checking the fix"]


def test_a_name_that_reads_like_a_verdict_changes_no_state(page, agents, subject):
    name = ") is leaking, "
    leaker = subject(name, "leak", 1024)
    agent = agents("--interval", "100ms", *judging_only("*leaking*"),
                   *settings(detector__min_duration="10s", escalation__auto="off"))
    leak = agent.wait_for_incident(pid=leaker.pid, state="leaking")
    agent.wait_for_store()
    suspected = next(event for event in agent.dump("event") if event["kind"] == "incident")
    assert suspected["time"] < leak["confirmed"]
    for moment, state in (suspected["time"], "suspect"), (leak["confirmed"], "leaking"):
        screen = agent.cli("replay", "-b", f"{moment:.3f}").stdout.replace(name.strip(), "NAME")
        assert set(re.findall("suspect|leaking", screen)) == {state}, screen
    page.open(f"{agent.url}/#/incident?id={leak['id']}", "Events")
    told = [text for text in page.texts("td a") if text.startswith("incident")]
    assert re.fullmatch(rf"incident {leak['id']} \({re.escape(name)}\) is suspect, (info|warning|critical)", told[-1])


@pytest.fixture
def treemap(page, tmp_path):
    def open_profile(profile):
        heap(tmp_path, profile, "-o", tmp_path / "heap.html")
        page.open((tmp_path / "heap.html").as_uri(), "resident")
    return open_profile


def tile_areas(page, parent):
    """The share that each tile takes of all that are directly within the element."""
    areas = dict(page.driver.execute_script(
        "return [...document.querySelectorAll(`${arguments[0]} > .tile`)].map(tile => {"
        "const { width, height } = tile.getBoundingClientRect(); return [tile.firstChild.ariaLabel, width * height] })",
        parent))
    return {name: area / sum(areas.values()) for name, area in areas.items()}


def test_the_treemap_adds_up_and_works_by_keyboard(page, treemap):
    def press(*keys):
        webdriver.ActionChains(page.driver).send_keys(*keys).perform()

    treemap({**PROFILE, "kinds": PROFILE["kinds"][:1] + [{"kind": "files", "bytes": 60 * MIB}]})
    assert tile_areas(page, "#map") == pytest.approx(
        {"heap, 300 MiB": .75, "files, 60.0 MiB": .15, "other memory, 40.0 MiB": .1}, abs=.005)
    assert tile_areas(page, "#map > .tile") == pytest.approx({
        "global `g_docs` → a table of 25 MiB, 120 MiB": 12 / 30, "freed but still resident, 100 MiB": 10 / 30,
        "lost (nothing points to it), 40.0 MiB": 4 / 30, "other blocks in use, 30.0 MiB": 3 / 30,
        "holder not found, 10.0 MiB": 1 / 30}, abs=.005)
    press(webdriver.Keys.TAB * 3, webdriver.Keys.ENTER)
    assert tile_areas(page, "#map") == pytest.approx(
        {"Document, 90.0 MiB": .75, "other types, 30.0 MiB": .25}, abs=.005)
    assert page.texts("#details")[0].startswith("Type Document: 90.0 MiB, 22.5% of the resident memory, 120,000 of")
    press(webdriver.Keys.ESCAPE)
    assert page.texts("#trail b") == ["heap"] and page.texts("#details")[0].startswith("Held by global `g_docs`")
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_treemap_keeps_names_as_text_and_estimates_within_the_heap(page, treemap):
    treemap({**HOSTILE_PROFILE, "holders": [*HOSTILE_PROFILE["holders"], holder("more", 280)]})
    shown = "</script><img src=x onerror=alert(1)><!--\\x1b[2J\\u202e\ufffd"
    assert page.texts("h1")[0].startswith(shown) and page.texts(".tile span").count(shown) == 2
    assert tile_areas(page, "#map > .tile")["more, 280 MiB"] == pytest.approx(280 / 500, abs=.005)
    page.click("td button", "heap", "add up to more than its 300 MiB")
    assert shown in page.texts("td button")


def test_a_treemap_shows_only_what_is_known(page, treemap):
    treemap({**PROFILE, "holders": [], "free_resident_bytes": None})
    assert page.texts(".tile span")[:6] == ["heap", "in use", "Document", "other types", "blocks of 56 bytes",
                                            "the rest of the heap"]
    treemap({"pid": 42, "name": "api"})
    assert page.texts("#map") == ["How this memory divides is not known."] and "0 B" not in page.texts("body")[0]


def test_the_page_says_when_the_history_or_the_agent_is_gone(page, scene):
    # The agent would at once make a new store where there is none, but it cannot where a file is.
    scene.agent.process.send_signal(signal.SIGSTOP)
    os.waitpid(scene.agent.process.pid, os.WUNTRACED)
    scene.agent.store.rename(scene.agent.store.with_name("hidden"))
    scene.agent.store.touch()
    scene.agent.process.send_signal(signal.SIGCONT)
    page.open(scene.url, "This cannot be shown: ")
    assert "<script> is leaking memory" in page.texts(".card h3")
    scene.agent.stop()
    page.wait_for("The agent does not answer. What is shown is")
    page.driver.get("about:blank")
    assert all("Failed to load resource" in problem for problem in page.problems())
