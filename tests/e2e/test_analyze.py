"""memfloor analyze: one leak, saved in many ways, gives one verdict."""
import gzip
import json
import os
from datetime import datetime, timedelta, timezone

import pytest

from harness import MIB, json_lines, memfloor, wait_for

START = datetime(2026, 3, 14, 23, 20, tzinfo=timezone.utc)
STEP_S = 30
RATE = 120 * MIB


class Row:
    """A process that leaks RATE an hour, in whole pages."""

    def __init__(self, i, start=START):
        self.s = i * STEP_S
        self.at = start + timedelta(seconds=self.s)
        self.epoch = int(self.at.timestamp())
        self.bytes = 200 * MIB + i * MIB + i * 7 % 5 * 4096
        self.kib = self.bytes // 1024
        self.mib = self.bytes / MIB


def text(header, line, start=START, count=240):
    return header + "".join(line(Row(i, start)) + "\n" for i in range(count))


def german(number, digits=1):
    return f"{number:,.{digits}f}".translate(str.maketrans(",.", ".,"))


PLAIN = text("time,rss_bytes\n", lambda r: f"{r.epoch},{r.bytes}")


@pytest.fixture
def analyze(tmp_path):
    def run(content, *args, status=0, as_json=True, **environment):
        path = tmp_path / "series"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = memfloor("analyze", *["--json"] * as_json, *args, path, status=status,
                          env={**os.environ, "TZ": "UTC", **environment})
        return result.stderr if status else json_lines(result.stdout) if as_json else result.stdout
    return run


def assert_the_leak(result, start=START.timestamp()):
    assert result["state"] == "leaking"
    assert result["rate_bytes_per_hour"] == pytest.approx(RATE, rel=0.02)
    assert result["transitions"][0] == {"time": start, "state": "warming"}
    assert result["samples"] == 240


DATED = {
    "csv": PLAIN,
    "no header": text("", lambda r: f"{r.epoch},{r.bytes}"),
    "newest first": "time,rss_bytes\n" + "\n".join(reversed(PLAIN.splitlines()[1:])),
    "utf-16 with tabs": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": PLAIN.replace("time", "Größe\ntime").encode("cp1252"),
    "windows-1252 that shows late": text("time;note;rss (KiB)\n", lambda r: f"{r.epoch};{'x' * 900};" + (
        f"{r.kib:,}".replace(",", "\xa0") if r.s > 3000 else str(r.kib))).encode("cp1252"),
    "ended by Ctrl-Z": PLAIN + "\x1a",
    "padded with NULs": PLAIN + "\0" * 2048,
    "title, gaps and a total": 'Memory, "prod\nPID,42\n\n' + PLAIN.replace("\n", "\n,\n") + "Total,5\n",
    "NULs after a crash": PLAIN.replace("\n", "\n" + "\0" * 4096, 2),
    "line break in a name": PLAIN.replace("rss_bytes", '"heap\n(bytes)"'),
    "stray quote above quoted cells": text('"Run 4\n"time","rss"\n', lambda r: f'"{r.epoch}", "{r.kib}"'),
    "quotes in a command": text("time\tcmd\trss\n", lambda r: f'{r.epoch}\t"my app" -v\t{r.kib}'),
    "cut off within quotes": text("time,rss\n", lambda r: f'"{r.epoch}","{r.kib}"') + f'"{Row(240).epoch}","45',
    "german spreadsheet": text("sep=;\nZeit;Speicher (KiB)\n", lambda r: f"{r.at:%d.%m.%Y %T};{german(r.kib)}"),
    "decimal comma in quotes": text("Time,MiB\n", lambda r: f'{r.at:%F %T},"{german(r.mib, 2)}"'),
    "thousands commas": text("Time,Heap (B)\n", lambda r: f'{r.at:%-m/%-d/%Y %-I:%M:%S %p},"{r.bytes:,}"'),
    "no-break spaces": text("t;mem\n", lambda r: f"{r.at:%d/%m/%Y %T};{r.bytes:,}".replace(",", "\u202f")),
    "unit in two words": text("time,Rss (Mi B)\n", lambda r: f"{r.at:%F %T},{r.mib:.2f}"),
    "prefix apart": text("time,Private M Bytes\n", lambda r: f"{r.at:%F %T},{r.mib:.2f}"),
    "row of units": text("Run 4,,\ntime,cpu,heap\n,%,MiB\n", lambda r: f"{r.at:%d %b %Y %T},5,{r.mib:.2f}"),
    "run-together names": text("TIME,CPUUSAGE,FREEMEMORY,USEDMEMORY\n", lambda r: f"{r.epoch},5,{MIB},{r.bytes}"),
    "bad cell in the first row": text(",cpu,mem\n", lambda r: f"{r.at:%F %T},{r.s or 'about 5'},{r.bytes}"),
    "two rows of names": text("Details,,Values\n,host,rss_kb\n", lambda r: f"{r.at:%F %T},web,{r.kib}"),
    "date and time apart": text("Date,Time,rssKiB\n", lambda r: f"{r.at:%Y/%m/%d,%T},{r.kib}"),
    "serial dates": text("When,RSS (KiB)\n", lambda r: f"{r.epoch / 86400 + 25569:.10f},{r.kib}"),
    "compact dates": text("time,rss\n", lambda r: f"{r.at:%Y%m%d%H%M%S},{r.kib}"),
    "file-name dates": text("", lambda r: f"{r.at:%F_%H-%M-%S} {r.kib}"),
    "offsets": text("ts,mem\n", lambda r: f"{r.at.astimezone(timezone(timedelta(hours=-7))).isoformat()},{r.bytes}"),
    "grafana": text('"Time","api"\n', lambda r: f"{r.epoch}000,{r.mib:.1f} MiB"),
    "grafana, numeric name": text('"Time","4711"\n', lambda r: f"{r.at:%F %T},{r.bytes:.6e}"),
    "markdown": text("| time | rss |\n|---|--:|\n", lambda r: f"| {r.at:%FT%TZ} | {r.kib} kB |"),
    "ps loop": text("", lambda r: f"{r.epoch} {r.kib:8}"),
    "ps loop, commented header": text("# time rss vsz\n", lambda r: f"{r.epoch} {r.kib} 999999"),
    "ps loop, header without time": text("  PID   RSS\n", lambda r: f"{r.at:%a %b %e %T UTC %Y} 77 {r.kib}"),
    "commas and blanks": text("time,rss,vsz\n", lambda r: f"{r.epoch},{r.kib} 999999"),
    "commas and blanks after a date": text("", lambda r: f"{r.at:%F %T},{r.kib} 999999"),
    "java log": text("", lambda r: f"{r.at:%F %T},000 INFO heap = {r.mib:.0f} MiB"),
    "docker stats": text("time,name,mem\n", lambda r: f"{r.epoch},api,{r.mib:.1f}MiB / 7.6GiB"),
    "kubectl top": text("", lambda r: f"{r.epoch} api-5d9c {20 + r.s // 60}m {r.mib:.0f}Mi"),
    "millicores": text("time,cpu,api\n", lambda r: f"{r.epoch},{20 + r.s // 60}m,{r.mib:.0f}M"),
    "column of units": text("time,value,unit\n",
                            lambda r: f"{r.epoch},{r.kib},KiB" if r.s < 999 else f"{r.epoch},{r.mib:.1f},MiB"),
    "service named like a metric": text("Time,limits,load-balancer\n", lambda r: f"{r.epoch},{1 << 30},{r.bytes}"),
    "date, then ps": text("", lambda r: f"{r.at:%a %d %b %Y %r UTC}\nUSER PID %MEM VSZ RSS START TIME COMMAND\n"
                                        f"www 77 1.5 999999 {r.kib} 09:15 0:{r.s // 200:02} node app.js -p 80"),
    "epoch, then value": text("", lambda r: f"{r.epoch}\n{r.kib}"),
    "proc status": text("", lambda r: f"[{r.at:%F %T}] VmRSS:\t {r.kib} kB"),
    "key=value": text("", lambda r: f"{r.at:%FT%TZ} pid=77 cpu={r.s % 7} rss={r.kib} threads=4"),
    "json lines": text("// from the app\n",
                       lambda r: json.dumps({"time": r.epoch, "heapUsed": r.bytes, "heapTotal": 1 << 30})),
    "json array": json.dumps([{"time": Row(i).at.isoformat(), "rss_mib": Row(i).mib} for i in range(240)], indent=1),
    "prometheus": json.dumps({"status": "success", "data": {"result": [{
        "metric": {"__name__": "process_resident_memory_bytes", "job": "api"},
        "values": [[Row(i).epoch, str(Row(i).bytes)] for i in range(240)]}]}}),
    "anon plus swap": text("time,anon_bytes,swap_bytes,file_bytes\n",
                           lambda r: f"{r.epoch},{100 * MIB},{r.bytes - 100 * MIB},5"),
    "dead at the end": PLAIN + "".join(f"{Row(i).epoch},0\n" for i in range(240, 400)),
    "last line cut off": text("time,rss,vsz\n", lambda r: f"{r.epoch},{r.kib},5") + f"{Row(240).epoch},45",
}
CLOCK_S = 23 * 3600 + 20 * 60
UNDATED = {
    "seconds": (0, text("", lambda r: f"{r.s} {r.bytes}")),
    "minutes": (0, text("Elapsed (min),RSS [MiB]\n", lambda r: f"{r.s / 60},{r.mib:.2f}")),
    "capitals run together": (0, text("ELAPSEDMIN,RSSKIB\n", lambda r: f"{r.s / 60},{r.kib}")),
    "milliseconds": (0, text("time_ms,rss_kb\n", lambda r: f"{r.s * 1000},{r.kib}")),
    "ps etime": (0, text("ELAPSED RSS\n", lambda r: f"{timedelta(seconds=r.s)} {r.kib}".removeprefix("0:"))),
    "past midnight": (CLOCK_S, text("", lambda r: f"{r.at:%T},{r.bytes}")),
    "pidstat": (CLOCK_S, text("Linux 6.1.0 (web) \t03/14/2026 \t_x86_64_\t(2 CPU)\n\n"
                              "11:19:30 PM UID PID minflt/s majflt/s VSZ RSS %MEM Command\n",
                              lambda r: f"{r.at:%r} 0 77 1.00 0.00 999999 {r.kib} 1.50 api")
                + "Average: 0 77 1.00 0.00 999999 5 1.50 api\n"),
    "top": (CLOCK_S, text("", lambda r: f"top - {r.at:%T} up 3 days,  2 users,  load average: 0.10, 0.20, 0.30\n"
                                        "Tasks:   1 total,   0 running\nMiB Mem :   7940.0 total,  100.5 free\n\n"
                                        "PID USER VIRT RES %MEM TIME+ COMMAND\n"
                                        f"77 www 2.5g {r.kib if r.s < 3600 else f'{r.mib:.1f}m'} 1.5 0:01.25 api\n")),
}


@pytest.mark.parametrize("name", DATED)
def test_dated_forms(analyze, name):
    [result] = analyze(DATED[name])
    assert_the_leak(result)


@pytest.mark.parametrize("name", UNDATED)
def test_forms_without_dates(analyze, name):
    start, content = UNDATED[name]
    [result] = analyze(content)
    assert_the_leak(result, start)


NOON = datetime(2026, 2, 1, 12, tzinfo=timezone.utc)
AMBIGUOUS = {
    "day or month": (text("time,rss\n", lambda r: f"{r.at:%d/%m/%Y %T},{r.kib}", NOON),
                     "line 2: the date '01/02/2026 12:00:00' is ambiguous", ["--dates", "dmy"], NOON.timestamp()),
    "comma": (text("time;MiB\n", lambda r: f"{r.s};{german(r.mib, 3)}"),
              "line 2: '200,000' in MiB is ambiguous", ["--decimal", "comma"], 0),
    "point": (text("time;KiB\n", lambda r: f"{r.s};{german(r.kib, 0)}"),
              "line 2: '204.800' in KiB is ambiguous", ["--decimal", "comma"], 0),
    "no times": (text("", lambda r: f"{r.kib}"), "no column of times", ["--interval", "30s"], 0),
    "numbered rows": (text("sample,rss\n", lambda r: f"{r.s // STEP_S},{r.kib}"),
                      "no column of times", ["--interval", "30s"], 0),
    "two sizes": (text("RSS VSZ\n", lambda r: f"{r.kib} {r.kib * 2}"), "no column of times", ["--interval", "30s"], 0),
    "rounded times": (text("time,rss\n", lambda r: f"{r.epoch:.2E},{r.kib}"),
                      "only 1 different times", ["--interval", "30s"], 0),
    "only headroom": (text("time,free_bytes\n", lambda r: f"{r.s},{r.bytes}"),
                      "no column of memory in use", ["--column", "Free Bytes"], 0),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_ambiguous_file_names_the_cause_and_the_cure(analyze, name):
    content, cause, option, start = AMBIGUOUS[name]
    message = analyze(content, status=1)
    assert cause in message and option[0] in message
    assert_the_leak(analyze(content, *option)[0], start)


@pytest.mark.parametrize("content, cause", [
    ("", "the file is empty"),
    ("time,rss\n", "no rows of numbers"),
    (gzip.compress(PLAIN.encode()), "zcat"),
    (b"PK\3\4\0\0", "save the sheet as CSV"),
    (PLAIN.encode("utf-16-le"), "UTF-16 with a byte-order mark"),
    ((PLAIN + "\x1a").encode("utf-16"), "no NUL or Ctrl-Z"),
    ((PLAIN + "\0" * 2048).encode("utf-16"), "no NUL or Ctrl-Z"),
    (PLAIN.encode("utf-16")[:-1], "cut off within a character"),
    ((PLAIN.replace("\n", "\n\0", 1) + f"{Row(240).epoch},1\xa0005\n" * 9).encode("cp1252"), "line 242 is not UTF-8"),
    (bytes(range(1, 256)) * 9, "not text"),
    ('{"time": 1, "rss": 2}\n{"time": }\n{}\n', "line 2: not valid JSON"),
    ("1," * 20000, "more than 10000 columns"),
    (text("time,rss\n", lambda r: f"{r.epoch},{r.bytes:,}"), "line 2 has 4 cells where 2 are expected"),
    (text("time,rss\n", lambda r: f"{r.s},{r.kib if r.s % 90 else 'oops'}"), "'oops' in rss is not an amount"),
    (text("time,rss\n", lambda r: f"{r.s},{r.kib}\n{r.s},5000"), "--by"),
], ids=lambda value: value[:24] if isinstance(value, str) else "bytes")
def test_unusable_files_are_refused(analyze, content, cause):
    assert cause in analyze(content, status=1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["café", "api – “new”"])
def test_names_survive_their_encoding(analyze, name, encoding):
    [result] = analyze(PLAIN.replace("rss_bytes", name).encode(encoding))
    assert result["series"] == name
    assert_the_leak(result)


def test_a_line_break_in_a_cell_counts_as_a_line(analyze):
    [result] = analyze(DATED["line break in a name"].replace(f",{Row(3).bytes}", ",oops"))
    assert any("'oops' on line 6" in note for note in result["notes"])


def test_midnight_settles_the_order_of_day_and_month(analyze):
    start = datetime(2026, 2, 1, 23, tzinfo=timezone.utc)
    for form in "%d/%m/%Y %T", "%m/%d/%y %T":
        assert_the_leak(analyze(text("", lambda r: f"{r.at:{form}},{r.bytes}", start))[0], start.timestamp())


def test_local_time_runs_on_through_the_repeated_hour(analyze):
    start = datetime(2026, 10, 25, 0, 10, tzinfo=timezone.utc)
    content = text("", lambda r: f"{r.at + timedelta(hours=2 if r.at.hour < 1 else 1):%F %T},{r.bytes}", start)
    for lines in content.splitlines(), reversed(content.splitlines()):
        assert_the_leak(analyze("\n".join(lines), TZ="CET-1CEST,M3.5.0,M10.5.0/3")[0], start.timestamp())


def test_a_time_that_the_local_clock_skipped_shows_the_file_to_be_utc(analyze):
    start = datetime(2026, 3, 29, 1, 10, tzinfo=timezone.utc)
    [result] = analyze(text("", lambda r: f"{r.at:%F %T},{r.bytes}", start), TZ="CET-1CEST,M3.5.0,M10.5.0/3")
    assert_the_leak(result, start.timestamp())


def test_a_header_that_contradicts_its_epoch_times_is_remarked_on(analyze):
    [result] = analyze(text("timeMs,bytes\n", lambda r: f"{r.epoch},{r.bytes}"))
    assert any("look like epoch times in another unit" in note for note in result["notes"])


def test_min_growth_is_not_silently_ignored_for_sizes(analyze):
    [result] = analyze(PLAIN, "--min-growth", "5")
    assert any("detector.min_growth=SIZE" in note for note in result["notes"])


def states(results):
    return {result["series"]: result["state"] for result in results}


def test_a_column_for_each_series(analyze):
    content = text("Time,redis-cache,api,late\n", lambda r: f"{r.epoch},1 GiB,{r.mib} MiB,{'5 MB' * (r.s > 7000)}")
    assert states(analyze(content)) == {"redis-cache": "ok", "api": "leaking", "late": "warming"}
    assert states(analyze(content, "--column", "3", "--column", "api+redis-cache")) == {
        "api": "leaking", "api+redis-cache": "leaking"}
    assert "the columns are Time, redis-cache, api, late" in analyze(content, "--column", "web", status=1)


def test_rows_for_each_series(analyze):
    by_pid = text("TIME PID NAME RSS THR\n",
                  lambda r: f"{r.at:%F %T} 7 Web Content {r.kib} 3\n{r.at:%F %T} 9 Web Content 8000 3")
    results = analyze(by_pid)
    assert states(results) == {"Web Content[7]": "leaking", "Web Content[9]": "ok"}
    assert [result["pid"] for result in results] == [7, 9]
    assert_the_leak(results[0])
    by_text = text("time,who,bytes\n", lambda r: f"{r.s},a,{r.bytes}\n{r.s},b,{MIB}")
    assert states(analyze(by_text)) == {"a": "leaking", "b": "ok"}
    with_remark = text("time,bytes,label\n", lambda r: f"{r.s},{r.bytes},{'odd' if r.s % 60 else 'even'}")
    assert states(analyze(with_remark)) == {"bytes": "leaking"}


def test_series_that_are_not_bytes_have_no_rate_in_bytes(analyze):
    [share] = analyze(text("time,mem_percent\n", lambda r: f"{r.s},{40 + r.s / 1800:.2f}"))
    assert (share["state"], share["unit"], share["rate_bytes_per_hour"]) == ("leaking", "percent", None)
    assert share["rate_per_hour"] == pytest.approx(2, rel=0.05)
    content = text("time,value\n", lambda r: f"{r.s},{r.mib:.1f}")
    [unknown] = analyze(content)
    assert (unknown["state"], unknown["unit"], unknown["rate_bytes_per_hour"]) == ("leaking", None, None)
    assert any("--unit" in note for note in unknown["notes"])
    assert analyze(content, "--min-growth", "1000")[0]["state"] == "ok"
    assert_the_leak(analyze(content, "--unit", "MiB")[0], 0)


def test_a_lone_m_is_read_as_mib_with_a_note(analyze):
    [result] = analyze(text("", lambda r: f"{r.epoch} {r.mib:.1f}m"))
    assert_the_leak(result)
    assert "Assumed that '200.0m' in column 2 is a size, as top prints it." in result["notes"]


def test_bad_cells_are_skipped_and_named(analyze):
    [result] = analyze(PLAIN.replace(f",{Row(3).bytes}", ",#DIV/0!").replace(f",{Row(9).bytes}", ",NaN"))
    assert (result["state"], result["samples"]) == ("leaking", 238)
    assert any("'#DIV/0!' on line 5" in note for note in result["notes"])


def test_the_detector_takes_the_agents_settings(analyze, tmp_path):
    (tmp_path / "slow.yaml").write_text("detector:\n  min_duration: 1d\ncollectors: {pmc: off}\n")
    assert analyze(PLAIN, "--config", tmp_path / "slow.yaml")[0]["state"] != "leaking"
    assert_the_leak(analyze(PLAIN, "--set", "detector.min_duration=10m", "--config", tmp_path / "slow.yaml")[0])
    assert analyze(PLAIN, "--set", "detector.min_growth=1GiB")[0]["state"] == "ok"
    assert "nearest valid key" in analyze(PLAIN, "--set", "detector.growth=1", status=2)


def test_text_gives_assumptions_reason_and_a_chart(analyze):
    content = text("time,\a\u009bRSS\n", lambda r: f"{r.s},{r.kib}")
    plain = analyze(content, as_json=False, LC_ALL="C")
    assert "is in KiB" in plain and "\\xc2\\x9bRSS: leaking. The floor rose" in plain
    assert plain.isascii() and "439 MiB +" in plain and "200 MiB +" in plain
    assert "439 MiB ┤" in analyze(content, as_json=False, LC_ALL="C.UTF-8")


def test_a_bad_file_does_not_stop_the_others():
    result = memfloor("analyze", "--json", "/nonexistent", "-", input=PLAIN, status=1)
    assert "/nonexistent: cannot be read" in result.stderr
    assert_the_leak(*json_lines(result.stdout))


def test_every_form_of_dump_gives_a_series_for_each_process(agents, subject):
    leaker = subject('a, "b" 5 kB', "leak", 2048)
    healthy = subject("kB", "churn")
    agent = agents("--interval", "100ms")
    wait_for(lambda: len(agent.dump("process", "--pid", healthy.pid)) >= 60, pause=0.5)

    def shows_the_leak(form):
        dump = agent.cli("dump", "process", "--format", form).stdout
        results = json_lines(memfloor("analyze", "--json", "--set", "detector.min_duration=3s", "-", input=dump).stdout)
        by_pid = {result["pid"]: result for result in results}
        assert len(by_pid) == len(results)
        assert by_pid[healthy.pid]["series"] == f"kB[{healthy.pid}]" and by_pid[healthy.pid]["samples"] >= 60
        leak = by_pid[leaker.pid]
        return leak["state"] == "leaking" and leak["rate_bytes_per_hour"] == pytest.approx(2 * MIB * 3600, rel=0.3)

    for form in "text", "csv", "json":
        wait_for(lambda: shows_the_leak(form), pause=1)


def test_a_few_samples_over_days_are_too_few_rather_than_too_short(analyze):
    daily = text("time,rss_bytes\n", lambda r: f"{r.epoch + r.s * 2880},{r.bytes}", count=7)
    report = analyze(daily, as_json=False)
    assert "more than these 7 samples" in report and "min_duration" not in report


@pytest.mark.parametrize("pid", ["42", "42.0", "4.2e1"])
def test_a_pid_may_be_written_as_a_float(analyze, pid):
    result, = analyze(text("time,pid,name,rss_bytes\n", lambda r: f"{r.epoch},{pid},api,{r.bytes}"))
    assert (result["series"], result["pid"]) == ("api[42]", 42)
