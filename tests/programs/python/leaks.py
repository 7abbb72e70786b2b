"""leaks.py CASE: leaks about 1 MB in each round, in the way that the case names, beside an innocent list."""

import collections
import ctypes
import functools
import logging
import sys
import threading
import time
import weakref

SIZE = 1_000_000
SECRET = "patient_4711"
CASES = {}
losses, results = [], []
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p


def case(function):
    CASES[function.__name__] = function
    return function


def rounds():
    for number in range(100_000):
        losses.append(number / 2)
        yield number
        time.sleep(0.004)


def data(size=SIZE):
    return SECRET.encode() * (size // len(SECRET))


def leak_natively():
    address = libc.malloc(SIZE)
    ctypes.memset(address, 1, SIZE)
    return address


class Monitor:
    everything = []

    def __init__(self):
        self.name = SECRET
        self.snapshots = []


class Slotted:
    __slots__ = ("first", "queue")


class Sample:
    def __init__(self, payload, other=None):
        self.payload = payload
        self.other = other


monitor = Monitor()
history = {SECRET: [], "loss": [], "image": []}


@case
def global_list():
    for _ in rounds():
        results.append(data())


@case
def attribute():
    for _ in rounds():
        monitor.snapshots.append({"weights": bytearray(data()), "owner": monitor})


@case
def large_blocks():
    for number in rounds():
        if number % 4 == 0:
            monitor.snapshots.append(Sample(data(4 * SIZE)))


@case
def local_dict():
    cache = {}
    for number in rounds():
        cache[SECRET + str(number)] = data()


@case
def slots_and_deque():
    box = Sample(Slotted())
    box.payload.queue = collections.deque()
    for _ in rounds():
        box.payload.queue.appendleft(data())


@case
def class_attribute():
    for _ in rounds():
        Monitor.everything.append(data())


@case
def lists_in_a_dict():
    for _ in rounds():
        history[SECRET].append(data(SIZE // 2))
        history["image"].append(data(SIZE // 2))


@case
def small_objects():
    rows = []
    for number in rounds():
        for i in range(4000):
            rows.append((number * 1000.5 + i, SECRET * 8 + str(i)))


@case
def a_set():
    seen = set()
    for number in rounds():
        for i in range(1000):
            seen.add(SECRET * 30 + str((number, i)))


@case
def linked_items():
    steps = [None]
    for _ in rounds():
        steps.append(Sample(data(), steps[-1]))


@functools.lru_cache(maxsize=None)
def load(number):
    return data()


@case
def cached():
    for number in rounds():
        load(number)


def log(value, entries=[]):  # noqa: B006
    entries.append(value)


@case
def default_argument():
    for _ in rounds():
        log(data())


def make_counter():
    kept = []
    return lambda value: kept.append(value)


@case
def closure():
    monitor.callback = make_counter()
    for _ in rounds():
        monitor.callback(data())


@case
def in_a_thread():
    def work():
        backlog = []
        for _ in rounds():
            backlog.append(data())

    worker = threading.Thread(target=work)
    worker.start()
    worker.join()


@case
def in_a_generator():
    def batches():
        made = []
        while True:
            made.append(data())
            yield made[-1]

    for _ in batches():
        time.sleep(0.004)


@case
def many_lists_of_instances():
    by_user = collections.defaultdict(list)
    for number in rounds():
        for i in range(100):
            by_user[SECRET + str((number + i) % 50)].append(Sample(data(SIZE // 100)))


@case
def two_keepers():
    for _ in rounds():
        results.append(data(SIZE * 2 // 3))
        monitor.snapshots.append(data(SIZE // 3))


@case
def in_a_library():
    for _ in rounds():
        logging._handlerList.append(data())
        time.sleep(0.03)


@case
def after_a_higher_peak():
    time.sleep(0.2)
    len(b"x" * (180 * SIZE))
    for _ in rounds():
        results.append(data())
        time.sleep(0.01)


@case
def native_beside_addresses():
    for _ in rounds():
        results.append(leak_natively())


@case
def chain_beside_weak_references():
    chain = None
    for _ in rounds():
        chain = Sample(data(), chain)
        results.append(weakref.ref(chain))


@case
def native_beside_items_that_share():
    table = data(20 * SIZE)
    for _ in rounds():
        leak_natively()
        results.append(Sample(table, monitor))


@case
def native_beside_old_items():
    waiting = [data(SIZE // 2) for _ in range(140)]
    time.sleep(0.5)
    for _ in rounds():
        leak_natively()
        results.append(waiting.pop())


@case
def native_beside_unwritten_items():
    for _ in rounds():
        leak_natively()
        results.append(bytes(40 * SIZE))


@case
def native_beside_a_small_leak():
    for _ in rounds():
        leak_natively()
        results.append(data(SIZE // 5))


@case
def native_beside_a_buffer_that_is_emptied():
    for _ in rounds():
        leak_natively()
        results.append(data())
        if len(results) == 25:
            results.clear()


CASES[sys.argv[1]]()
