"""What `./quickstart demo` shows a new user."""
import os
import re
import subprocess
from pathlib import Path

import pytest
from abilities import need
from agent import ENVIRONMENT
from harness import BUILD, SANITIZED, SOURCE

WITHOUT_PRIVILEGES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()


def line_of(file, text):
    lines = (SOURCE / "demo" / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def session_members(session):
    members = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if os.getsid(int(path.name)) == session and os.path.exists(path / "exe"):
                members.append(path.name)
        except ProcessLookupError:
            pass
    return members


def run_demo(*prefix):
    """The account of the C shop, once that of the Python shop has been checked."""
    with subprocess.Popen([*prefix, SOURCE / "demo/demo.py", BUILD], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, env=ENVIRONMENT, start_new_session=True) as demo:
        output = demo.communicate()[0]
    assert demo.returncode == 0, output
    assert session_members(demo.pid) == []
    assert not re.search("healthy-shop|remember_order|recent_orders", output), output

    accounts = dict(re.findall(r"^Incident \d+: (python|leaky-shop)(.*\n(?: .*\n)+)", output, re.M))
    assert re.search(r"Order objects grow by .*, held by __main__\.seen_orders \(dict\)", accounts["python"]), output
    assert f"Order is defined at shop.py:{line_of('shop.py', 'class Order')}." in accounts["python"]
    assert "Read without probes" in accounts["python"]
    return accounts["leaky-shop"]


def test_without_privileges_it_names_the_python_variable_and_finds_the_lost_blocks():
    need("reachability")
    native = run_demo(*WITHOUT_PRIVILEGES)
    assert "and are lost" in native, native


@pytest.mark.skipif(SANITIZED, reason="the demo asks doctor, which samples a copy of itself, whose heap is ASan's")
def test_with_probes_it_also_names_the_line_of_the_native_leak():
    need("allocation stacks", "fault stacks")
    native = run_demo()
    assert re.search(rf"render_receipt \(.*shop\.c:{line_of('shop.c', 'malloc(')}\)", native), native
