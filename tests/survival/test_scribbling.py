"""A job that writes over its ring can neither crash, hang nor bloat the recorder, nor make it blame a freed block."""

import subprocess

import pytest

from support.paths import MEMTRACE, ROOT
from support.recorder import find_recorder, status_bytes, wait_until
from support.runs import MIB, environment, report_json


@pytest.fixture
def scribble(build, tmp_path):
    """Gives the report, and the recorder's size after the damage."""

    def run_job(how):
        trace = tmp_path / "trace.zst"
        command = ["timeout", "120", MEMTRACE, "-q", "-o", trace, build("scribble.c", f"-I{ROOT}/include"), how]
        with subprocess.Popen(command, env=environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
            assert job.stdout.readline() == b"done\n"
            recorder_bytes = status_bytes(wait_until(lambda: find_recorder(trace)), "RssAnon")
        report = report_json(trace)
        assert (job.returncode, report["outcome"]) == (0, "completed")
        assert 60 <= report.peak < 110 and 0.9 <= report.explained <= 1.1
        assert report["headroom"][-1]["time_s"] < 130
        return report, recorder_bytes

    return run_job


@pytest.mark.parametrize("how", ["zeroes", "ones", "head"])
def test_a_ruined_ring_is_given_up_and_the_report_says_so(scribble, how):
    report, recorder_bytes = scribble(how)
    assert "wrote over memtrace's part of its memory" in report.findings["untraced"]
    assert report.held("before") == 0 and recorder_bytes < 4 * MIB


def test_noise_in_the_free_part_of_the_ring_is_not_read(scribble):
    report, recorder_bytes = scribble("events")
    assert report.held("after") == pytest.approx(60, abs=2) or "untraced" in report.findings
    assert recorder_bytes < 4 * MIB


def test_two_million_invented_blocks(scribble):
    report, recorder_bytes = scribble("flood")
    assert "untraced" in report.findings and recorder_bytes < 32 * MIB
