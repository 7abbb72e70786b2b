"""Stands in for a scheduler on this machine, by its environment."""

import itertools
import os
import time

from support.runs import report_json

NUMBERS = itertools.count(os.getpid() * 1000)


def new_job_id():
    """Processes with one job id share a recorder, so no two tests may have the same."""
    return str(next(NUMBERS))


def slurm_job(**variables):
    return {"SLURM_JOB_ID": new_job_id(), "SLURMD_NODENAME": "node1", **variables}


def eventually(question, seconds=60):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return answer


def finished_report(folder):
    """The report on the one trace in a folder, once a recorder without a launcher has written the job's end."""
    (path,) = eventually(lambda: [path for path in folder.glob("*.zst") if path.stat().st_size])
    return eventually(lambda: (report := report_json(path))["outcome"] != "unknown" and report)
