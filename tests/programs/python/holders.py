"""Leaks into each kind of holder that Python has, one step for each line of its input.

    holders.py leaky|healthy [KIND]...      without any, all kinds

The healthy twin does the same work and lets go of it. Both keep a cache that turns over. Whatever stands for the
user's data starts with "secret".
"""
import array
import asyncio
import atexit
import collections
import concurrent.futures
import contextlib
import contextvars
import functools
import io
import itertools
import logging
import queue
import sys
import threading
import types
import weakref
import xml.etree.ElementTree as ElementTree

import shelf.stock
from shelf.stock import _orders  # noqa: F401 (an alias must not take the name)

IS_LEAKY = sys.argv[1] == "leaky"
PER_STEP, PAYLOAD_BYTES = 150, 2000
KINDS = {}
numbers = itertools.count()


def key():
    return f"secret_{next(numbers)}"


class Order:
    def __init__(self):
        self.note = key().ljust(PAYLOAD_BYTES)


def kind(function):
    KINDS[function.__name__] = function
    return function


def keep(add, *arguments):
    if IS_LEAKY:
        add(*arguments)


@kind
def module_global():
    keep(shelf.stock.remember, key(), Order())


class Registry:
    everyone = []


@kind
def class_attribute():
    keep(Registry.everyone.append, Order())


class Service:
    def __init__(self, inner=None):
        self.inner = inner
        self.pending = set()


service = Service(Service())


@kind
def instance_attribute():
    keep(service.inner.pending.add, Order())


class Slotted:
    __slots__ = ("name", "history")


slotted = Slotted()
slotted.history = collections.deque()


@kind
def slots():
    keep(slotted.history.append, Order())


def make_hook():
    calls, seen = 0, collections.OrderedDict()

    def hook():
        nonlocal calls
        calls += 1
        keep(seen.__setitem__, key(), Order())
    return hook


hook = KINDS["closure"] = make_hook()


@kind
def default_argument(flag=False, found=[]):
    keep(found.append, Order())


@functools.lru_cache(maxsize=None if IS_LEAKY else 8)
def price(name):
    return Order()


@functools.lru_cache(maxsize=10 ** 9 if IS_LEAKY else 8)
def tax(name):
    return Order()


KINDS["lru_cache"] = lambda: price(key())
KINDS["wide_lru_cache"] = lambda: tax(key())
by_user = collections.defaultdict(list, {key(): [] for _ in range(40)})


@kind
def spread():
    keep(list(by_user.values())[next(numbers) % 7].append, Order())


listeners = []


@kind
def closures():
    order = Order()

    def on_change():
        return order
    keep(listeners.append, on_change)


class Link:
    def __init__(self, before):
        self.before = before
        self.note = key().ljust(PAYLOAD_BYTES)


last = None


@kind
def linked_list():
    global last
    last = Link(last if IS_LEAKY else None)


errors = []


def fail():
    order = Order()  # noqa: F841
    raise ValueError(key())


@kind
def tracebacks():
    try:
        fail()
    except ValueError as error:
        keep(errors.append, error)


@kind
def logger():
    keep(setattr, logging.getLogger(key() if IS_LEAKY else "job"), "order", Order())


bag = types.SimpleNamespace()


@kind
def made_up_attributes():
    keep(setattr, bag, key(), Order())


@kind
def made_up_globals():
    keep(vars(shelf).__setitem__, key(), Order())


backlog, per_thread, trail = queue.SimpleQueue(), threading.local(), contextvars.ContextVar("trail")
per_thread.undo = []
trail.set([])
KINDS["simple_queue"] = lambda: keep(backlog.put, Order())
KINDS["thread_local"] = lambda: keep(per_thread.undo.append, Order())
KINDS["context_variable"] = lambda: keep(trail.get().append, Order())
KINDS["exit_callbacks"] = lambda: keep(atexit.register, id, Order())
document = ElementTree.Element("document")
KINDS["elements"] = lambda: keep(document.append, ElementTree.Element("row", note=Order().note))
received, samples, output, transcript = bytearray(), array.array("d"), io.BytesIO(), io.StringIO()
KINDS["bytearray"] = lambda: keep(received.extend, b"x" * PAYLOAD_BYTES)
KINDS["array"] = lambda: keep(samples.extend, [1.0] * (PAYLOAD_BYTES // 8))
KINDS["bytes_io"] = lambda: keep(output.write, b"x" * PAYLOAD_BYTES)
KINDS["string_io"] = lambda: keep(transcript.write, key().ljust(PAYLOAD_BYTES))
frames = []
with contextlib.suppress(ImportError):
    import numpy
    KINDS["numpy_arrays"] = lambda: keep(frames.append, numpy.ones(PAYLOAD_BYTES // 8)[:1])


# What only these point to must be named after its true holder.
weakly, owned = weakref.WeakValueDictionary(), []


@kind
def weak_references():
    weakly[next(numbers)] = order = Order()
    keep(owned.append, order)


def without_repeats():
    known = {}
    while True:
        keep(known.__setitem__, key(), Order())
        yield


pipeline = without_repeats()
KINDS["generator"] = lambda: next(pipeline)
requests, replies = queue.Queue(), queue.Queue()
may_loop, looped = threading.Semaphore(0), threading.Semaphore(0)


def work():
    done = []
    while requests.get():
        keep(done.append, Order())
        replies.put(True)


@kind
def thread_frame():
    requests.put(True)
    replies.get()


def counted():
    """Only the stack of a running frame holds it."""
    yielded = []
    while True:
        yield keep(yielded.append, Order())


def loop_over():
    for _ in counted():
        looped.release()
        may_loop.acquire()


@kind
def generator_of_a_loop():
    may_loop.release()
    looped.acquire()


def deliver(order):
    return order


# Its only worker is blocked until the program ends.
executor, has_ended = concurrent.futures.ThreadPoolExecutor(1), threading.Event()
executor.submit(has_ended.wait)
KINDS["executor"] = lambda: keep(executor.submit, deliver, Order())


async def wait_for_reply(order):
    await asyncio.sleep(3600 if IS_LEAKY else 0)


async def consume(jobs):
    handled = []
    while await jobs.get():
        keep(handled.append, Order())


async def serve(kinds):
    """Only the loop holds the tasks."""
    jobs, journal, recent = asyncio.Queue(), [], collections.OrderedDict()
    consumer = asyncio.ensure_future(consume(jobs))  # noqa: F841
    steps = {**KINDS, "tasks": lambda: asyncio.ensure_future(wait_for_reply(Order())),
             "task_frame": lambda: jobs.put_nowait(True), "main_coroutine": lambda: keep(journal.append, Order())}
    while True:
        for step in map(steps.get, kinds or steps):
            for _ in range(PER_STEP):
                step()
        for _ in range(3000):
            recent[key()] = Order()
            if len(recent) > 2000:
                recent.popitem(last=False)
        for _ in range(3):
            await asyncio.sleep(0)
        print("ready", flush=True)
        if not await asyncio.get_running_loop().run_in_executor(None, sys.stdin.readline):
            return


for target in work, loop_over:
    threading.Thread(target=target, daemon=True).start()
looped.acquire()
try:
    asyncio.run(serve(sys.argv[2:]))
finally:
    has_ended.set()
