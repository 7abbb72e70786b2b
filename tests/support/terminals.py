"""Runs a command on a pseudo-terminal, and waits for things without guessing how long they take."""

import os
import pty
import select
import subprocess
import termios
import time

from support.runs import environment

PATIENCE_S = 60


def wait_for(condition):
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


class OnTerminal:
    """`screen` is what the command has written to the terminal so far."""

    def __init__(self, *command, rows=50, streams=("stdout", "stderr"), **options):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (rows, 100))
        variables = environment(TERM="xterm", LC_ALL="C.UTF-8", NO_COLOR="")
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process = subprocess.Popen(command, env=variables, **dict.fromkeys(streams, slave), **options)
        os.close(slave)
        self.screen = b""

    def read(self):
        """False once the command has closed the terminal."""
        assert select.select([self.master], [], [], PATIENCE_S)[0], self.screen
        try:
            self.screen += os.read(self.master, 1 << 16)
        except OSError:
            return False
        return True

    def read_until(self, text, count=1):
        while self.screen.count(text) < count:
            assert self.read(), self.screen

    def finish(self):
        while self.read():
            pass
        os.close(self.master)
        return self.process.wait(PATIENCE_S)
