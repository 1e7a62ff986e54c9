"""Sets new keys in the Redis at a Unix socket: enough at once to reach a small maxmemory, and then 2,000 a second."""
import itertools
import socket
import sys
import time

HEAD_START, BATCH, KEYS_PER_SECOND = 40000, 100, 2000

with socket.socket(socket.AF_UNIX) as client:
    client.connect(sys.argv[1])
    replies = client.makefile("rb")

    def set_batch(first: int) -> None:
        client.sendall(b"".join(b"SET key:%d %s\r\n" % (key, b"v" * 300) for key in range(first, first + BATCH)))
        replies.read(BATCH * len(b"+OK\r\n"))

    for first in range(0, HEAD_START, BATCH):
        set_batch(first)
    print("ready", flush=True)
    started = time.monotonic()
    for sent in itertools.count(0, BATCH):
        time.sleep(max(0, started + sent / KEYS_PER_SECOND - time.monotonic()))
        set_batch(HEAD_START + sent)
