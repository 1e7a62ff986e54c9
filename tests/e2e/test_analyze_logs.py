"""memfloor analyze: the output of the usual tools, logs with labels, and series that span restarts."""
import json
import math

import pytest

import test_analyze
from harness import MIB, json_lines, memfloor
from test_analyze import RATE, Row, german, states, text

analyze = test_analyze.analyze

EVERY_ROW = ["--interval", "30s"]
PIDSTAT_U = "UID PID %usr %system %guest %wait %CPU CPU Command"
PIDSTAT_R = "UID PID minflt/s majflt/s VSZ RSS %MEM Command"
FREE = "      total   used   free  shared  buff/cache  available"
DOCKER = "CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS"
JSTAT = "  S0C  S1C  S0U  S1U  EC  EU  OC  OU  MC  MU  YGC  YGCT  FGC  FGCT  GCT"


def top_row(r):
    return f"   77 www   20   0 2641112 {r.kib}  31336 S   0.3   1.5   0:{r.s // 200:02}.25 api"


def docker_row(r):
    return f"0a1b2c3d4e5f   api   0.50%   {r.mib:.4g}MiB / 1GiB   19.53%   {r.s}kB / 524kB   2.2GB / 216MB   7"


def jstat_row(r):
    return (f"  0.0  1024.0  0.0  891.5  11264.0  {r.s % 977}.0  953248.0  {r.kib}.5"
            f"  8448.0  8213.8  {r.s}  0.016  0  0.000  0.016")


def free_rows(r, label="Mem:"):
    return f"{label}  8024102  {r.kib}  {7000000 - r.kib}  13596  2096784  {7500000 - r.kib}\nSwap:  0  0  0"


# The series' name, the file, and any options.
LOGS = {
    "pidstat -urd -l": ("api -p 80[77]", text("Linux 6.1.0 (web) \t03/14/26 \t_x86_64_\t(2 CPU)\n", lambda r: (
        f"\n{r.at:%T} {PIDSTAT_U}\n{r.at:%T} 0 77 1.00 0.00 0.00 0.00 1.00 1 api -p 80\n"
        f"\n{r.at:%T} {PIDSTAT_R}\n{r.at:%T} 0 77 1.00 0.00 999999 {r.kib} 1.50 api -p 80\n"
        f"\n{r.at:%T} UID PID kB_rd/s kB_wr/s kB_ccwr/s iodelay Command\n{r.at:%T} 0 77 0.00 0.00 0.00 0 api -p 80"))
        + f"\nAverage: {PIDSTAT_R}\nAverage: 0 77 1.00 0.00 999999 5 1.50 api -p 80\n"),
    "pidstat -hH": ("api[77]", text(
        "", lambda r: f"# Time {PIDSTAT_R}\n{r.epoch} 0 77 1,00 0,00 999999 {r.kib} 1,50 api")),
    "pidstat -t --human": ("api[77]", text("23:19:30 UID TGID TID minflt/s majflt/s VSZ RSS %MEM Command\n", lambda r: (
        f"{r.at:%T} 0 77 - 0.00 0.00 2.8G {r.mib:.1f}M 1.5% api\n"
        f"{r.at:%T} 0 - 78 0.00 0.00 2.8G {r.mib:.1f}M 1.5% |__gc"))),
    "sar -r -B": ("kbmemused", text("23:19:30 kbmemfree kbavail kbmemused %memused\n",
                                    lambda r: f"{r.at:%T} 5 6 {r.kib} 1.0")
                  + "Durchschn.: 5 6 7 1.0\n"
                  + text("23:19:30 pgpgin/s pgpgout/s fault/s majflt/s\n", lambda r: f"{r.at:%T} 1 2 3 4")),
    "top in German": ("api[77]", text("", lambda r: (
        f"top - {r.at:%T} up 3 days,  2 users,  load average: 0,10, 0,20, 0,30\nTasks:   1 total,   0 running\n"
        "MiB Spch:  24102,7 total,  21812,9 free,    589,7 used,   2048,9 buff/cache\n\n"
        f"  PID USER  PR  NI  VIRT  RES  SHR S  %CPU  %MEM  ZEIT+ BEFEHL\n"
        f"{top_row(r).replace('0.3   1.5', '0,3   1,5')}"))),
    "top | grep": ("api[77]", text("", top_row), *EVERY_ROW),
    "top | grep, by number": ("column 7", text("", lambda r: f"{r.at:%T}{top_row(r)}"), "--column", "7"),
    "top | grep, from a web page": ("api[77]", text("", lambda r: f"{r.at:%T}{top_row(r)}".replace("  ", "\xa0 "))),
    "top | grep, to a zombie": ("api[77]", text("", lambda r: (
        f"{r.at:%b %d %T} {top_row(r).replace(str(r.kib), german(r.mib) + 'm')}"))
        + f"{Row(240).at:%b %d %T} 77 www 20 0 0 0 0 Z 0,0 0,0 1:00.00 api\n"),
    "ps aux | grep, under a German date": ("api --heap=64[77]", text("", lambda r: (
        f"Sa {r.at:%d}. Mär {r.at:%T} UTC 2026\n"
        f"www 77 0.3 1.5 999999 {r.kib} ? Sl Mar13 0:{r.s // 200:02} api --heap=64"))),
    "ps under a French date": ("rss", text(
        "", lambda r: f"sam. {r.at:%d} mars 2026 {r.at:%T} UTC\nrss vsz\n{r.kib} 999999")),
    "free -s": ("used", text("", lambda r: f"{FREE}\n{free_rows(r)}\n"), *EVERY_ROW),
    "free -h in German": ("used", text("", lambda r: (
        f"{r.at:%F %T}\n gesamt benutzt frei gemns. Puffer/Cache verfügbar\n"
        f"Speicher:  23Gi  {r.mib:.0f}Mi  21Gi  13Mi  2,0Gi  22Gi\nSwap:  0B  0B  0B"))),
    "free -m -w | grep": ("used", text("", lambda r: f"{r.epoch} Mem: 8000 {r.mib:.0f} 5 6 7 8 9"), "--unit", "MiB"),
    "old free": ("used-buffers-cached", text("", lambda r: (
        f"{r.epoch}\n total used free shared buffers cached\n"
        f"Mem: 8024102 {r.kib + 5000 + r.s * 400} 5 0 1000 {4000 + r.s * 400}\n"
        "-/+ buffers/cache: 5 6\nSwap: 0 0 0")), "--unit", "KiB"),
    "jstat -gc -h1": ("OU", text("", lambda r: f"{JSTAT}\n{jstat_row(r)}"), *EVERY_ROW),
    "jstat -gc -t in German": ("OU", text(
        f"Timestamp {JSTAT}\n", lambda r: f"  {r.s + 40000}.1{jstat_row(r)}".replace(".", ","))),
    "smem": ("node app.js[77]", text("", lambda r: (
        f"{r.at:%c}\n PID User Command Swap USS PSS RSS\n 77 www node app.js 0 {r.kib} 9 9\n"
        f"-----\n 1 1 0 {r.kib} 9 9"))),
    "docker stats": ("api", text("", lambda r: f"\x1b[2J\x1b[H{DOCKER}\n{docker_row(r)}"), *EVERY_ROW),
    "docker stats | grep": ("api", text("", lambda r: f"{r.at:%F %T} {docker_row(r)}")),
    "docker stats as JSON": ("api", text("", lambda r: json.dumps({
        "Container": "0a1b", "MemPerc": "5%", "MemUsage": f"{r.mib:.4g}MiB / 1GiB",
        "Name": "api", "NetIO": "1kB / 2kB"})), *EVERY_ROW),
    "kubectl top": ("api-5d9c", text(
        "", lambda r: f"{r.at:%c}\nNAME  CPU(cores)  MEMORY(bytes)\napi-5d9c  {r.s}m  {r.mib:.0f}Mi")),
    "mprof": ("app.py", text("CMDLINE /usr/bin/python3 -u /srv/app.py 80\nFUNC main 1.0 2.0 3.0 4.0\n",
                             lambda r: f"MEM {r.mib:.6f} {r.epoch}.1000")),
    "pmap -x": ("RSS", text("", lambda r: f"{r.at:%c}\ntotal kB  2641116  {r.kib}  43572")),
    "/proc/meminfo": ("MemTotal-MemAvailable", text("", lambda r: (
        f"{r.at:%c}\nMemTotal:  8000000 kB\nMemFree:  5 kB\n"
        f"MemAvailable:  {8000000 - r.kib} kB\nActive(file):  {r.s} kB"))),
    "/proc/PID/status": ("VmRSS", text("", lambda r: (
        f"{r.at:%c}\nName:\tapi\nUid:\t0\t0\t0\t0\nVmPeak:\t 999999 kB\nVmRSS:\t {r.kib} kB\nThreads:\t4"))),
    "a time, then JSON": ("rss", text(
        "", lambda r: f'{r.at:%T}\n{{"rss":"{r.mib:.2f} MiB","heapTotal":"154.4 MB"}}\n')),
    "JSON in a log line": ("rss", text("", lambda r: f'{r.at:%FT%TZ} INFO memory {{"cpu":{r.s},"rss":{r.bytes}}}')),
    "Node's console.log": ("rss", text("", lambda r: f"{{\n  rss: {r.bytes},\n  heapTotal: 6537216\n}}"), *EVERY_ROW),
    "Python's repr": ("rss", text("", lambda r: f"{r.at:%F %T},123 pmem(rss={r.bytes}, vms={r.bytes * 3})")),
    "among other lines": ("Used memory", text("", lambda r: (
        f"{r.at:%F %T} GET /cart 200 {r.s}\n"
        f"{r.at:%F %T} Free memory: {900 - r.mib:.0f} MiB, Used memory: {r.mib:.0f} MiB"))),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_one_series(analyze, name):
    series, content, *options = LOGS[name]
    [result] = analyze(content, *options)
    assert (result["series"], result["state"], result["samples"]) == (series, "leaking", 240)
    assert result["rate_bytes_per_hour"] == pytest.approx(RATE, rel=0.02)
    assert not [note for note in result["notes"] if "not in the form" in note]
    if options == EVERY_ROW:
        assert "--interval" in analyze(content, status=1)


@pytest.mark.parametrize("name", ["pidstat -urd -l", "top in German", "top | grep", "jstat -gc -h1"])
def test_a_tools_damaged_rows_are_counted(analyze, name):
    _, content, *options = LOGS[name]
    line = content[:content.index(f" {Row(7).kib}")].count("\n") + 1
    for i in 7, 8, 100:
        content = content.replace(f" {Row(i).kib}", " ****")
    [result] = analyze(content, *options)
    assert result["samples"] == 237
    assert [note for note in result["notes"] if note.startswith("Skipped 3 rows") and note.endswith(f"line {line}.")]


@pytest.mark.parametrize("content, cause", [
    (text(" r b swpd free buff cache si so\n", lambda r: f" 1 0 0 {r.kib} 5 {r.kib} 0 0"),
     "vmstat, and it does not show"),
    (text("NGCMN NGCMX OGC OC YGC FGC\n", lambda r: f"0.0 5.0 {r.kib}.0 5.0 {r.s} 0"), "record jstat -gc"),
], ids=["vmstat", "jstat -gccapacity"])
def test_a_tool_that_shows_no_leak_is_refused(analyze, content, cause):
    assert cause in analyze(content, *EVERY_ROW, status=1)
    assert analyze(content, *EVERY_ROW, "--column", "4")


def test_free_does_not_say_its_unit(analyze):
    [result] = analyze(text(f"# date {FREE}\n", lambda r: f"{r.at:%b %d %T} Mem: 32000 {9000 + r.s // 30 * 4} 5 0 6 7"))
    assert (result["unit"], result["rate_per_hour"]) == (None, pytest.approx(480, rel=0.02))


def test_rows_without_a_header_are_told_apart(analyze):
    pods = text("", lambda r: f"shop api 5m {r.mib:.0f}Mi\nshop db 9m 64Mi")
    assert states(analyze(pods, *EVERY_ROW)) == {"shop api": "leaking", "shop db": "ok"}
    children = text("CMDLINE ./run\n", lambda r: f"MEM 50.0 {r.epoch}.0\nCHLD 0 {r.mib:.6f} {r.epoch}.1")
    assert states(analyze(children)) == {"run": "ok", "CHLD 0": "leaking"}


def test_a_json_array_may_be_larger_than_one_object_may(tmp_path):
    path = tmp_path / "large.json"
    path.write_text(json.dumps([{"time": Row(i).epoch, "rss": Row(i).bytes, "note": "x" * 140000} for i in range(240)]))
    [result] = json_lines(memfloor("analyze", "--json", path).stdout)
    assert (result["state"], result["samples"]) == ("leaking", 240)


def curve(name, hours, mib_at, step_s=120):
    """`mib_at` takes hours, and gives None where there is no sample."""
    points = ((s, mib_at(s / 3600)) for s in range(0, int(hours * 3600), step_s))
    return f"time,{name}\n" + "".join(f"{s},{mib + 4 * math.sin(s):.1f} MiB\n" for s, mib in points if mib is not None)


# MiB an hour, and the file.
RESTARTED = {
    "at its limit": (150, curve("api", 40, lambda h: 120 + h % 6 * 150)),
    "from the middle of a life": (150, curve("api", 20, lambda h: 120 + (h + 5.7) % 6 * 150)),
    "once": (150, curve("api", 8, lambda h: 120 + h % 6 * 150)),
    "a moment ago": (150, curve("api", 12.1, lambda h: 120 + h % 6 * 150)),
    "by cron, after a warm-up": (20, curve("rss", 100, lambda h: 100 + min(h % 24 * 1200, 400) + h % 24 * 20, 600)),
    "a small container": (120, curve("container_memory", 5, lambda h: 40 + h % 0.7 * 120, 30)),
    "a crash loop with pauses": (600, curve("rss", 2, lambda h: 50 + h % 0.25 * 600 if h % 0.25 < 0.2 else None, 15)),
    "after a rest at its limit": (150, curve("api", 40, lambda h: 120 + min(h % 7, 5.6) * 150)),
    "under a collector": (100, curve("api", 30, lambda h: 300 + h % 8 * 100 + h % 0.05 * 3000, 30)),
    "under a slow collector": (100, curve("pod", 30, lambda h: 700 + h % 8 * 100 + h % 0.2 * 1000, 30)),
    "from a high base": (50, curve("api", 22, lambda h: 700 + h % 6 * 50)),
    "a container, every 15 minutes": (1600, curve("container_memory", 2, lambda h: 100 + h % 0.25 * 1600, 15)),
    **{f"in coarse samples, {hours} hours": (150, curve("api", hours, lambda h: 120 + h % 6 * 150, 1800))
       for hours in range(24, 30)},
}
HEALTHY = {
    "a nightly batch": curve("container_memory", 100, lambda h: 300 + (h % 24 - 20) * 500 * (20 < h % 24 < 23)),
    "a nightly batch in a file that starts with it": curve(
        "container_memory", 90, lambda h: 300 + h % 24 * 500 * (h % 24 < 3)),
    "a job that exists only at night": curve(
        "container_memory", 90, lambda h: 50 + h % 24 * 500 if h % 24 < 3 else None),
    "deploys, each with a warm-up": curve("container_memory", 40, lambda h: 900 - 700 * math.exp(-(h % 6))),
    "a collector that seldom runs": curve("heap_used", 40, lambda h: 120 + h % 6 * 150),
    "a small buffer": curve("rss", 20, lambda h: 30 + h % 3 * 25),
    "a leak that was fixed": curve("api", 23, lambda h: 120 + h % 6 * 150 * (h < 18)),
    "two shallow falls": curve("container_memory", 17, lambda h: 700 + h % 6 * 50),
    "a collector in a container": curve("container_memory", 4, lambda h: 200 + h % 0.05 * 4000, 15),
    "a slow collector in a container": curve("container_memory", 4, lambda h: 700 + h % 0.2 * 1500, 15),
    "during a nightly batch, on a floor that wavers": curve(
        "container_memory", 100.4, lambda h: 200 + (h - 5) % 24 / 10 + (h % 24 - 2) * 233 * (2 < h % 24 < 5), 60),
    **{f"during a nightly batch of {hours} hours, on a floor that creeps": curve(
        "container_memory", 120 - hours / 5,
        lambda h, hours=hours: 200 + h % 24 * 2 + max(0, h % 24 + hours - 24) * 700 / hours, 300)
       for hours in (2, 3, 4, 5)},
}


@pytest.mark.parametrize("name", RESTARTED)
def test_a_leak_is_found_across_restarts(analyze, name):
    rate, content = RESTARTED[name]
    [result] = analyze(content)
    assert (result["state"], result["rate_bytes_per_hour"]) == ("leaking", pytest.approx(rate * MIB, rel=0.1))
    assert "taken for restarts" in result["notes"][-1]


@pytest.mark.parametrize("name", HEALTHY)
def test_other_falls_are_recoveries(analyze, name):
    [result] = analyze(HEALTHY[name])
    assert result["state"] == "ok"


def test_a_fixed_leak_is_not_called_a_recovery(analyze):
    [result] = analyze(curve("api", 33, lambda h: 200 + h % 6 * 133 if h < 24 else min(500, 200 + (h - 24) * 133)))
    assert result["state"] == "ok"
    assert "earlier falls were taken for restarts" in result["notes"][-1]


@pytest.mark.parametrize("name, is_in_doubt", [("rss", True), ("heap_used", False)])
def test_the_verdict_says_when_falls_may_be_collections_or_restarts(analyze, name, is_in_doubt):
    [result] = analyze(curve(name, 2, lambda h: 100 + h % 0.25 * 1600, 15))
    assert (result["state"], "if restarts, it leaks 1.6 GiB an hour" in result["reason"]) == ("ok", is_in_doubt)


def test_a_process_that_keeps_its_pid_was_not_restarted(analyze):
    [result] = analyze(RESTARTED["at its limit"][1].replace("time,", "time,pid,").replace("0,", "0,77,"))
    assert (result["pid"], result["state"]) == (77, "ok")
