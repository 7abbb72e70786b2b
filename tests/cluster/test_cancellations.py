"""Why Slurm ended a job, from its line in the job's output or from the job's end time."""

import time

import pytest

from support.forge import Forge
from support.runs import report_json, report_text

START = 1_700_000_000
END = 600


def line(reason, seconds=END, subject="JOB 4711"):
    at = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(START + seconds))
    return f"slurmstepd: error: *** {subject} ON n1 CANCELLED AT {at} {reason}***\n"


@pytest.fixture
def ended(tmp_path):
    def make(output, ending="cut off", peak=100, **job):
        (tmp_path / "out").write_text(f"result\0\n{output}cleaning up\n")
        forge = Forge(job={"step": "batch", "output": str(tmp_path / "out"), **job}, start=START)
        forge.snapshot(1, {"load": peak}).snapshot(END - 20, {"load": peak})
        forge.time_us = END * 10**6
        if ending == "vanished":
            forge.record("end", process=1, kind=2)
        elif ending != "cut off":
            forge.exit(ending)
        return forge.save(tmp_path / "trace")

    return make


@pytest.mark.parametrize("ending", ["cut off", "vanished", 143])
@pytest.mark.parametrize(
    ("reason", "name", "words"),
    [
        ("DUE TO TIME LIMIT ", "time-limit", "was stopped at the job's time limit"),
        ("", "cancelled", "was cancelled"),
        ("DUE TO PREEMPTION ", "preempted", "was preempted"),
        ("DUE TO JOB REQUEUE ", "requeued", "was stopped to be requeued"),
        ("DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ", "node-failure", "was stopped for a node's failure"),
    ],
)
def test_slurms_line_gives_the_reason(ended, ending, reason, name, words):
    path = ended(line(reason), ending)
    assert report_json(path)["stopped"] == name
    assert report_text(path).startswith(f"NOT MEMORY  python job.py {words} after")


@pytest.mark.parametrize(
    "output",
    [
        line("", subject="JOB 47110"),
        line("DUE TO JOB REQUEUE ", seconds=-5),
        line("DUE TO TIME LIMIT ", seconds=END + 300),
        line("DUE TO A NEW REASON "),
        "slurmstepd: error: Exceeded job memory limit\n" + line(""),
    ],
)
def test_a_line_about_something_else_is_no_reason(ended, output):
    report = report_json(ended(output))
    assert report["stopped"] is None and "stopped-from-outside" in report.findings


def test_a_job_that_finished_or_failed_before_the_line_was_not_stopped(ended):
    assert report_json(ended(line(""), 0))["stopped"] is None
    assert report_json(ended(line("", seconds=END + 10), 1))["stopped"] is None


@pytest.mark.parametrize(("ending", "stopped"), [("cut off", "time-limit"), ("vanished", "time-limit"), (1, None)])
def test_without_the_line_the_end_time_shows_a_time_limit(ended, ending, stopped):
    assert report_json(ended("", ending, end_unix_s=START + END))["stopped"] == stopped


def test_memory_is_not_cleared_where_the_job_was_near_its_limit(ended):
    report = report_json(ended(line("DUE TO TIME LIMIT "), "vanished", peak=253))
    assert report["verdict"] == "failed" and "ask for more --time" in report.findings["near-limit"]
