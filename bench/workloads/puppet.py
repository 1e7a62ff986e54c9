"""Holds the memory that bench/record_workloads.py asks for; the protocol is described there."""
import collections
import random
import sys


def record(mean_bytes: int) -> bytes:
    return b"x" * (mean_bytes // 4 + random.randrange(mean_bytes * 3 // 2))


sessions = [b""] * 2048
kept: collections.deque[bytes] = collections.deque()
scratch: list[bytes] = []
table = b""
for line in sys.stdin:
    churn, session_bytes, add, drop, scratch_count, table_kib = map(int, line.split())
    for _ in range(churn):
        sessions[random.randrange(len(sessions))] = record(session_bytes)
    kept.extend(record(1024) for _ in range(add))
    for _ in range(drop):
        kept.popleft()
    scratch.extend(record(256 << 10) for _ in range(scratch_count - len(scratch)))
    del scratch[scratch_count:]
    if len(table) != table_kib << 10:
        table = b"x" * (table_kib << 10)
