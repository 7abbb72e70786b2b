"""What tracing costs the job."""

import re
from pathlib import Path

from bench.measure import (
    CHURN,
    JEMALLOC,
    JULIA,
    ONE_CPU,
    PYTHON,
    STEADY,
    WORKLOADS,
    cpu_ratio,
    output_of,
    ratio,
    row,
    seconds,
    spread,
    table,
    traced,
)
from support.paths import WITH_LIMIT
from support.runs import report_json

LIMIT_MIB = 1024


def overhead(pairs):
    table("Workload", "plain", "memtrace", "on one CPU")
    for name, command in WORKLOADS.items():
        plain = f"{seconds(command):.2f} s"
        pinned = ratio(ONE_CPU + traced(command), ONE_CPU + command, pairs)
        row(name, plain, ratio(traced(command), command, pairs), pinned)


def jemallocs_profiler(command, compare, pairs):
    if command[0] == JULIA:
        return "Julia aborts under jemalloc"
    return compare(["env", JEMALLOC, "MALLOC_CONF=prof:true", *command], ["env", JEMALLOC, *command], pairs)


def cpu_time(pairs):
    """Of job, launcher, recorder and report together. The first column shows the method's own error."""
    table("Workload", "plain against plain", "CPU time, traced over plain", "jemalloc prof, against jemalloc")
    for name, command in WORKLOADS.items():
        jemalloc = jemallocs_profiler(command, cpu_ratio, 1)
        row(name, cpu_ratio(command, command, 1), cpu_ratio(traced(command), command, pairs), jemalloc)


def near_limit(pairs):
    """Ballast brings the job's peak to 95% of a real limit. Its filling is not timed."""
    table("Workload", "at 95% of the limit")
    for name, command in WORKLOADS.items():
        limit = [WITH_LIMIT, f"{LIMIT_MIB}M"]
        seconds(limit + traced(command))
        ballasted = [STEADY, 1, int(0.95 * LIMIT_MIB - report_json("trace.zst").peak), 0.2, *command]
        row(name, ratio(limit + traced(ballasted), limit + ballasted, pairs, lambda c: float(output_of(c).split()[-1])))


def peers(pairs):
    table("Workload", "memtrace", "heaptrack", "memray", "memray --native", "jemalloc prof, against jemalloc")
    for name, command in WORKLOADS.items():
        command = [*command[:2], 10] if command[0] == CHURN else command
        few = min(pairs, 3)
        memray = [
            ratio([PYTHON, "-m", "memray", "run", "-qf", "-o", "memray.bin", *flags, command[1]], command, few)
            if command[0] == PYTHON
            else ""
            for flags in ([], ["--native"])
        ]
        heaptrack = (
            "does not follow" if command[0] == "sh" else ratio(["heaptrack", "-o", "ht", *command], command, few)
        )
        jemalloc = jemallocs_profiler(command, ratio, few)
        row(name, ratio(traced(command), command, few), heaptrack, *memray, jemalloc)


def instructions(_pairs):
    """In the job's own process, outside the kernel."""
    count = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    fixed = ["env", "PYTHONHASHSEED=0", "OPENBLAS_NUM_THREADS=1"]
    table("Workload", "instructions, traced over plain")
    for name in ("churn.c, 1 thread", "objects.py", "arrays.py"):
        command = count + ([CHURN, 1, 5] if name.startswith("churn") else WORKLOADS[name])
        plain, with_memtrace = (
            int(re.search(r"I +refs: +([\d,]+)", output_of(fixed + one))[1].replace(",", ""))
            for one in (command, traced(command))
        )
        row(name, f"{with_memtrace / plain:.3f}")


def every_call(pairs):
    millions = 10
    command = [CHURN, 1, millions]
    tools = (command, ["heaptrack", "-o", "ht", *command], traced(command, "--sample", "0"))
    rounds = [[seconds(one) for one in tools] for _ in range(pairs)]
    plain, heaptrack, ours = map(min, zip(*rounds, strict=True))
    table("--sample 0 on churn.c", "")
    row("time added", f"{ours - plain:.2f} s, against heaptrack's {heaptrack - plain:.2f} s")
    row("heaptrack's over ours, by round", spread([(theirs - base) / (own - base) for base, theirs, own in rounds], 1))
    row("trace", f"{Path('trace.zst').stat().st_size / (2e6 * millions):.2f} bytes per event")
