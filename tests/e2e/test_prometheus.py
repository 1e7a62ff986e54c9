"""packaging/prometheus, on a real Prometheus and Alertmanager that scrape three agents."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from agent import DIRECT, settings
from credentials import Credentials
from fake_host import FakeHost
from harness import BUILD, PATIENCE_S, PROGRAMS, SOURCE, wait_for
from responses import receiver

SHIPPED = SOURCE / "packaging/prometheus"
# Where quickstart unpacks Debian's packages.
UNPACKED = next((path for path in (BUILD / "prometheus/usr", SOURCE / "build/prometheus/usr") if path.exists()), None)
PATH = f"{UNPACKED}/bin" if UNPACKED else os.environ["PATH"]
PROMETHEUS, PROMTOOL = shutil.which("prometheus", path=PATH), shutil.which("promtool", path=PATH)
ALERTMANAGER = shutil.which("prometheus-alertmanager", path=PATH) or shutil.which("alertmanager", path=PATH)
pytestmark = pytest.mark.skipif(not (PROMETHEUS and PROMTOOL and ALERTMANAGER),
                                reason="Prometheus or Alertmanager is missing; on Debian, quickstart unpacks them")


def promtool(*args, **options):
    result = subprocess.run([PROMTOOL, *args], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def shipped(name):
    return yaml.safe_load((SHIPPED / name).read_text())


def test_the_rules_pass_their_tests_and_every_alert_has_one():
    promtool("check", "config", SHIPPED / "prometheus.yml")
    promtool("test", "rules", SHIPPED / "rules.test.yml")
    alerts = {rule["alert"] for name in shipped("prometheus.yml")["rule_files"] for group in shipped(name)["groups"]
              for rule in group["rules"] if "alert" in rule}
    assert alerts == {case["alertname"] for test in shipped("rules.test.yml")["tests"]
                      for case in test["alert_rule_test"] if case.get("exp_alerts")}
    assert alerts <= set(re.findall(r"`(\w+)`", (SOURCE / "docs/fleet.md").read_text()))


def test_series_are_valid_bounded_and_expire(agents, tmp_path):
    host = FakeHost(tmp_path / "host")
    pids = range(100, 400)
    for pid in pids:
        host.process(pid, f'a"\\{{{pid}')
    agent = agents(*host.options)

    def series():
        return [one for one in agent.metrics() if "service" in one.labels]
    wait_for(lambda: sum(bool(row["service"]) for row in agent.dump("process", "--pid", pids[-1])) > 1)
    assert len({one.labels["service"] for one in series()}) == 200
    promtool("check", "metrics", input=agent.get("/metrics")[1])
    for pid in pids:
        shutil.rmtree(host.root / f"proc/{pid}")
    wait_for(lambda: not series())


def test_the_sums_of_a_service_hold_the_programs_that_have_no_series(agents, tmp_path):
    host = FakeHost(tmp_path / "host")
    for pid in range(100, 350):
        host.process(pid, f"job{pid}", cgroup="0::/system.slice/jobs.service\n")
    agent = agents(*host.options)

    def values(name):
        return [one.value for one in agent.metrics() if one.name == name]
    wait_for(lambda: values("memfloor_service_processes") == [250])
    assert values("memfloor_service_anon_bytes") == [250 * 100 * 1024]
    assert sum(values("memfloor_omitted_subjects")) == 50


@pytest.fixture
def webhook():
    yield from receiver()


@pytest.fixture
def serve(spawn, tmp_path):
    """Starts one of the two servers on a free port of loopback, and gives its address."""
    def start(program, config, *options, prefix=()):
        path, log = (tmp_path / f"{Path(program).name}.{ending}" for ending in ("yml", "log"))
        path.write_text(yaml.safe_dump(config))
        with open(log, "w") as output:
            process = spawn(*prefix, program, f"--config.file={path}", "--web.listen-address=127.0.0.1:0", *options,
                            stderr=output, env={"PATH": os.environ["PATH"]})

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r'"Listening on".* address=(127.0.0.1:[1-9]\d*)\s', log.read_text())
        return wait_for(address)[1]
    return start


def start_alertmanager(serve, webhook, folder):
    config = shipped("alertmanager.yml")
    config["route"].update(group_wait="0s", group_interval="1s")
    config["receivers"][1]["webhook_configs"][0]["url"] = webhook.origin
    prefix = []
    if UNPACKED:
        # Debian's build looks for its templates nowhere but in /usr/share.
        prefix = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0),
                  "sh", "-c", 'mount --bind "$0" /usr/share && exec "$@"', UNPACKED / "share"]
        if subprocess.run([*prefix, "true"]).returncode:
            pytest.skip("the unpacked Alertmanager needs a mount namespace, and none can be made here")
    return serve(ALERTMANAGER, config, f"--storage.path={folder}", "--cluster.listen-address=", prefix=prefix)


def start_prometheus(serve, fleet, alertmanager, credentials, folder):
    """Gives a function that runs a query."""
    config = shipped("prometheus.yml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(SHIPPED / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    config["scrape_configs"][0].update(
        static_configs=[{"targets": [urlsplit(agent.url).netloc for agent in fleet]}], scheme="https",
        tls_config={"ca_file": str(credentials.cert_file)},
        authorization={"credentials_file": str(credentials.token_file)})
    address = serve(PROMETHEUS, config, f"--storage.tsdb.path={folder}", "--rules.alert.resend-delay=1s")
    wait_for(lambda: "ready to receive web requests" in (folder.parent / "prometheus.log").read_text())

    def query(expression):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        with DIRECT.open(url, timeout=PATIENCE_S) as reply:
            return json.load(reply)["data"]["result"]
    return query


def check_dashboard(query):
    """Every query has an answer, but for what this fleet cannot show."""
    dashboard = json.loads((SHIPPED / "dashboard.json").read_text())
    values = {"$instance": ".*", "$service": ".*", "$__range": "1h", "$__rate_interval": "1m"}
    may_be_empty = ["memfloor_last_oom_kill_timestamp_seconds", "memfloor_collector_state", "bug:memfloor_hosts:count"]
    if not query("memfloor_host_psi_memory_some_seconds_total"):
        may_be_empty.append("memfloor_host_psi_memory_some_seconds_total")
    for expression in (target["expr"] for panel in dashboard["panels"] for target in panel["targets"]):
        filled = re.sub(r"\$\w+", lambda variable: values[variable[0]], expression)
        wait_for(lambda: query(filled) or any(name in filled for name in may_be_empty))
    for variable in dashboard["templating"]["list"][1:]:
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert query(metric)[0]["metric"][label]


def test_a_leak_on_two_of_three_hosts_reaches_the_webhook_with_its_share(agents, subject, serve, webhook, tmp_path):
    credentials = Credentials(tmp_path / "credentials")
    shops = [subject("shop", "leak", 512), subject("shop", "leak", 512), subject("shop", "hold", 0, 8)]
    # They wait until Prometheus knows all three hosts.
    for shop in shops:
        shop.send_signal(signal.SIGSTOP)
    # Each agent sees one of them, and so stands for a host.
    fleet = [agents("--interval", "200ms", *credentials.options, store=tmp_path / f"store-{shop.pid}",
                    *settings(http__public="health", process__only_under=shop.pid, escalation__auto="off",
                              detector__min_duration="4s", detector__min_growth="256KiB")) for shop in shops]
    alertmanager = start_alertmanager(serve, webhook, tmp_path / "alertmanager")
    query = start_prometheus(serve, fleet, alertmanager, credentials, tmp_path / "tsdb")
    wait_for(lambda: len(query('memfloor_program_info{program="shop"}')) == 3)
    for shop in shops:
        shop.send_signal(signal.SIGCONT)

    def alerts(status):
        return [alert for message in webhook.messages for alert in message["alerts"]
                if (alert["labels"]["alertname"], alert["status"]) == ("MemfloorServiceLeaks", status)]
    alert = wait_for(lambda: alerts("firing"))[0]
    assert "leaks on 66.67% of the hosts" in alert["annotations"]["summary"]
    assert alert["labels"]["service"] == fleet[0].leaks()[0]["service"]
    notes = subprocess.check_output(["readelf", "-n", PROGRAMS / "subject"], text=True)
    assert f"Build ID: {alert['labels']['build_id']}\n" in notes
    leaking = query('instance_build:memfloor_leaking:bool{program="shop"}')
    assert {one["metric"]["instance"]: one["value"][1] for one in leaking} == {
        urlsplit(agent.url).netloc: value for agent, value in zip(fleet, "110")}

    check_dashboard(query)
    promtool("check", "metrics", input=subprocess.check_output(
        ["curl", "-q", "-sf", "--noproxy", "*", "--cacert", credentials.cert_file, "-u", f":{credentials.token}",
         fleet[0].url + "/metrics"], text=True))
    shops[0].kill()
    wait_for(lambda: alerts("resolved"))
