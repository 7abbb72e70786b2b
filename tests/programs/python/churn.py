"""Allocates while frames are set up and torn down, on several threads, and exits with daemons still at it."""

import contextlib
import gc
import sys
import threading
import weakref


class Noisy:
    def __del__(self):
        bytearray(600)


def suspended(depth):
    noisy = Noisy()
    yield noisy if not depth else next(suspended(depth - 1))


def unwinding(depth, *_):
    noisy = Noisy()
    if depth:
        return unwinding(depth - 1, noisy)
    raise KeyError(list(suspended(3)))


def work(rounds):
    for number in range(rounds):
        with contextlib.suppress(KeyError):
            unwinding(number * 37 % 300)
        scope = {"Noisy": Noisy}
        exec(compile("def brief():\n    noisy = Noisy()\n", f"brief{number}.py", "exec"), scope)
        watch = weakref.ref(scope["brief"].__code__, lambda _: bytearray(600))
        scope.pop("brief")()  # the frame holds the last reference to its code
        del watch


gc.set_threshold(20)
sys.setswitchinterval(1e-4)
threads = [threading.Thread(target=work, args=(12,)) for _ in range(2)]
for thread in [*threads, threading.Thread(target=work, args=(10**9,), daemon=True)]:
    thread.start()
for thread in threads:
    thread.join()
print("done")
