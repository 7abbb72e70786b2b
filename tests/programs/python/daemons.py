"""Exits while daemon threads allocate without the GIL. The argument is callback.c as a shared library."""

import ctypes
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[1])


def descend(depth):
    if depth:
        descend(depth - 1)
    else:
        started.release()
        native.allocate_for_ever()


started = threading.Semaphore(0)
for number in range(4):
    threading.Thread(target=descend, args=(number * 100,), daemon=True).start()
    started.acquire()
time.sleep(0.01)
print("done")
