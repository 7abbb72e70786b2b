"""Runs jobs under memtrace, and asks questions of their reports."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import pytest

from support.paths import MEMTRACE, REPORT, WITH_LIMIT, need

MIB = 1 << 20
FOREIGN = ("SLURM_", "PBS_", "LSB_", "SGE_", "KUBERNETES_", "MEMTRACE_", "LD_PRELOAD")
# For a job that leaves files there, which a job of another test that has no cgroup would take for its own.
OWN_SHM = "mount -t tmpfs none /dev/shm"


def environment(**extra):
    """This process's variables, less those of a scheduler or a memtrace that the tests themselves run under."""
    return {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)} | {
        name: str(value) for name, value in extra.items()
    }


def run(*command, env=None, timeout=120, **options):
    """Runs a command to its end, with its output as text."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [word if isinstance(word, bytes) else str(word) for word in command],
        env=environment(**(env or {})),
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        **options,
    )


@cache
def can_make_limits():
    return run(WITH_LIMIT, "64M", "true").returncode == 0


def limited(mebibytes):
    """The words that put a command under a real limit, or a skipped test."""
    if not can_make_limits():
        pytest.skip("no memory cgroup can be made here")
    return [WITH_LIMIT, f"{mebibytes}M"]


def after_mounting(mount):
    """The words that run a command with a mount that only it sees, or a skipped test."""
    private = [need("unshare"), "-m" if os.geteuid() == 0 else "-rm"]
    if run(*private, "true").returncode != 0:
        pytest.skip("no mount namespace can be made here")
    return [*private, "sh", "-c", f'{mount} && exec "$@"', "sh"]


def need_disk():
    """Skips a test whose files in /var/tmp must be cache, where they would be memory."""
    if run("stat", "-fc%T", "/var/tmp").stdout.strip() in ("tmpfs", "ramfs"):
        pytest.skip("/var/tmp is in memory here")


def report_text(*arguments, **options):
    result = run(REPORT, *arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report_json(*arguments):
    return Report(json.loads(report_text("--json", *arguments)))


def is_named(holder, name):
    """A holder is named by a function on its stack, by `file:line`, or by `kind=KIND`."""
    return name == f"kind={holder['kind']}" or any(
        name in (frame["function"], f"{Path(frame['file'] or '').name}:{frame['line']}") for frame in holder["stack"]
    )


class Report(dict):
    """The JSON report. Sizes that its methods give are in MiB."""

    def holders(self, name, moment="peak"):
        return [holder for holder in self[moment]["holders"] if is_named(holder, name)]

    def held(self, name, moment="peak"):
        return sum(holder["resident_bytes"] for holder in self.holders(name, moment)) / MIB

    def asked(self, name):
        return sum(holder["requested_bytes"] or 0 for holder in self.holders(name)) / MIB

    def crossed(self, name):
        return self["crossing"] is not None and is_named(self["crossing"], name)

    @property
    def peak(self):
        return self["peak"]["bytes"] / MIB

    @property
    def explained(self):
        """The holders' sum as a share of the peak."""
        return 1 - self["peak"]["unexplained_bytes"] / self["peak"]["bytes"]

    @property
    def findings(self):
        """The messages by id."""
        found = {}
        for finding in self["findings"]:
            found[finding["id"]] = f"{found.get(finding['id'], '')} {finding['message']}".strip()
        return found


@dataclass
class Job:
    """A finished run. `status` is as a shell gives it."""

    status: int
    stdout: str
    stderr: str
    trace: Path

    @cached_property
    def report(self):
        return report_json(self.trace)

    @cached_property
    def text(self):
        return report_text(self.trace)


def run_traced(path, *command, limit=None, flags=(), mount=None, **options):
    """Runs `memtrace FLAGS -o PATH COMMAND` in the trace's folder, under a real limit of `limit` MiB if given."""
    options.setdefault("cwd", path.parent)
    around = [*(limited(limit) if limit else []), *(after_mounting(mount) if mount else [])]
    result = run(*around, MEMTRACE, *flags, "-o", path, "--", *command, **options)
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    return Job(status, result.stdout, result.stderr, path)


def run_logged(folder, *command, **options):
    """Runs a job as sbatch does, with both its streams added to the file `log`. The Job's `stderr` is that file."""
    to_log = ["sh", "-c", 'exec "$@" >>log 2>&1', "sh"]
    result = run(*to_log, MEMTRACE, "-o", "trace.zst", "--", *command, cwd=folder, **options)
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    return Job(status, "", (folder / "log").read_text(errors="replace"), folder / "trace.zst")
