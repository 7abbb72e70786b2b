"""Allocates blocks of telling sizes, and prints Python's own traceback for each. Runs on 3.6 and later."""

import ctypes
import json
import os
import time
import traceback
import zlib

WITHOUT_GIL, WITH_GIL = ctypes.CDLL(None), ctypes.PyDLL(None)


def announce(name):
    size = (1 << 20) + zlib.crc32(name.encode()) % (1 << 20)
    frames = [[frame.name, frame.filename, frame.lineno] for frame in traceback.extract_stack()[-2::-1]]
    with open(f"truth.{name}.json", "w") as file:
        json.dump({"size": size, "frames": frames, "pid": os.getpid()}, file)
    return size


def hold(name, library=WITH_GIL):
    library.malloc(announce(name))


def peak():
    """Makes the job's peak now, while every block is held."""
    block = b"x" * (48 << 20)
    time.sleep(0.3)
    return block
