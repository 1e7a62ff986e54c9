"""The reference pages say what the code has."""
import re

from agent import judging_only, settings
from harness import SOURCE


def page(name):
    return (SOURCE / "docs" / name).read_text()


def quoted(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def test_every_field_is_documented_as_it_is_declared():
    declared = re.findall(r'X\((\w+),\s*(\w+),\s*\w+,\s*(?:NULL|"\w*"),\s*"(.*)"\)',
                          (SOURCE / "lib/model/fields.h").read_text())
    documented = re.findall(r"^\| `(\w+)` \| (gauge|counter) \| (.*) \|$", page("fields.md"), re.M)
    assert sorted(documented) == sorted((name, kind.lower(), text) for name, kind, text in declared)


def test_every_page_is_listed_and_every_link_leads_somewhere():
    readme = SOURCE / "README.md"
    pages = sorted((SOURCE / "docs").glob("*.md"))
    assert [path.name for path in pages if f"(docs/{path.name})" not in readme.read_text()] == []
    for path in readme, *pages:
        assert not re.search("^<<<<<<< ", path.read_text(), re.M), path.name
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = path.parent / target if target else path
            assert linked.exists(), (path.name, target)
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, (path.name, target, anchor)


def test_every_key_and_metric_is_documented(agents, subject):
    subject("leaker", "leak", 2048)
    agent = agents("--interval", "50ms", *judging_only("leaker"),
                   *settings(detector__min_duration="3s", escalation__auto="off"))
    leak = agent.wait_for_incident(state="leaking", inspection=bool)
    assert {*leak, *leak["limit"], *leak["inspection"]} <= quoted(page("incidents.md"))
    assert set(agent.status()) <= quoted(page("http.md"))
    assert set(agent.wait_for_row("process")) - {"time"} <= quoted(page("fields.md"))
    of_fields = "memfloor_(host|service|cgroup|disk|interface|netns|filesystem)_"
    own = {one.name for one in agent.metrics() if not re.match(of_fields, one.name)}
    assert own <= quoted(page("http.md"))
