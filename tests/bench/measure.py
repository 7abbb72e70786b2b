"""The workloads, the tools, and how one run is timed."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from support.paths import BUILD, MEMTRACE, TOOLS
from support.runs import environment

SOURCES = Path(__file__).parent / "workloads"
PYTHON = TOOLS / "torch/bin/python"
JULIA = TOOLS / "julia1.12/bin/julia"
CHURN = BUILD / "bench/churn"
FAULTS = BUILD / "bench/faults"
CPU_TIME = BUILD / "bench/cpu_time"
STEADY = BUILD / "bench/steady"
JEMALLOC = f"LD_PRELOAD={next(Path('/usr/lib').glob('*/libjemalloc.so.2'))}"
ONE_CPU = ["taskset", "-c", "0"]
WORKLOADS = {
    "churn.c, 1 thread": [CHURN, 1, 30],
    "churn.c, 2 threads": [CHURN, 2, 30],
    "large_heap.c": [BUILD / "bench/large_heap"],
    "many_blocks.c": [BUILD / "bench/many_blocks"],
    "large_pairs.c": [BUILD / "bench/large_pairs"],
    "faults.c": [FAULTS, 2048],
    "objects.py": [PYTHON, SOURCES / "objects.py"],
    "arrays.py": [PYTHON, SOURCES / "arrays.py"],
    "train.py": [PYTHON, SOURCES / "train.py"],
    "compute.R": ["Rscript", SOURCES / "compute.R"],
    "allocate.R": ["Rscript", SOURCES / "allocate.R"],
    "compute.jl": [JULIA, SOURCES / "compute.jl"],
    "allocate.jl": [JULIA, SOURCES / "allocate.jl"],
    "spawn.sh": ["sh", SOURCES / "spawn.sh"],
}


def traced(command, *flags):
    return [MEMTRACE, "-q", "-o", "trace.zst", *flags, *command]


def start(command, **options):
    return subprocess.Popen([str(word) for word in command], env=environment(), text=True, **options)


def output_of(command):
    process = start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output = process.communicate()[0]
    assert process.returncode == 0, f"{command}: {output}"
    return output


def seconds_and_peak(command):
    """Wall time, and the peak RSS in MiB."""
    began = time.perf_counter()
    process = start(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0, command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def seconds(command):
    return seconds_and_peak(command)[0]


def spread(ratios, digits=2):
    """The median, with the middle half."""
    if len(ratios) < 4:
        return f"{statistics.median(ratios):.{digits}f}"
    low, median, high = statistics.quantiles(ratios, n=4)
    return f"{median:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"


def cpu_ratio(command, baseline, pairs):
    """The two share one CPU at the same time, so that whatever slows the machine slows both alike."""
    ratios = []
    for _ in range(pairs):
        both = [start([*ONE_CPU, CPU_TIME, *one], stdout=subprocess.PIPE) for one in (command, baseline)]
        first, second = (float(process.communicate()[0]) for process in both)
        assert not any(process.returncode for process in both), command
        ratios.append(first / second)
    return spread(ratios, 3)


def ratio(command, baseline, pairs, timer=seconds):
    """The two take turns at going first."""
    ratios = []
    for pair in range(pairs):
        first, second = (timer(one) for one in ((baseline, command) if pair % 2 else (command, baseline)))
        ratios.append(second / first if pair % 2 else first / second)
    return spread(ratios)


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n|" + "---|" * len(headings), flush=True)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
