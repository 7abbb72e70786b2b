"""Looks at a running recorder from outside."""

import contextlib
import os
import time
from pathlib import Path


def wait_until(condition, timeout=60, pause=0.01):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(pause)
    return value


def find_recorder(trace):
    """The /proc folder of the recorder that has this trace open, or None."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (folder / "exe").readlink().name == "memtrace-recorder" and any(
                os.path.samefile(fd, trace) for fd in (folder / "fd").iterdir()
            ):
                return folder
    return None


def status_bytes(folder, key):
    """A size from /proc/PID/status."""
    lines = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
    return int(lines[key].split()[0]) << 10
