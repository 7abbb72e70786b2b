"""Jobs with very many blocks, files or stacks, or a huge mapping."""

import tempfile

import pytest

from support.runs import MIB, report_text

CANNOT_RUN = 77


@pytest.fixture
def scale(trace, build):
    def run_job(*arguments, limit=256):
        job = trace(build("scale.c"), *arguments, limit=limit)
        if job.status == CANNOT_RUN:
            pytest.skip("this machine has no room for the job")
        return job

    return run_job


def test_one_block_crosses_after_many_that_were_barely_written(scale):
    job = scale("tiles")
    assert job.report.crossed("build_index") and not job.report["crossing"]["guess"], job.text
    assert (job.report.held("load_tiles"), job.report.asked("load_tiles")) == (pytest.approx(78, abs=4), 20000)
    assert 420 < job.report["advice"]["mem_bytes"] / MIB < 600


def test_the_unwritten_rest_of_a_run_of_blocks_is_no_need(scale):
    job = scale("endless-tiles", limit=128)
    assert job.report.crossed("load_tiles"), job.text
    assert job.report["advice"] is None or job.report["advice"]["mem_bytes"] <= 300 * MIB


def test_a_crowd_of_unlike_blocks_adds_up(scale):
    job = scale("half-filled")
    assert job.report.held("make_frames") == pytest.approx(4000 * (0.25 * 128 + 0.75 * 4) / 1024, rel=0.05), job.text


def test_a_huge_mapping_that_is_written_here_and_there(scale):
    job = scale("sparse")
    assert job.report.crossed("build_index") and job.report.held("fill_table") == pytest.approx(150, abs=8), job.text


def test_many_small_files_in_shared_memory(scale):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        job = scale("files", folder, limit=400)
    (files,) = (holder for holder in job.report["peak"]["holders"] if folder in holder["label"])
    assert job.report.crossed("build_index") and files["resident_bytes"] / MIB == pytest.approx(234, abs=5), job.text


def test_stacks_that_hold_nothing_leave_room_for_those_that_do(scale):
    job = scale("stacks")
    assert job.report.crossed("build_index") and job.report.held("remember_rows") > 75, job.text
    assert "a recursion is shown once" in " ".join(job.report["notes"])


def test_no_free_is_missed_while_the_filter_grows(scale):
    job = scale("all-freed", limit=500)
    assert job.report.crossed("build_index") and job.report.asked("make_scratch") == 0, job.text


def test_the_block_that_is_kept_after_many_repeats_is_recorded(scale):
    job = scale("repeats")
    assert (job.report.asked("try_buffer"), job.report.held("try_buffer")) == (80, pytest.approx(80, abs=1)), job.text
    totals = [line.split() for line in report_text("--dump", job.trace).splitlines() if " totals " in line]
    assert max(int(words[3].removeprefix("calls=")) for words in totals) == pytest.approx(40800, rel=0.1)


def test_a_small_call_that_fails_under_a_limit_which_the_job_set_late(scale):
    job = scale("late-rlimit", limit=None)
    assert job.report["outcome"] == "allocation_failed" and job.report.crossed("add_row"), job.text
