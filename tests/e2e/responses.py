"""What the tests of alerts and actions share."""
import json

from agent import settings
from harness import json_lines

# Only programs named leak* are judged, so that nothing else on the machine can alert.
ONLY_LEAKERS = settings(services=json.dumps([{"match": {"name": "*"}, "ignore": True},
                                             {"match": {"cgroup": "*"}, "ignore": True},
                                             {"match": {"name": "leak*"}, "ignore": False}]))


class Hook:
    """A command that keeps what it is given."""

    def __init__(self, path):
        self.path = path
        self.command = ["sh", "-c", 'cat >>"$0"', str(path)]
        path.touch()

    @property
    def messages(self):
        return json_lines(self.path.read_text().rpartition("\n")[0])


def rules(*actions):
    """Takes pairs of a program's name and the rest of its rule."""
    return settings(actions=json.dumps([{"match": {"name": name}, "severity": "info", **rule} for name, rule in actions]))


def actions_taken(agent):
    return [event for event in agent.dump("event") if event["kind"] == "action"]


def wait_for_action(agent, pid):
    return agent.wait_for_incident(pid=pid, action=bool)["action"]
