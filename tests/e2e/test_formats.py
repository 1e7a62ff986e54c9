"""A recording of each format that was ever released still opens, whole.

Each tests/data/format-N.tar holds a store, with a sealed or thinned segment and one that a kill -9 left, and as
*.jsonl what the version that wrote it printed. Neither may ever be made anew.
"""
import lzma
import re
import tarfile

import pytest

from harness import SOURCE, json_lines, memfloor

RECORDINGS = sorted((SOURCE / "tests/data").glob("format-*.tar"))
COMMANDS = {"leaks": ("leaks", "--all"), **{kind: ("dump", kind) for kind in ("host", "process", "cgroup", "event")}}


def holds(now, then):
    """Keys may have been added."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == then


def unpack(recording):
    with tarfile.open(recording) as archive:
        return {member.name.removesuffix(".xz"): lzma.decompress(archive.extractfile(member).read())
                for member in archive}


def assert_whole(files, store):
    for name, command in COMMANDS.items():
        then = json_lines(files[f"{name}.jsonl"].decode())
        now = json_lines(memfloor(*command, "--json", "--store", store).stdout)
        assert then and holds(now[:len(then)], then), name


def test_the_present_format_has_a_recording():
    present = re.search(r"STORE_FORMAT = (\d+)", "".join(path.read_text() for path in SOURCE.glob("lib/store/*.h")))
    assert [path.stem for path in RECORDINGS] == [f"format-{number + 1}" for number in range(int(present[1]))]


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.stem)
def test_it_is_read_and_the_agent_records_on_in_it(recording, agents, tmp_path):
    store = tmp_path / "store"
    store.mkdir(mode=0o700)
    files = unpack(recording)
    for name, content in files.items():
        if ".db" in name:
            (store / name).write_bytes(content)
    assert_whole(files, store)
    shown = memfloor("show", "leaky-shop", "--store", store).stdout
    assert "render_receipt" in shown and "GiB to 2.5 GiB). What" in shown
    assert "deploy 1.4" in memfloor("replay", "--view", "events", "--store", store).stdout
    samples = len(memfloor("dump", "host", "--json", "--store", store).stdout.splitlines())

    agent = agents("--interval", "100ms", "--set", "store.max_age=3650d")
    agent.wait_for_samples(3)
    agent.stop()
    assert "warning" not in agent.log and not list(store.glob("*.damaged"))
    assert len(agent.dump("host")) > samples
    assert_whole(files, store)
