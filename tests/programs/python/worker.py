"""Loads a catalogue and forks, as a preloading server does. The worker keeps every order, and prints its PID."""
import os
import time

ORDERS_PER_SECOND = 400
CATALOGUE = {f"secret {number}": {"price": number * 1.1} for number in range(40000)}
_seen = {}


class Order:
    def __init__(self, number):
        self.note = f"secret note {number}".ljust(2000)


def serve(parent):
    began = time.monotonic()
    for number in range(ORDERS_PER_SECOND * 600):
        _seen[f"secret {number}"] = Order(number)
        if number % 20 == 0:
            time.sleep(max(began + number / ORDERS_PER_SECOND - time.monotonic(), 0))
        if os.getppid() != parent:
            return


parent = os.getpid()
if os.fork():
    os.wait()
else:
    print(os.getpid(), flush=True)
    serve(parent)
