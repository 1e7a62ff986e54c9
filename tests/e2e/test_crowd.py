"""One urgent leak behind more slow ones than any list holds."""
import json
import resource
import shutil
from importlib.util import find_spec

from agent import judging_only, settings
from browser import Page, chromium
from harness import MIB, wait_for

WORKERS = 270


def check_page(agent):
    with chromium() as driver:
        page = Page(driver)
        page.open(agent.url, "more are listed by")
        assert int(page.texts("h1")[0].split()[0]) > 200
        # The list that the page asks for ends before this one.
        last = agent.status()["leaks"][-1]
        page.open(f"{agent.url}/#/service?name={last['service']}", "All processes of the service")
        assert last["name"] in page.texts(".card")[0]


def test_the_newest_and_smallest_leak_is_seen_everywhere_and_the_cuts_are_said(agents, subject):
    for number in range(WORKERS):
        subject(f"worker{number}", "leak", 32)
    agent = agents("--interval", "500ms", *judging_only("worker*", "urgent"), *settings(
        detector__min_duration="5s", detector__min_growth="64KiB", escalation__auto="off", collectors__cgroup="off"))
    wait_for(lambda: sum(leak["state"] == "leaking" for leak in agent.status()["leaks"]) == WORKERS, pause=0.5)
    urgent = subject("urgent", "leak-descriptors", 10)
    resource.prlimit(urgent.pid, resource.RLIMIT_NOFILE, (1024, 1024))
    # It may be confirmed a sample before its limits are read.
    leak = agent.wait_for_incident(name="urgent", state="leaking", severity="critical")
    metrics = agent.metrics()

    def values(name, **labels):
        return [one.value for one in metrics if one.name == f"memfloor_{name}" and labels.items() <= one.labels.items()]
    assert values("leak_time_to_kill_seconds", program="urgent", severity="critical")
    assert leak["limit"]["kind"] == "open_files"
    assert values("service_anon_bytes", service=leak["service"])[0] < MIB
    assert len(values("leak_incidents")) == len(values("program_info")) == 200
    assert sum(values("leak_incidents") + values("omitted_incidents")) == sum(values("open_incidents"))
    assert values("omitted_subjects", kind="program")[0] > WORKERS - 200

    status = agent.status()
    assert status["leaks"][0]["id"] == leak["id"]
    assert any("inspected less often" in spot for spot in status["blind_spots"])
    listing = json.loads(agent.get("/api/v1/incidents?limit=1")[1])
    assert listing["incidents"][0]["id"] == leak["id"] and listing["leaking"] > 200
    assert "less urgent incidents are only in the table" in agent.cli("leaks").stdout
    assert " more" in agent.cli("show").stdout.split("Other incidents that match")[1]

    if find_spec("selenium") and shutil.which("chromium") and shutil.which("chromedriver"):
        check_page(agent)
