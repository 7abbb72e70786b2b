"""64 threads and constant forking: no hang, no lost record, no growth in the recorder. `make soak` runs it long."""

import contextlib
import json
import os
import subprocess
import time
from collections import Counter
from statistics import median

from support.forge import ROLE_BLOCK, ROLE_MAPPING
from support.paths import MEMTRACE
from support.recorder import find_recorder, status_bytes, wait_until
from support.records import records_of
from support.runs import MIB, environment, report_json

SECONDS = int(os.environ.get("MEMTRACE_SOAK_SECONDS", 4))
END_EXITED = 1
TRACED, FORKED = 1, 8
LOSS_NOTES = (1, 2)


def watch(job, recorder):
    """Gives the recorder's (anonymous and shared bytes, descriptors) at even steps until the job ends."""
    deadline = time.monotonic() + SECONDS + 180
    while job.poll() is None:
        assert time.monotonic() < deadline, "the job hangs"
        with contextlib.suppress(OSError, KeyError):
            size = status_bytes(recorder, "RssAnon") + status_bytes(recorder, "RssShmem")
            yield size, len(os.listdir(recorder / "fd"))
        time.sleep(min(SECONDS / 50, 1))


def count_in(trace):
    roles, counts = {}, Counter()
    for record in records_of(trace):
        if record.type == "site":
            roles[record.id] = record.role
        elif record.type == "totals":
            counts["large_blocks"] += record.calls * (roles[record.site] == ROLE_BLOCK)
            counts["mappings"] += record.calls * (roles[record.site] == ROLE_MAPPING)
        elif record.type == "process":
            counts["forks"] += bool(record.flags & FORKED)
            counts["execs"] += record.command == "true" and bool(record.flags & TRACED)
        elif record.type == "end":
            counts["exits"] += record.kind == END_EXITED
        elif record.type == "note" and record.code in LOSS_NOTES:
            counts["lost"] += record.count
    return counts


def test_soak(build, tmp_path):
    trace = tmp_path / "soak.zst"
    command = [MEMTRACE, "-q", "-o", trace, build("soak.c"), str(SECONDS)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as job:
        try:
            samples = list(watch(job, wait_until(lambda: find_recorder(trace))))
        finally:
            job.terminate()
        assert job.wait() == 0
        done = json.load(job.stdout)

    found = count_in(trace)
    fifth = max(len(samples) // 5, 1)
    early, late = (
        [median(column) for column in zip(*part, strict=True)]
        for part in (samples[fifth : 2 * fifth], samples[-fifth:])
    )
    print(
        f"\n{SECONDS} s: the job did {done}\nthe trace ({trace.stat().st_size / MIB:.1f} MiB) has {dict(found)}\n"
        f"the recorder: {early[0] / MIB:.2f} MiB and {early[1]:.0f} descriptors in the second fifth of the run, "
        f"{late[0] / MIB:.2f} MiB and {late[1]:.0f} in the last, at most {max(samples)[0] / MIB:.2f} MiB"
    )
    assert done["forks"] > 0 and found == Counter(done, exits=done["forks"] + 1)
    assert late[0] <= early[0] + MIB and late[1] <= early[1] + 16
    assert report_json(trace)["outcome"] == "completed"
