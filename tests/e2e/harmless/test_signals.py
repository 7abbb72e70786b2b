"""Each signal reaches the command once, and job control works."""

import contextlib
import fcntl
import os
import pty
import signal
import termios
from pathlib import Path

import pytest

from support.live import PATIENCE_S, read_line, started, state_of, wait_until
from support.paths import MEMTRACE, need
from support.runs import run

MARK = signal.SIGRTMAX  # the last to be relayed and the last to be taken, so a second delivery would come before it


@pytest.fixture
def listening(hazard, tmp_path):
    """A traced program that prints each signal that it gets. Gives memtrace, and the program's pid."""
    with started(MEMTRACE, "-q", hazard("signals.c"), cwd=tmp_path) as job:
        command = int(read_line(job.stdout))
        wait_until(lambda: len(children_of(job.pid)) == 2)
        yield job, command


def children_of(pid):
    return [int(word) for word in run(need("ps"), "-o", "pid=", "--ppid", pid).stdout.split()]


def received(job):
    first = read_line(job.stdout)
    job.send_signal(MARK)
    return [int(line.split()[0]) for line in [first, *iter(lambda: read_line(job.stdout), f"{MARK:d} 0")]]


def test_dispositions_and_the_mask_are_inherited(tmp_path):
    def arrange():
        for number in (signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2, signal.SIGRTMIN])

    command = ["grep", "-E", "^Sig(Blk|Ign|Cgt)", "/proc/self/status"]
    for options in ({}, {"preexec_fn": arrange}):
        traced = run(MEMTRACE, *command, cwd=tmp_path, **options)
        assert (traced.returncode, traced.stdout) == (0, run(*command, **options).stdout)


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to-memtrace", "to-the-group"])
def test_delivered_once(listening, send):
    job, _ = listening
    for name in (
        "HUP",
        "INT",
        "QUIT",
        "USR1",
        "USR1",
        "USR2",
        "ALRM",
        "PIPE",
        "XCPU",
        "WINCH",
        "CONT",
        "CHLD",
        "RTMIN",
    ):
        number = signal.Signals[f"SIG{name}"]
        send(job.pid, number)
        assert received(job) == [number]
    send(job.pid, signal.SIGTERM)
    assert job.wait(PATIENCE_S) == 0


def test_a_signal_to_the_children_does_not_hide_a_later_one(listening):
    job, _ = listening
    run("sh", "-c", 'kill -USR1 "$@"', "sh", *children_of(job.pid))
    assert received(job) == [signal.SIGUSR1]
    job.send_signal(signal.SIGUSR1)
    assert received(job) == [signal.SIGUSR1]


def test_a_signal_to_memtrace_and_then_to_the_group_as_timeout_sends_it(listening):
    job, _ = listening

    def witnesses():
        return [pid for pid in children_of(job.pid) if "witness" in Path(f"/proc/{pid}/comm").read_text()]

    wait_until(witnesses)
    (witness,) = witnesses()
    os.kill(witness, signal.SIGSTOP)  # stretches the moment between the two
    wait_until(lambda: state_of(witness) == "T")
    job.send_signal(signal.SIGINT)
    status = Path(f"/proc/{job.pid}/status")
    wait_until(lambda: not int(status.read_text().split("ShdPnd:")[1].split()[0], 16) >> (signal.SIGINT - 1) & 1)
    os.killpg(job.pid, signal.SIGINT)
    os.kill(witness, signal.SIGCONT)
    assert received(job) == [signal.SIGINT]


def test_a_queued_value_arrives(listening):
    job, _ = listening
    run(need("kill"), "-s", "USR1", "-q", "42", job.pid)
    assert read_line(job.stdout) == f"{signal.SIGUSR1:d} 42"


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
@pytest.mark.parametrize("continued", ["memtrace", "command"])
def test_memtrace_stops_and_continues_with_the_command(listening, number, continued):
    job, command = listening
    os.kill(command, number)
    wait_until(lambda: state_of(job.pid) == "T")
    assert os.WSTOPSIG(os.waitpid(job.pid, os.WUNTRACED)[1]) == number
    os.kill(command if continued == "command" else job.pid, signal.SIGCONT)
    assert received(job) == [signal.SIGCONT]
    job.terminate()
    assert job.wait(PATIENCE_S) == 0


@contextlib.contextmanager
def on_a_terminal(*command, **options):
    """Gives the process, which leads a session, and the terminal's other end."""

    def take_terminal():
        os.setsid()
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTSTP):
            signal.signal(number, signal.SIG_DFL)

    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with open(keyboard, "r+b", 0) as ours, started(*command, preexec_fn=take_terminal, **streams, **options) as process:
        os.close(terminal)
        yield process, ours


def read_until(stream, ending):
    """The lines before the one with that ending."""
    lines = []
    while not (line := read_line(stream)).endswith(ending):
        lines.append(line)
    return lines


def test_ctrl_c_and_ctrl_z_in_a_shell(hazard, tmp_path):
    bash = ["bash", "--norc", "--noprofile", "--noediting", "-i"]
    with on_a_terminal(*bash, cwd=tmp_path, env={"PS1": "", "HISTFILE": ""}) as (shell, terminal):
        terminal.write(b"stty -echo; echo re''ady\n")
        read_until(terminal, "ready")
        terminal.write(f"'{MEMTRACE}' {hazard('signals.c')}\n".encode())
        command = int(read_line(terminal))
        launcher = os.getpgid(command)
        wait_until(lambda: len(children_of(launcher)) == 2)
        terminal.write(b"\x03")
        assert read_line(terminal) == "2 0"
        os.kill(launcher, MARK)
        assert read_line(terminal) == f"{MARK:d} 0"

        terminal.write(b"\x1a")
        assert "Stopped" in read_line(terminal) + read_line(terminal) and state_of(command) == "T"
        terminal.write(b"fg; echo status $?\n")
        read_until(terminal, f"{signal.SIGCONT:d} 0")
        os.kill(launcher, signal.SIGTERM)
        lines = read_until(terminal, "status 0")
        assert lines[0] == "15 0" and lines[1].startswith("memtrace: peak")

        terminal.write(f"'{MEMTRACE}' -q sh -c 'echo asking; read word; echo got $word; exec cat'\n".encode())
        read_until(terminal, "asking")
        terminal.write(b"typed\nagain\n")
        assert read_until(terminal, "again") == ["got typed"]
        terminal.write(b"\x03")
        wait_until(lambda: not children_of(shell.pid))
        terminal.write(b"echo status $?\n")
        read_until(terminal, "status 130")


def test_a_terminal_that_hangs_up(tmp_path):
    with on_a_terminal(MEMTRACE, "sh", "-c", "echo ready; exec sleep 600", cwd=tmp_path) as (job, terminal):
        read_until(terminal, "ready")
        terminal.close()
        assert job.wait(PATIENCE_S) == -signal.SIGHUP
