"""Jobs that are read from outside. The first argument names one. Tests find lines by their comments."""

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import call

MIB = 1 << 20
ticks = 0
kept = []


def tick():
    global ticks
    while True:
        ticks += 1
        time.sleep(0.001)


def fill(rounds):
    for _ in range(rounds):
        kept.append((b"x" * (6 * MIB), time.sleep(0.01)))  # fill


def start(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


def waiter():
    threading.Event().wait()  # waiter


def sleeper():
    time.sleep(600)  # sleeper


def fill_while_main_waits():
    """A free-threaded Python yields 40 times before it waits, which takes long on a busy machine."""
    with open("/proc/self/stat") as stat:
        while stat.read().rpartition(")")[2].split()[0] != "S":
            time.sleep(0.01)
            stat.seek(0)
    fill(8)


def killed():
    for function in (waiter, sleeper, tick):
        start(function)
    time.sleep(0.05)
    ThreadPoolExecutor(1).submit(fill_while_main_waits).result()  # pool
    return b"x" * (900 * MIB)  # one call


def family():
    child = os.fork()
    if not child:
        fill(8)  # child
        os.execv(sys.executable, [sys.executable, __file__, "replaced"])
    os.waitpid(child, 0)  # parent
    call(["dd", "if=/dev/zero", "of=/dev/null", "bs=192M", "count=1", "status=none"])  # tool


def replaced():
    fill(20)  # replaced
    print([name for name in os.listdir("/proc/self/fd") if os.path.realpath("/proc/self/fd/" + name).endswith("/mem")])


def refused():
    with suppress(MemoryError):
        bytearray(1 << 46)  # refused


def left():
    return left_leaf(1) + left_leaf(2)  # calls left_leaf


def right():
    return right_leaf(1) + right_leaf(2)  # calls right_leaf


def left_leaf(value):
    return value


def right_leaf(value):
    return value


def spin(rounds):
    """Short calls, and code objects whose addresses are reused. Made-up function N is on line N + 1 of file N."""
    for number in range(rounds):
        for _ in range(500):
            left()  # calls left
            right()  # calls right
        source = "\n" * (number % 50) + "def made{0}(): return sum(range(2000))".format(number % 50)  # noqa: UP032
        names = {}
        exec(compile(source, "file{}".format(number % 50), "exec"), names)  # noqa: UP032
        names["made{}".format(number % 50)]()  # noqa: UP032
        kept.append(b"x" * (MIB // 2))


def churn():
    for _ in range(12):
        child = os.fork()
        if not child:
            start(lambda: spin(1000))
            time.sleep(0.02)
            os.kill(os.getpid(), 9)
        for thread in [start(lambda: spin(8)) for _ in range(3)]:
            thread.join()
        os.waitpid(child, 0)


globals()[sys.argv[1]]()  # main
