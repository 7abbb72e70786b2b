"""Jobs that a test talks to while they run."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

from support.runs import environment

PATIENCE_S = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def state_of(pid):
    """The letter that ps shows, or Z once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def read_line(stream):
    """A line without its end, read unbuffered and with a timeout; empty at the end of the stream."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE_S)[0], f"nothing came after {line}"
        if not (byte := os.read(stream if isinstance(stream, int) else stream.fileno(), 1)):
            break
        line += byte
    return line.decode().strip()


@contextlib.contextmanager
def started(*command, env=None, **options):
    """A process in a group of its own, with pipes. The group is killed if the test leaves it running."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    options = pipes | {"preexec_fn": os.setpgrp, "bufsize": 0} | options
    with subprocess.Popen([str(word) for word in command], env=environment(**(env or {})), **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def recorder_pid(name):
    """The process behind the value of MEMTRACE_RECORDER that a test's own job has printed."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(f"\0memtrace-{name}")
        return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def wait_for_trace(path):
    """Waits until the recorder has let go of its trace."""

    def is_finished():
        with contextlib.suppress(OSError), path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return bool(file.read(1))
        return False

    wait_until(lambda: path.exists() and path.stat().st_size and is_finished())
