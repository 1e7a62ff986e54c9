"""Piles up what a trace alone cannot explain, by about a megabyte a second: unheld.py EXTENSION KIND"""
import ctypes
import gc
import itertools
import sqlite3
import sys
import time
import weakref
import zlib

STEPS_PER_SECOND = 300
extension = ctypes.PyDLL(sys.argv[1])
everyone, connections = weakref.WeakSet(), []
inflaters = [zlib.decompressobj() for _ in range(300)]
calls = itertools.count()


class Order:
    def __init__(self):
        self.lines = [f"secret {id(self)} {line}".ljust(200) for line in range(8)]


class Basket:
    def __init__(self):
        self.order = Order()
        self.on_change = self.update

    def update(self):
        pass


def cycles():
    everyone.add(Basket())


def connect():
    if next(calls) % 20 == 0:
        connections.append(sqlite3.connect(":memory:"))
        connections[-1].execute("create table orders (id)").close()


def inflate():
    if next(calls) % 3 == 0:
        inflaters.append(zlib.decompressobj())


def label():
    for _ in range(8):
        extension.check_order(next(calls))
        extension.label_order(next(calls))


def healthy():
    extension.render_report(1)
    extension.look_at(ctypes.py_object(Order()), 1)


step = {
    "large": lambda: extension.render_report(0),
    "labels": label,
    "small": lambda: extension.look_at(ctypes.py_object(Order()), 0),
    "cyclic": lambda: extension.look_at(ctypes.py_object(Basket()), 0),
    "kept_in_c": lambda: extension.keep_in_c(ctypes.py_object(Order())),
    "no_collector": cycles,
    "late_collector": cycles,
    "connections": connect,
    "inflaters": inflate,
    "healthy": healthy,
}[sys.argv[2]]
if sys.argv[2] == "no_collector":
    gc.disable()
if sys.argv[2] == "late_collector":
    gc.set_threshold(10 ** 9)
print("ready", flush=True)
began = time.monotonic()
for count in range(STEPS_PER_SECOND * 600):
    step()
    # By the clock, so that it keeps its rate on a busy machine.
    if count % 10 == 0:
        time.sleep(max(began + count / STEPS_PER_SECOND - time.monotonic(), 0))
