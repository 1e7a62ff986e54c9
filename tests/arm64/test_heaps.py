"""A holder in CPython on arm64. test_heaps_all.py has the other heaps."""
import subprocess
import sys

from harness import BUILD
from tests.programs.investigation import Investigation
from tests.programs.processes import running

STEP_BYTES, MOST_LOOKS, LOOK_LIMIT_MS = 300000, 8, 3600000
SHOP = """
import sys
class Order:
    def __init__(self):
        self.note = bytes(1000)
orders, recent = {}, []
while print("ready", flush=True) or sys.stdin.readline():
    recent = [Order() for _ in range(300)]
    orders.update((len(orders), Order()) for _ in range(300))
"""


def test_a_python_leak_has_its_holder():
    with running([sys.executable, "-S", "-c", SHOP], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as shop:
        assert shop.stdout.readline() == b"ready\n"
        investigation = Investigation(BUILD / "memfloor-sampler", shop.pid, STEP_BYTES)
        for _ in range(1, MOST_LOOKS):
            shop.stdin.write(b"\n")
            assert shop.stdout.readline() == b"ready\n"
            investigation.grew(STEP_BYTES)
            diagnosis = investigation.look(LOOK_LIMIT_MS)
            if held := [finding for finding in diagnosis["findings"] if finding["cause"]]:
                break
    assert [(one["type"], one["retained_by"]) for one in held] == [("Order", "__main__.orders (dict)")], diagnosis
