"""memfloor mark, and the way that orders take to the agent."""
import os
import shutil
import subprocess
import time

import pytest

from harness import BUILD, NOBODY


def marks(agent):
    return [event for event in agent.dump("event") if event["kind"] == "mark"]


def test_a_mark_is_recorded_when_it_is_given(agents):
    agent = agents("--interval", "1h")
    texts = ["deploy 1.4", "a+b&c=%00 ü \x1b[2J\n", "x" * 1000]
    for text in texts:
        before = time.time()
        assert agent.cli("mark", text).stdout.startswith("Marked at ")
        assert before - 0.001 <= marks(agent)[-1]["time"] <= time.time()
    agent.cli("mark", "two", "words")
    assert [mark["detail"] for mark in marks(agent)] == [*texts, "two words"]


def test_what_cannot_be_marked_says_why(agents):
    agent = agents()
    assert "say what to note" in agent.cli("mark", "", status=2).stderr
    assert "at most 1000" in agent.cli("mark", "x" * 1001, status=2).stderr
    assert agent.get("/mark?text=x", method="POST")[0] == 405
    assert agent.get("/mark?text=x")[0] == 404
    agent.stop()
    assert "not recorded: no agent is running" in agent.cli("mark", "late", status=1).stderr
    assert not marks(agent)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_the_group_may_read_but_not_mark(agents, tmp_path):
    for folder in (tmp_path, tmp_path.parent, tmp_path.parent.parent):
        folder.chmod(0o755)
    program = shutil.copy(BUILD / "memfloor", tmp_path)
    agent = agents()

    def as_member(*args):
        return subprocess.run([program, *args, "--store", agent.store], user=NOBODY, capture_output=True, text=True)

    assert as_member("leaks").stderr == ""
    refused = as_member("mark", "mine")
    assert refused.returncode == 1 and "only root and the store's owner" in refused.stderr
    assert not marks(agent)
