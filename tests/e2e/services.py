"""Mocks of Slack, Teams and PagerDuty, which refuse what each service's documentation says that it refuses."""
import json
import re
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from agent import settings

KEY = "hunter2".ljust(32, "0")


class Service:
    """`replies` are given, as (status, headers, text), before any request is taken again."""

    def __init__(self):
        self.replies, self.requests, self.messages, self.faults = [], [], [], []

    def answer(self, path, headers, body):
        self.requests.append((time.monotonic(), headers))
        if self.replies:
            return self.replies.pop(0)
        try:
            assert headers["Content-Type"] == "application/json"
            status, text = self.take(path, json.loads(body), len(body))
        except (AssertionError, KeyError, ValueError) as fault:
            self.faults.append((fault, body))
            return 400, {}, "invalid_payload"
        return status, {}, text


class Slack(Service):
    def take(self, path, message, size):
        assert len(message["blocks"]) <= 50 and message["mrkdwn"] is False
        for block in message["blocks"]:
            assert block["text"]["type"] == "plain_text"
            assert 0 < len(block["text"]["text"]) <= {"header": 150, "section": 3000}[block["type"]]
        texts = [block["text"]["text"] for block in message["blocks"]]
        assert not re.search("[<>]|&(?!amp;|lt;|gt;)", " ".join([message["text"], *texts]))
        self.messages.append(texts)
        return 200, "ok"


class Teams(Service):
    def take(self, path, message, size):
        attachment, = message["attachments"]
        card = attachment["content"]
        assert size <= 28000 and message["type"] == "message" and card["type"] == "AdaptiveCard"
        assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        # Any other element would read Markdown.
        assert {block["type"] for block in card["body"]} == {"RichTextBlock"} and float(card["version"]) >= 1.2
        runs = [run for block in card["body"] for run in block["inlines"]]
        assert all(run["type"] == "TextRun" and run["text"] and "{{" not in run["text"] for run in runs)
        self.messages.append([run["text"] for run in runs])
        return 202, ""


class PagerDuty(Service):
    def take(self, path, event, size):
        assert path == "/v2/enqueue" and event["routing_key"] == KEY and size <= 512000
        assert event["event_action"] in ("trigger", "resolve") and 0 < len(event["dedup_key"]) <= 255
        if event["event_action"] == "trigger":
            payload = event["payload"]
            assert 0 < len(payload["summary"]) <= 1024 and payload["source"]
            assert payload["severity"] in ("critical", "error", "warning", "info")
            datetime.strptime(payload["timestamp"], "%Y-%m-%dT%H:%M:%S%z")
        self.messages.append(event)
        return 202, json.dumps({"status": "success", "dedup_key": event["dedup_key"]})

    @property
    def open(self):
        last = {event["dedup_key"]: event["event_action"] for event in self.messages}
        return [key for key, action in last.items() if action == "trigger"]

    @property
    def triggers(self):
        return [event["payload"]["custom_details"]["event"] for event in self.messages if "payload" in event]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, headers, text = self.server.service.answer(self.path, self.headers, body)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


@contextmanager
def serving(service):
    """Gives the service, whose `options` point an agent at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.service, origin = service, f"http://127.0.0.1:{server.server_port}"
        if isinstance(service, PagerDuty):
            service.options = settings(alerts__pagerduty_url=origin, alerts__pagerduty=KEY)
        else:
            service.options = settings(**{f"alerts__{type(service).__name__.lower()}": f"{origin}/hook?sig={KEY}"})
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield service
        finally:
            server.shutdown()
    assert not service.faults
