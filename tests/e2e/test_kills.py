"""Jobs with known answers, under a real limit of 256 MiB."""

import pytest

from support.runs import MIB, need_disk

CAUSES = {"steady-growth", "many-workers", "copy-on-write", "shared-memory", "allocator-retention", "not-memory"}


def assert_killed(job, crossing, status=137, causes=()):
    report = job.report
    assert (job.status, report["outcome"]) == (status, "oom_killed")
    assert report["limit"]["bytes"] == 256 * MIB and report["limit"]["source"].startswith("cgroup-v")
    assert 256 <= report.peak <= 261 and 0.95 <= report.explained <= 1.05
    assert report.crossed(crossing), job.text
    assert sum(process["oom_killed"] for process in report["processes"]) == 1
    assert set(report.findings) & CAUSES == set(causes)
    assert max(point["used_bytes"] for point in report["headroom"]) == report["peak"]["bytes"]
    assert {point["used_bytes"] + point["headroom_bytes"] for point in report["headroom"]} == {256 * MIB}


def test_one_large_block(trace, jobs):
    job = trace(jobs, "spike", limit=256)
    assert_killed(job, "build_index")
    assert job.report.held("load_table") == pytest.approx(100, abs=2)
    assert job.report.asked("build_index") == 400
    assert job.report["advice"]["mem_bytes"] == 600 * MIB and job.report["advice"]["is_lower_bound"]
    assert "OUT OF MEMORY" in job.stderr and "build_index" in job.stderr and "--mem=600M" in job.stderr


def test_a_small_block_crosses_and_another_holds(trace, jobs):
    job = trace(jobs, "straw", limit=256)
    assert_killed(job, "format_report")
    assert job.report["peak"]["holders"][0] in job.report.holders("load_table")
    assert job.report.held("load_table") == pytest.approx(225, abs=2)


def test_an_untouched_reservation_is_not_blamed(trace, jobs):
    job = trace(jobs, "decoy", limit=256)
    assert_killed(job, "build_index")
    assert (job.report.held("reserve_arena"), job.report.asked("reserve_arena")) == (0, 8192)
    assert "Not a cause: " in job.text and "asked for 8 GiB and never touched it" in job.text


def test_a_block_that_is_filled_long_after_its_allocation(trace, jobs):
    job = trace(jobs, "late-touch", limit=256)
    assert_killed(job, "make_grid")
    assert 1024 < job.report["advice"]["mem_bytes"] / MIB < 1300


def test_a_leak_of_small_blocks(trace, jobs):
    report = trace(jobs, "leak", limit=256).report
    assert report["outcome"] == "oom_killed" and report.held("remember_row") > 220
    assert "remember_row" in report.findings["steady-growth"] and report["advice"] is None


def test_the_program_break(trace, jobs):
    job = trace(jobs, "brk", limit=256)
    assert_killed(job, "grow_break", causes=["steady-growth"])
    assert job.report.held("kind=brk") > 240


def test_threads(trace, jobs):
    job = trace(jobs, "threads", limit=256)
    assert_killed(job, "build_index")
    assert job.report.held("decode_batch") == pytest.approx(160, abs=3)


def test_a_kill_that_the_exit_status_hides(trace, jobs):
    job = trace("sh", "-c", f"{jobs} spike | cat", limit=256)
    assert_killed(job, "build_index", status=0)
    assert "still exited with status 0" in " ".join(job.stderr.split())


def test_the_advice_is_for_the_kill_that_needs_most(trace, jobs):
    job = trace("sh", "-c", f"{jobs} straw; {jobs} spike; {jobs} straw", limit=256)
    assert job.report.crossed("format_report") and job.report["advice"]["mem_bytes"] == 600 * MIB
    assert "build_index, which was killed after" in " ".join(job.text.split())


def test_a_vector_that_doubles_needs_only_half_of_its_new_block(trace, build):
    job = trace(build("appends.cpp"), limit=200)
    assert job.report.asked("main") == 384 and job.report["advice"]["mem_bytes"] == 300 * MIB


def test_workers(trace, jobs):
    job = trace(jobs, "workers", limit=256)
    assert_killed(job, "decode_batch", status=1, causes=["many-workers"])
    assert "4 x 80 MiB" in job.text and "2 fit under 256 MiB: run 2 at a time" in job.report.findings["many-workers"]


def test_free_memory_between_live_blocks(trace, jobs):
    job = trace(jobs, "fragments", limit=256)
    assert_killed(job, "build_index", causes=["allocator-retention"])
    # 171, less what 40 samples make of the rest, which is good to 3.2 MiB. Over 50 runs it was 164 to 181.
    assert 152 < job.report.held("kind=allocator_free") < 188


def test_pages_copied_after_fork(trace, jobs):
    job = trace(jobs, "copy-on-write", limit=256)
    assert job.report.crossed("kind=copy_on_write") and job.report.crossed("load_table")
    assert 90 < job.report.held("kind=copy_on_write") < 106
    assert set(job.report.findings) & CAUSES == {"copy-on-write"}


def test_an_unlinked_file_in_tmpfs(trace, jobs):
    report = trace(jobs, "tmpfs", limit=256).report
    assert report.crossed("kind=shared_memory") and report.held("kind=shared_memory") > 220
    assert "/dev/shm/shard-" in report.findings["shared-memory"]


@pytest.mark.parametrize(
    ("name", "peak", "holders"),
    [
        ("fits", 163, {"load_table": 100, "build_index": 60}),
        ("blip", 203, {"build_index": 180}),
        ("zero-pages", 55, {"make_grid": 0, "load_table": 50}),
        ("shared-pages", 155, {"load_table": 150}),
    ],
)
def test_jobs_that_fit(trace, jobs, name, peak, holders):
    job = trace(jobs, name, limit=256)
    assert (job.status, job.report["outcome"], job.report["crossing"]) == (0, "completed", None)
    assert job.report.peak == pytest.approx(peak, abs=6)
    assert {function: job.report.held(function) for function in holders} == pytest.approx(holders, abs=3)
    assert not set(job.report.findings) & CAUSES
    assert not job.report["advice"]["is_lower_bound"]
    assert job.stderr.count("\n") == 1 and "of the 256 MiB limit" in job.stderr


def test_file_cache_is_not_use(trace, jobs):
    need_disk()
    report = trace(jobs, "page-cache", limit=256).report
    assert report["outcome"] == "completed" and 20 < report.peak < 55
    assert "cache-not-usage" in report.findings


@pytest.mark.parametrize(("name", "status", "signal"), [("terminated", 143, "SIGTERM"), ("killed", 137, "SIGKILL")])
def test_other_signals_are_not_memory(trace, jobs, name, status, signal):
    job = trace(jobs, name, limit=256)
    assert (job.status, job.report["outcome"], job.report["crossing"]) == (status, "signaled", None)
    assert signal in job.report.findings["not-memory"]
    assert not any(process["oom_killed"] for process in job.report["processes"])


@pytest.mark.parametrize(("option", "source"), [("-v", "rlimit-as"), ("-d", "rlimit-data")])
def test_a_refusal_under_an_rlimit(trace, jobs, option, source):
    job = trace("sh", "-c", f"ulimit {option} 307200; exec {jobs} spike")
    assert (job.status, job.report["outcome"]) == (3, "allocation_failed")
    assert job.report["limit"] == {"bytes": 300 * MIB, "source": source}
    assert job.report.crossed("build_index") and job.report["crossing"]["requested_bytes"] == 400 * MIB
    assert f"ulimit {option} unlimited" in " ".join(job.text.split())


def test_a_what_if_limit_kills_nothing(trace, jobs):
    job = trace(jobs, "fits", flags=["--limit", "128M"])
    assert (job.status, job.report["outcome"]) == (0, "completed")
    assert job.report["limit"] == {"bytes": 128 * MIB, "source": "option"}
    assert job.report.crossed("build_index")
    assert min(point["headroom_bytes"] for point in job.report["headroom"]) < -30 * MIB
