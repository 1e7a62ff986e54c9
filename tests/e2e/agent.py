"""A running memfloord, as a test drives it. The fixture `agents` in fixtures.py starts and stops them."""
import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from harness import BUILD, PATIENCE_S, json_lines, memfloor, wait_for

FAST = ("--interval", "250ms", "--set", "detector.min_duration=15s")
# ASan's quarantine grows steadily, and the agent watches itself too.
NO_QUARANTINE = ":quarantine_size_mb=0:thread_local_quarantine_size_kb=64"
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + NO_QUARANTINE}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def settings(**values):
    """settings(store__max_age="1d") gives --set store.max_age=1d."""
    return [word for key, value in values.items() for word in ("--set", f"{key.replace('__', '.')}={value}")]


def judging_only(*names, **with_rules):
    """Keeps the machine's cgroups, and the programs that a test looks with, from having incidents of their own."""
    rules = [{"match": {"name": "*"}, "ignore": True}, {"match": {"cgroup": "*"}, "ignore": True}]
    rules += [{"match": {"name": name}, "ignore": False, **with_rules.get(name, {})} for name in (*names, *with_rules)]
    return settings(services=json.dumps(rules))


def has_values(record, wanted):
    """A function tests the value instead."""
    return all(value(record[key]) if callable(value) else record[key] == value for key, value in wanted.items())


class Agent:
    def __init__(self, store, log, *args, listen="127.0.0.1:0", prefix=(), program=BUILD / "memfloord", env=None,
                 **options):
        self.store, self.log_path = store, log
        command = [*prefix, program, "--store", store, *(["--listen", listen] if listen else []), *args]
        with open(log, "wb") as output:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stderr=output,
                                            env={**ENVIRONMENT, **(env or {})}, **options)
        self.wait_for_log("recording every" if listen == "off" else "serving ")

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def url(self):
        url = re.findall(r"serving (https?://\S+)/\n", self.log)[-1]
        return url.replace("0.0.0.0", "127.0.0.1").replace("[::]", "127.0.0.1")

    def thread(self, name):
        """Its folder in /proc, or None."""
        for task in Path(f"/proc/{self.process.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                if (task / "comm").read_text() == name + "\n":
                    return task
        return None

    def wait_for_log(self, text, count=1):
        wait_for(lambda: self.log.count(text) >= count or self.process.poll() is not None, pause=0.02)
        assert self.log.count(text) >= count, self.log

    def get(self, path, **options):
        """The HTTP status and the body."""
        try:
            with DIRECT.open(urllib.request.Request(self.url + path, **options), timeout=PATIENCE_S) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def status(self):
        return json.loads(self.get("/status")[1])

    def metrics(self):
        """Every sample of /metrics, through the reference parser. No series may repeat."""
        samples = [one for family in text_string_to_metric_families(self.get("/metrics")[1]) for one in family.samples]
        assert len({(one.name, *one.labels.items()) for one in samples}) == len(samples)
        return samples

    def wait_for_samples(self, count):
        wanted = self.status()["samples"] + count
        wait_for(lambda: self.status()["samples"] >= wanted, pause=0.05)

    def wait_for_store(self, more=0):
        """Until it has every sample so far, and `more`. It is written on another thread, which a busy disk holds up."""
        self.wait_for_samples(more)
        last = f"{self.status()['time']:.3f}"
        wait_for(lambda: self.dump("host", "-b", last))

    def wait_for_health(self, status=200, beginning="ok"):
        """Whenever the machine holds the agent up for two seconds, /healthz says that instead."""
        return wait_for(lambda: (reply := self.get("/healthz"))[0] == status and reply[1].startswith(beginning)
                        and reply[1])

    def wait_for_record(self, read, wanted, timeout=PATIENCE_S, pause=0.1):
        try:
            return wait_for(lambda: next((one for one in read() if has_values(one, wanted)), None), timeout, pause)
        except AssertionError:
            raise AssertionError(f"nothing has {wanted} in {json.dumps(read())}") from None

    def wait_for_row(self, *dump_args, **wanted):
        """The latest row of a dump, once it has these values. Names and gauges may come some samples late."""
        return self.wait_for_record(lambda: self.dump(*dump_args)[-1:], wanted)

    def wait_for_incident(self, timeout=PATIENCE_S, **wanted):
        """The first open incident that has these values."""
        return self.wait_for_record(lambda: self.status()["leaks"], wanted, timeout, pause=0.25)

    def wait_for_outcome(self, pid):
        """That of the incident that the process had when it ended."""
        wait_for(lambda: not Path(f"/proc/{pid}/exe").exists(), pause=0.5)
        return wait_for(lambda: (ours := [leak for leak in self.leaks("--all") if leak["pid"] == pid])
                        and max(ours, key=lambda leak: leak["id"])["outcome"], pause=0.5)

    def cli(self, *args, **options):
        return memfloor(*args, "--store", self.store, **options)

    def leaks(self, *args):
        return json_lines(self.cli("leaks", "--json", *args).stdout)

    def dump(self, *args):
        return json_lines(self.cli("dump", *args, "--json").stdout)

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
