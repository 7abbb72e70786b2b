"""Whether memtrace's time and memory grow faster than the job."""

from bench.measure import PYTHON, SOURCES, STEADY, cpu_ratio, row, seconds_and_peak, table, traced
from support.paths import BUILD, REPORT, WITH_LIMIT
from support.runs import report_json

# Each runs at this size and at ten times as much, which takes up to 10 GiB, plain and traced at the same time.
JOBS = {
    "blocks of 1 MiB": (60_000, lambda size: [BUILD / "bench/many_blocks", size]),
    "GiB in blocks of 100 kB": (20, lambda size: [BUILD / "bench/large_heap", size, 4 * size]),
    "thousand files in /dev/shm": (80, lambda size: [BUILD / "bench/files", size]),
    "trees of Python stacks": (40, lambda size: [PYTHON, SOURCES / "stacks.py", size]),
    "processes": (500, lambda size: [STEADY, size, 1, 10]),
}


def scale(_pairs):
    table("Job", "CPU time, traced over plain", "memtrace's memory", "the report")
    for name, (least, command_of) in JOBS.items():
        for size in least, 10 * least:
            limit = [WITH_LIMIT, "16G"]
            cost = cpu_ratio(limit + traced(command_of(size)), limit + command_of(size), 3 if size == least else 1)
            own_mib = report_json("trace.zst").held("kind=memtrace")
            report = "{:.1f} s, {:.0f} MiB".format(*seconds_and_peak([REPORT, "trace.zst"]))
            row(f"{size:,} {name}", cost, f"{own_mib:.0f} MiB", report)
