"""What the tests of alerts and actions share."""
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent import judging_only, settings
from harness import json_lines

# Only programs named leak* are judged, so that nothing else on the machine can alert.
ONLY_LEAKERS = judging_only("leak*")


class Hook:
    """A command that keeps what it is given."""

    def __init__(self, path):
        self.path = path
        self.command = ["sh", "-c", 'cat >>"$0"', str(path)]
        path.touch()

    @property
    def messages(self):
        return json_lines(self.path.read_text().rpartition("\n")[0])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.status
        self.server.requests.append((self.path, self.headers))
        if status is None:
            self.rfile.read()
            return
        if status == 200:
            self.server.messages.append(message)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *args):
        pass


def receiver():
    """A webhook's server, for a fixture. It answers with its `status`, or never if that is None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.requests, server.messages = 200, [], []
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def rules(*actions):
    """Takes pairs of a program's name and the rest of its rule."""
    whole = [{"match": {"name": name}, "severity": "info", **rule} for name, rule in actions]
    return settings(actions=json.dumps(whole))


def actions_taken(agent):
    return [event for event in agent.dump("event") if event["kind"] == "action"]


def wait_for_action(agent, pid):
    return agent.wait_for_incident(pid=pid, action=bool)["action"]
