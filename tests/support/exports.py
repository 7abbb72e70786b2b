"""Reads what memtrace-report exports."""

import csv
import io
import json
import subprocess

from support.paths import REPORT, need
from support.runs import environment, report_text, run


def output_bytes(*arguments):
    return subprocess.run([REPORT, *arguments], env=environment(), capture_output=True, check=True, timeout=120).stdout


def folded(*arguments):
    """A (frames, bytes) pair for each line."""
    lines = (line.rsplit(" ", 1) for line in report_text("--format", "folded", *arguments).splitlines())
    return [(stack.split(";"), int(count)) for stack, count in lines]


def csv_rows(*arguments):
    return list(csv.DictReader(io.StringIO(report_text("--format", "csv", *arguments)), strict=True))


def perfetto_events(*arguments):
    return json.loads(output_bytes("--format", "perfetto", *arguments).decode())["traceEvents"]


def pprof(trace, *options):
    """What the real pprof prints about the trace's profile."""
    profile = trace.with_suffix(".pb.gz")
    profile.write_bytes(output_bytes("--format", "pprof", trace))
    result = run(need("go"), "tool", "pprof", *options, profile)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
