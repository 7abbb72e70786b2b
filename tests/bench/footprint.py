"""What the recorder and the report cost."""

import subprocess
import time
from pathlib import Path

from bench.measure import PYTHON, SOURCES, STEADY, output_of, row, seconds_and_peak, start, table, traced
from support.paths import BUILD, REPORT, WITH_LIMIT
from support.runs import report_json

WATCH_S = 20
TRAINING_FROM_S, TRAINING_TO_S = 60, 180


def recorder_pid():
    """That of the recorder whose working folder is this run's own."""
    for name in Path("/proc").glob("[0-9]*/comm"):
        try:
            if name.read_text().startswith("memtrace-record") and (name.parent / "cwd").resolve() == Path.cwd():
                return name.parent.name
        except OSError:
            continue
    raise LookupError("no recorder")


def cpu_share(duration_s):
    tasks = Path("/proc", recorder_pid(), "task")

    def used_s():
        return sum(int(path.read_text().split()[0]) for path in tasks.glob("*/schedstat")) / 1e9

    before = used_s()
    time.sleep(duration_s)
    return f"{100 * (used_s() - before) / duration_s:.2f}%"


def recorder(_pairs):
    table("Steady job", "recorder's share of a core", "memtrace's memory, all processes")
    busy, asleep = [WATCH_S + 10], [0, "sleep", WATCH_S + 10]
    for name, processes, each_mib, limit_mib, then in (
        ("100 MiB", 1, 100, 1024, busy),
        ("at 95% of its limit", 1, 970, 1024, busy),
        ("16 GiB resident", 1, 16384, 20480, busy),
        ("64 processes", 64, 20, 2048, busy),
        ("2,000 idle processes", 1000, 1, 4096, asleep),
        ("2,000 processes", 2000, 1, 4096, busy),
    ):
        command = [WITH_LIMIT, f"{limit_mib}M", *traced([STEADY, processes, each_mib, *then])]
        with start(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
            job.stderr.readline()
            time.sleep(5)
            share = cpu_share(WATCH_S)
        row(name, share, f"{report_json('--at', WATCH_S, 'trace.zst').held('kind=memtrace', 'at'):.1f} MiB")


def training(_pairs):
    """The steady part of a real training run gives the trace's rate, and is then repeated to make long traces."""
    table("train.py", "")
    with start([WITH_LIMIT, "2G", *traced([PYTHON, SOURCES / "train.py", 10**9])], stderr=subprocess.DEVNULL) as job:
        time.sleep(TRAINING_FROM_S)
        size = Path("trace.zst").stat().st_size
        row("recorder's share of a core", cpu_share(TRAINING_TO_S - TRAINING_FROM_S))
        rate = (Path("trace.zst").stat().st_size - size) * 3600 / (TRAINING_TO_S - TRAINING_FROM_S)
        job.terminate()
    row("trace", f"{size / 1e3:.0f} kB in the first minute, then {rate / 1e6:.2f} MB an hour")
    row("the verdict", "{:.2f} s, {:.0f} MiB".format(*seconds_and_peak([REPORT, "--brief", "trace.zst"])))
    for weeks in (1, 10):
        stretch = f"{BUILD}/bench/stretch trace.zst {TRAINING_FROM_S} {TRAINING_TO_S} {168 * weeks}"
        records = int(output_of(["sh", "-c", f"{stretch} | zstd -qf1 -o long.zst"]))
        took_s, peak_mib = seconds_and_peak([REPORT, "long.zst"])
        pace = f"{records / 1e6:.0f} million records, {records / took_s / 1e6:.1f} million a second"
        row(f"report on {7 * weeks} days", f"{took_s:.1f} s, {peak_mib:.0f} MiB; {pace}")
