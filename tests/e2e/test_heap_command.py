"""What `memfloor heap` asks of the sampler, and how it prints and writes the answer. test_web.py opens the treemap."""
import json
import re

import pytest

from harness import MIB, SOURCE, json_lines, memfloor
from heap_profiles import HOSTILE, HOSTILE_PROFILE, PROFILE, heap, holder, types


def rows(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines() if line]


def test_the_text_divides_the_memory_by_kind_type_and_holder(tmp_path):
    *told, (cost,) = rows(heap(tmp_path, PROFILE).stdout)
    assert told == [
        ["api (pid 42) has 400 MiB resident, and 8.0 MiB in swap."],
        ["SIZE", "SHARE", "KIND OF MEMORY"],
        ["300 MiB", "75%", "heap (glibc)"],
        ["200 MiB", "50%", "in use"],
        ["100 MiB", "25%", "freed but still resident"],
        ["99.0 MiB", "25%", "files"],
        ["1.0 MiB", "<1%", "thread stacks"],
        ["SIZE", "SHARE", "COUNT", "TYPE"],
        ["90.0 MiB", "22%", "120000", "Document"],
        ["50.0 MiB", "12%", "936228", "blocks of 56 bytes"],
        ["SIZE", "SHARE", "HOLDER, AND ITS LARGEST TYPES"],
        ["120 MiB", "30%", "global `g_docs` → a table of 25 MiB"],
        ["90.0 MiB", "22%", "Document"],
        ["40.0 MiB", "10%", "lost (nothing points to it)"],
        ["40.0 MiB", "10%", "blocks of 56 bytes"],
        ["10.0 MiB", "2%", "holder not found"],
        ["Call malloc_trim()."],
        ["The holders' sizes are estimated from a sample of the blocks."],
        ["No names of types: libplugin.so is stripped."]]
    assert re.fullmatch(r"Read at 2023-11-1\d [\d:]+, for 2s of CPU\.", cost)


def test_a_long_list_is_cut_in_the_text_and_whole_in_json(tmp_path):
    many = {**PROFILE, "types": types(*((f"T{i}", 1, 1) for i in range(25))),
            "holders": [holder(f"h{i}", 1) for i in range(12)]}
    assert re.search(r"T9\n  --json lists 15 more\.\n.*h9\n  --json lists 2 more\.", heap(tmp_path, many).stdout, re.S)
    printed, = json_lines(heap(tmp_path, many, "--json").stdout)
    assert {**printed, "cost": None} == {**many, "cost": None}
    keys = {*printed, *(key for name in ("kinds", "types", "holders", "missing") for key in printed[name][0])}
    assert keys <= set(re.findall(r"`(\w+)`", (SOURCE / "docs/heap.md").read_text()))


def test_what_is_unknown_is_not_zero(tmp_path):
    unknown = {"pid": 42, "name": "api", "kinds": [{"kind": "heap", "bytes": MIB}], "types": [{"type": "T"}]}
    assert rows(heap(tmp_path, unknown).stdout) == [
        ["api (pid 42) has an unknown amount resident."], ["SIZE", "SHARE", "KIND OF MEMORY"], ["1.0 MiB", "-", "heap"],
        ["-", "-", "in use"], ["-", "-", "freed but still resident"],
        ["SIZE", "SHARE", "COUNT", "TYPE"], ["-", "-", "-", "T"]]
    printed = json.loads(heap(tmp_path, unknown, "--json").stdout)
    assert printed["used_bytes"] is None and printed["resident_bytes"] is None


def test_names_stay_text(tmp_path):
    text = heap(tmp_path, HOSTILE_PROFILE, "-o", tmp_path / "heap.html").stdout
    assert text.count("<!--\\x1b[2J") == 8 and not {"\x1b", "\u202e"} & set(text)
    assert "<img" not in (tmp_path / "heap.html").read_text()
    printed = heap(tmp_path, HOSTILE_PROFILE, "--json").stdout
    assert printed.isascii() and json.loads(printed)["name"] == HOSTILE


@pytest.mark.parametrize("options, ppm", [((), "1000000"), (("--budget", "5%"), "50000")])
def test_it_takes_a_whole_core_unless_it_is_given_a_budget(tmp_path, options, ppm):
    heap(tmp_path, PROFILE, *options)
    assert (tmp_path / "asked").read_text().split() == ["heap", "42", "0", "0", ppm, "limit=3600000"]


@pytest.mark.parametrize("arguments", [(), ("1", "2"), ("api",), ("1", "--budget", "0%"), ("1", "-o", "-")])
def test_wrong_usage(arguments):
    assert "Try 'memfloor heap --help'" in memfloor("heap", *arguments, status=2).stderr


@pytest.mark.parametrize("path", ["absent/heap.html", ".", "/proc/heap.html"])
def test_a_bad_path_fails_before_the_reading(tmp_path, path):
    assert f"writing {tmp_path / path}" in heap(tmp_path, PROFILE, "-o", tmp_path / path, status=1).stderr
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("answer, message", [
    (b'{"error": "it has exited", "errno": 3}', "it has exited"),
    (b'{"diagnosis": {"findings": []}}', "no heap profile"),
    (b'{"heap": {"name": "\xff"}}', "makes no sense"),
])
def test_a_failed_reading_keeps_the_old_file_and_a_good_one_replaces_it(tmp_path, answer, message):
    page = tmp_path / "heap.html"
    page.write_text("old")
    result = heap(tmp_path, answer, "-o", page, status=1)
    assert message in result.stderr and not result.stdout and page.read_text() == "old"
    heap(tmp_path, PROFILE, "-o", page, umask=0o022)
    # After sudo, the user's browser has to be able to read it.
    assert "g_docs" in page.read_text() and page.stat().st_mode & 0o777 == 0o644
    assert list(tmp_path.glob("heap.html*")) == [page]
