"""--summary over 10,000 traces: real ones of four kinds of job, each given a job, a user and a name of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

from bench.measure import SOURCES, STEADY, row, start, table
from support.paths import MEMTRACE, PROGRAMS, REPORT
from support.runs import environment, limited

TRACES = 10_000
HEAD_BYTES = 1024  # hold the header and the job
JOB = {
    "SLURM_JOB_ID": "99999999",
    "SLURM_JOB_USER": "user9999",
    "SLURM_JOB_NAME": "name9999",
    "SLURM_MEM_PER_NODE": 256,
}


def zstd(*arguments, data=None):
    return subprocess.run(["zstd", "-q", *arguments], input=data, capture_output=True, check=True).stdout


def record(name, *command):
    """The trace's first bytes, decompressed, and the rest, compressed."""
    words = [*limited(256), MEMTRACE, "-q", "-o", f"{name}.zst", *command]
    subprocess.run(list(map(str, words)), env=environment(**JOB, SLURM_STEP_ID=name), capture_output=True)
    plain = zstd("-dc", f"{name}.zst")
    return plain[:HEAD_BYTES], zstd("-1c", data=plain[HEAD_BYTES:])


def make_site(folder, originals, steps):
    heads = []
    for number in range(TRACES):
        job = number // steps
        head = originals[number % len(originals)][0].replace(b"99999999", b"%08d" % job)
        heads.append(folder / f"user{job % 300}" / f"memtrace-{job}.{number}.node")
        heads[-1].parent.mkdir(parents=True, exist_ok=True)
        heads[-1].write_bytes(
            head.replace(b"user9999", b"user%04d" % (job % 300)).replace(b"name9999", b"name%04d" % (job % 2000))
        )
    zstd("-r", "--rm", folder)
    for number, head in enumerate(heads):
        with open(f"{head}.zst", "ab") as trace:
            trace.write(originals[number % len(originals)][1])


def summary(_pairs):
    subprocess.run(["cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE", PROGRAMS / "jobs.c", "-o", "jobs"], check=True)
    originals = [
        record("0", "./jobs", "straw"),
        record("1", STEADY, 4, 40, 5),
        record("2", sys.executable, SOURCES / "arrays.py"),
        record("3", sys.executable, "-c", "import numpy\nx = []\nwhile True: x.append(numpy.ones(100_000))"),
    ]
    table("Traces in a job", "MB of traces", "Wall time", "CPU time", "Peak memory", "Load")
    for steps in 1, 4, 100:
        make_site(folder := Path(f"site-{steps}"), originals, steps)
        megabytes = sum(path.stat().st_size for path in folder.rglob("*.zst")) / 1e6
        began = time.monotonic()
        with open("summary.json", "w") as output:
            _, status, usage = os.wait4(start([REPORT, "--summary", "--json", folder], stdout=output).pid, 0)
        times = (f"{seconds:.1f} s" for seconds in (time.monotonic() - began, usage.ru_utime + usage.ru_stime))
        assert status == 0 and f'"traces":{TRACES},' in Path("summary.json").read_text()
        row(steps, f"{megabytes:.0f}", *times, f"{usage.ru_maxrss / 1024:.0f} MiB", f"{os.getloadavg()[0]:.1f}")
