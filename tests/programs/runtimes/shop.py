"""Keeps sessions in a dict. The first argument says what leaks: nothing, garbage, objects, buffers or native."""
import ctypes
import gc
import sys
import time

LIVE_SESSIONS = 2000
leak = sys.argv[1]
extension = ctypes.CDLL(sys.argv[2])
sessions: dict[int, object] = {}


def litter() -> None:
    """Cycles, which pile up for some seconds until the collector comes."""
    is_ready = False
    for count in range(600000):
        cycle: list[object] = [bytearray(10000)]
        cycle.append(cycle)
        # Just after a collection, so that the next one comes too late for a sample.
        if not is_ready and count >= 50000 and gc.get_count()[0] < 10:
            is_ready = True
            print("ready", flush=True)
        if is_ready:
            time.sleep(0.02)


if leak == "garbage":
    litter()
for opened in range(600000):
    sessions[opened] = b"x" * (3000 + opened % 2) if leak == "buffers" else [f"item {opened} {i}" for i in range(40)]
    if leak not in ("objects", "buffers"):
        sessions.pop(opened - LIVE_SESSIONS, None)
    if leak == "native":
        extension.decode_image()
    if opened == 2 * LIVE_SESSIONS:
        print("ready", flush=True)
    if opened > 2 * LIVE_SESSIONS and opened % 10 == 0:
        time.sleep(0.01)
