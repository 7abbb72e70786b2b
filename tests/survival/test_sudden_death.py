"""The whole job is killed at once, recorder included. `make kill-rounds` runs the full counts."""

import contextlib
import os
import random
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

from support.paths import MEMTRACE, REPORT
from support.recorder import wait_until
from support.runs import MIB, environment, limited, report_json, report_text, run

IS_FULL = bool(os.environ.get("MEMTRACE_ALL_ROUNDS"))
LIMIT_MIB = 256


class Group:
    """A job under memtrace, in a cgroup that with-limit has made for it alone."""

    def __init__(self, trace, *command):
        script = 'echo $$; read -r _; exec "$@"'
        words = [*limited(LIMIT_MIB), "sh", "-c", script, "sh", MEMTRACE, "-q", "-o", trace, *command]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.job = subprocess.Popen(words, env=environment(), bufsize=0, **pipes)
        membership = Path(f"/proc/{int(self.job.stdout.readline())}/cgroup").read_text()
        paths = dict(line.split(":", 2)[1:] for line in membership.splitlines())
        is_v1 = "memory" in paths
        self.folder = Path("/sys/fs/cgroup/memory" + paths["memory"] if is_v1 else "/sys/fs/cgroup" + paths[""])
        self.usage = self.folder / ("memory.usage_in_bytes" if is_v1 else "memory.current")
        assert os.getpid() not in self.pids()
        self.job.stdin.write(b"\n")

    def pids(self):
        with contextlib.suppress(OSError):
            return [int(pid) for pid in (self.folder / "cgroup.procs").read_text().split()]
        return []

    def wait_for_use(self, mebibytes):
        deadline = time.monotonic() + 60
        while int(self.usage.read_text()) < mebibytes * MIB:
            assert time.monotonic() < deadline
            time.sleep(0.0002)

    def kill(self):
        """The launcher and the recorder go before the job, so that they cannot see it die."""
        while pids := self.pids():
            for pid in sorted(pids, key=lambda pid: not is_memtrace(pid)):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.001)
        self.job.communicate(timeout=60)


def is_memtrace(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().startswith("memtrace")
    return False


def has_nameless_files(folder):
    """Without them, a trace is empty between its creation and its first write."""
    with contextlib.suppress(OSError):
        os.close(os.open(folder, os.O_TMPFILE | os.O_WRONLY))
        return True
    return False


def test_the_block_that_was_being_filled_is_named(build, tmp_path):
    program = build("brink.c")
    rounds = 100 if IS_FULL else 5
    results = Counter()
    for number in range(rounds):
        trace = tmp_path / f"{number}.zst"
        shape = ["spike", "straw", "calloc", "mmap", "child"][number % 5]
        group = Group(trace, program, shape)
        try:
            group.wait_for_use(LIMIT_MIB - 12)
        finally:
            group.kill()
        report = report_json(trace)
        is_right = report["outcome"] == "unknown" and report.crossed("last_block_of_all")
        results["named" if is_right else f"missed in {trace} ({shape})"] += 1
    print(f"\nkilled near the limit: {dict(results)}")
    assert results == {"named": rounds}


def test_every_trace_opens_after_a_kill_at_a_random_moment(build, tmp_path):
    """A quarter of the moments count from the job's start, and the others from when the file appears."""
    program = build("brink.c")
    rounds = 1000 if IS_FULL else 20
    generator = random.Random(1)
    results = Counter()
    for number in range(rounds):
        trace = tmp_path / f"{number}.zst"
        group = Group(trace, program, generator.choice(["spike", "child", "churn"]))
        try:
            if number % 4:
                wait_until(trace.exists, pause=0.0001)
            time.sleep(0.0001 * 3000 ** generator.random())  # up to 300 ms, but half of them within 6
        finally:
            group.kill()
        if trace.exists() and not trace.stat().st_size and not has_nameless_files(tmp_path):
            trace.unlink()
        if not trace.exists():
            results["no file yet"] += 1
        elif (result := run(REPORT, trace)).returncode != 0:
            results[result.stderr] += 1
        else:
            assert "damaged" not in result.stdout, report_text("--dump", trace)
            results["opens"] += 1
    print(f"\nkilled at random moments: {dict(results)}")
    assert results["opens"] and results["opens"] + results["no file yet"] == rounds
    assert len(list(tmp_path.iterdir())) == results["opens"]
