"""`memfloor sample` on real interpreters."""
import os
import re
import resource
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from abilities import need
from harness import MIB, wait_for
from sampling import (PASSIVE_SECONDS, SECONDS, VICTIMS, first_finding, functions, offered, or_skip, printed,
                      sample, suite, whole)
from tests.programs.runtimes import shops

TRACED = [("cpython", "buffers"), ("node", "buffers")]
SCRIPTED = [*TRACED, ("cpython", "native"), ("cpython", "nothing"), ("node", "nothing"), ("ruby", "buffers"),
            ("ruby", "native"), ("php", "objects"), ("php", "nothing"), ("cpython", "garbage"),
            ("cpython", "garbage", "--passive")]
COMMANDS = {"ruby": "ruby -robjspace ", "php": "XDEBUG_MODE=profile "}


def diagnose(program, leak, *options):
    command = shops.script(program, leak, VICTIMS)
    needs_stacks = (program, leak) in SCRIPTED and leak not in ("nothing", "garbage")
    with suite.serving(command) as process:
        diagnosis = sample(process.pid, *options, seconds=SECONDS if needs_stacks else PASSIVE_SECONDS)
        assert process.poll() is None, "the target died"
    return diagnosis


@pytest.fixture(scope="module")
def diagnosis_of():
    need("mappings")
    with ThreadPoolExecutor(5) as pool:
        futures = {case: pool.submit(diagnose, *case) for case in SCRIPTED}

        def result(*case):
            with or_skip():
                return futures[case].result()
        yield result


@pytest.mark.parametrize("options", [[], ["--passive"]], ids=["probes", "passive"])
def test_garbage_between_two_collections_is_no_finding(diagnosis_of, options):
    diagnosis = diagnosis_of("cpython", "garbage", *options)
    assert diagnosis["findings"] == []


@pytest.mark.parametrize("program", ["cpython", "php"])
def test_a_healthy_twin_gives_no_finding(diagnosis_of, program):
    diagnosis = diagnosis_of(program, "nothing")
    assert diagnosis["runtime"] and diagnosis["findings"] == [] and diagnosis["heap"] is None


@pytest.mark.parametrize("case", TRACED, ids="-".join)
def test_a_traced_heap_gets_its_holder_and_neither_a_tool_nor_frames(diagnosis_of, case):
    diagnosis = diagnosis_of(*case)
    if case[0] == "node" and not re.match("v2[024][.]", subprocess.check_output(["node", "--version"], text=True)):
        pytest.skip("this version of Node.js is not traced")
    finding = first_finding(diagnosis)
    assert (finding["area"], finding["cause"], finding["stack"]) == ("heap", "retained", []), whole(diagnosis)
    assert re.fullmatch(r"(__main__\.)?sessions \((dict|Map)\)", finding["retained_by"])
    assert diagnosis["next_command"] is None


@pytest.mark.parametrize("case", [("ruby", "buffers"), ("php", "objects")], ids="-".join)
def test_an_interpreters_own_growth_gets_its_own_tool_and_no_frames(diagnosis_of, case):
    need("allocation stacks")
    diagnosis = diagnosis_of(*case)
    finding = first_finding(diagnosis)
    assert (diagnosis["runtime"], finding["area"]) == (case[0], "heap")
    assert finding["by_runtime"] and not any(one["stack"] or one["retained_by"] for one in diagnosis["findings"])
    assert re.match(COMMANDS[case[0]], offered(diagnosis)) and "more memory" in diagnosis["next_cost"]


@pytest.mark.parametrize("case", [("node", "nothing"), ("ruby", "buffers")], ids="-".join)
def test_the_suggested_command_opens_no_port_and_writes_a_private_file(diagnosis_of, case, tmp_path):
    script = shlex.join(shops.script(*case, VICTIMS)[1:])
    command = re.sub("(/var)?/tmp", str(tmp_path), offered(diagnosis_of(*case))).replace("SCRIPT", script)
    with suite.serving(["sh", "-c", f"exec {command}"], stdin=subprocess.DEVNULL) as process:
        assert not any("socket" in os.readlink(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir())
        process.send_signal(signal.SIGUSR2)
        file, = wait_for(lambda: [file for file in tmp_path.glob("*/*") if b"shop." in file.read_bytes()])
    assert file.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("limit, words", [(resource.RLIMIT_DATA, "its ulimit"), (resource.RLIMIT_FSIZE, "/tmp")])
def test_a_process_without_room_is_offered_no_tool(limit, words):
    need("mappings")
    with or_skip(), suite.serving(shops.script("cpython", "nothing", VICTIMS)) as process:
        data = int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024
        resource.prlimit(process.pid, limit, (data + 16 * MIB,) * 2 if limit == resource.RLIMIT_DATA else (MIB, MIB))
        text = printed(process.pid, "--passive", seconds=1)
    assert "memray run" not in text and re.search(f"not suggested: .* {words} has room for .* It is safe to", text)


@pytest.mark.parametrize("runtime", ["cpython", "ruby"])
def test_a_native_extension_is_named(diagnosis_of, runtime):
    need("allocation stacks")
    finding = first_finding(diagnosis_of(runtime, "native"))
    assert (finding["area"], functions(finding)[finding["own_frame"]]) == ("native", "decode_image")
    assert not any(re.match("(lib)?(python|ruby)", os.path.basename(frame["module"])) for frame in finding["stack"])
