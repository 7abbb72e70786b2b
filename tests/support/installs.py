"""Builds memtrace as its users do, and tries the result."""

import os

from support.paths import ROOT
from support.runs import run

# Variables of the make that runs the tests must not reach the ones that they start.
FRESH = ["env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "MFLAGS"]
JOBS = f"-j{len(os.sched_getaffinity(0))}"


def make(*arguments, cwd=ROOT, **options):
    result = run(*FRESH, "make", "-s", JOBS, *arguments, cwd=cwd, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def unpack(tarball, folder):
    """Gives the one folder that the tarball holds."""
    folder.mkdir(exist_ok=True)
    assert run("tar", "-xzf", tarball, "-C", folder).returncode == 0
    (tree,) = folder.iterdir()
    return tree


def assert_works(prefix, table, folder, wrapper=(), **options):
    """An installation traces table.c, and names its line."""
    job = run(*wrapper, prefix / "bin/memtrace", "-o", folder / "table.zst", table, **options)
    assert job.returncode == 0 and "memtrace: peak" in job.stderr, job.stderr
    report = run(*wrapper, prefix / "bin/memtrace-report", folder / "table.zst", **options)
    assert report.returncode == 0 and "share/memtrace/cures" not in report.stdout, report.stdout + report.stderr
    assert any("table.c:10" in line and "64 MiB" in line for line in report.stdout.splitlines()), report.stdout
