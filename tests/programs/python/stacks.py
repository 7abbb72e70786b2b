"""Every way of getting to a call. The argument is callback.c as a shared library."""

import asyncio
import contextlib
import copy
import ctypes
import runpy
import sys
import threading

from truth import WITHOUT_GIL, hold, peak

native = ctypes.CDLL(sys.argv[1])
Callback = ctypes.CFUNCTYPE(None)


def generator():
    yield 1
    hold("generator")
    try:
        yield 2
    except KeyError:
        hold("thrown")
        yield 3


def delegate():
    yield from generator()


async def leaf():
    await asyncio.sleep(0)
    hold("coroutine")


async def ticks():
    await leaf()
    hold("async-generator")
    yield 1


async def consume():
    async for _ in ticks():
        pass


@contextlib.contextmanager
def managed():
    yield
    hold("context")


class Thing:
    def __init__(self, name=None):
        if name:
            hold(name)

    @property
    def value(self):
        hold("property")

    def __del__(self):
        if getattr(self, "is_last", False):
            hold("finalizer")


def warm(name):
    """Hot code is specialised, and each thread of a free-threaded build gets its own copy."""
    for number in range(3000):
        Thing(name if number == 2999 else None)


def inner():
    hold("callback")


def outer():
    native.relay_inner(Callback(lambda: sorted([1], key=lambda _: inner())))


def größe_计算_𠀀():
    hold("unicode")


def recurse(depth, name):
    return recurse(depth - 1, name) if depth else hold(name)


class Leaf:
    def __deepcopy__(self, memo):
        hold("deep-library")


def deep():
    recurse(10000, "deep")
    nest = Leaf()
    for _ in range(5000):
        nest = [nest]
    copy.deepcopy(nest)


hold("module")
hold("no-gil", WITHOUT_GIL)
steps = delegate()
next(steps), next(steps), steps.throw(KeyError())
asyncio.new_event_loop().run_until_complete(consume())
with managed():
    pass
[hold("comprehension") for _ in range(1)]
list(hold("expression") for _ in range(1))
hold(
    "many-lines",
)
_ = Thing().value
Thing().is_last = True
warm("warm")
native.relay_outer(Callback(outer))
native.relay_in_thread(Callback(lambda: hold("foreign-thread")))
größe_计算_𠀀()
recurse(60, "recursion")

# Each code object takes the address of the one before it.
for number in range(20):
    exec(compile("\n" * number * 500 + f"hold('exec-{number}')", f"made{number}.py", "exec"))
# These differ in nothing but one entry in the middle of their line tables.
for number in range(8):
    source = "a = b = 0\n" * 200 + "\n" * (number + 5) + "hold(f'long-{number}')\n" + "a = b = 0\n" * 200
    exec(compile(source, "long.py", "exec"))
for name, path in ("latin", "café.py"), ("wide", "数据/𠀀.py"), ("undecodable", "\udcff.py"):
    exec(compile(f"hold('{name}')", path, "exec"))

with open("imported.py", "w") as file:
    file.write("from truth import hold\nhold('import' if __name__ == 'imported' else 'runpy')\n")
sys.path.append(".")
__import__("imported")
runpy.run_path("imported.py")

sys.setrecursionlimit(50000)
threading.stack_size(256 << 20)
threads = [threading.Thread(target=warm, args=("thread",))]
threads += [threading.Thread(target=hold, args=("thread-no-gil", WITHOUT_GIL)), threading.Thread(target=deep)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
peak()
