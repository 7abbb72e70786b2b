"""Shortages that the kernel's count of OOM kills does not show, each with its near miss."""

import os
import tempfile
from pathlib import Path

import pytest

from support.forge import NOTE_DYING, Forge
from support.paths import MEMTRACE
from support.runs import MIB, after_mounting, limited, need_disk, report_json, run, run_logged

ABSURD_MIB = 1 << 30
HIDE_CGROUP = "mount -t tmpfs none /sys/fs/cgroup"
HIDE_COUNTER = (
    "echo 'oom_kill_disable 0' >control && mount --bind control"
    " /sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/memory.oom_control"
)


@pytest.fixture(scope="module")
def shortages(build):
    return build("shortages.c")


@pytest.fixture
def with_mounts(tmp_path):
    """Runs a job under a real limit of 256 MiB, with a mount that only it sees."""

    def run_job(mount, *command):
        private = [*limited(256), *after_mounting(mount)]
        if run(*private, "true", cwd=tmp_path).returncode != 0:
            pytest.skip("this mount needs cgroup v1 for the counter")
        result = run(*private, MEMTRACE, "-o", "trace", *command, cwd=tmp_path)
        return report_json(tmp_path / "trace"), result.stderr

    return run_job


def test_a_refused_thread_stack(trace, shortages):
    job = trace(shortages, "thread", ABSURD_MIB)
    assert job.report["outcome"] == "allocation_failed" and job.report.crossed("start_thread")
    assert "The program chose that size" in job.report.findings["thread-refused"] and "--mem=" not in job.text


def test_a_stack_that_ulimit_made_too_large(trace, shortages):
    job = trace("sh", "-c", 'ulimit -s 2097152 && ulimit -v 1048576 || exit 77; exec "$0" thread', shortages)
    if job.status == 77:
        pytest.skip("ulimit -s cannot be raised here")
    assert "ulimit -s 8192" in job.report.findings["thread-refused"]


def test_a_program_that_makes_do_with_a_smaller_stack(trace, shortages):
    report = trace(shortages, "smaller-thread", ABSURD_MIB).report
    assert report["verdict"] == "completed" and not report.findings


def test_too_many_threads_are_not_memory(read):
    forge = Forge().snapshot(1, {"table": 30})
    forge.record("refusal", process=1, site=1, size=8 * MIB, error=11, is_thread_stack=1)
    report = read(forge.record("words", process=1, is_last=1, kind=3, phrase="thread-failed").exit(1))
    assert "ulimit -u" in report.findings["not-memory"] and "thread-refused" not in report.findings


def test_the_limit_on_mappings(trace, shortages):
    most = int(Path("/proc/sys/vm/max_map_count").read_text())
    if most > 100_000:
        pytest.skip("vm.max_map_count is too high to reach quickly")
    job = trace(shortages, "mappings", most)
    assert (
        job.report["verdict"] == "too_many_mappings" and f"{most} memory mappings" in job.report.findings["map-count"]
    )
    assert trace(shortages, "mappings", most - 1000).report["verdict"] == "not_memory"


def test_an_openmp_workers_stack(tmp_path, build):
    program = build("worker_stack.f90", "-fopenmp", "-fstack-arrays", "-fstack-clash-protection")
    report = run_logged(tmp_path, program, env={"OMP_STACKSIZE": "2M"}).report
    assert report["verdict"] == "stack_overflow" and "had 2 MiB each" in report.findings["stack-overflow"]
    (tmp_path / "trace.zst").unlink()
    assert run_logged(tmp_path, program, env={"OMP_STACKSIZE": "256M"}).status == 0


def test_another_sigsegv_in_an_openmp_worker(tmp_path, trace, build):
    program = build("worker_stack.f90", "-fopenmp", "-fstack-arrays", "-fstack-clash-protection")
    for job in run_logged(tmp_path, program, "null"), trace(program, "null"):
        assert job.status == 139 and job.report["verdict"] == "not_memory"


@pytest.mark.parametrize("script", ['exec "$0" spike', '"$0" spike | cat'])
def test_a_kill_that_the_kernel_does_not_count(with_mounts, jobs, script):
    report, stderr = with_mounts(HIDE_COUNTER, "sh", "-c", script, jobs)
    assert report["verdict"] == "probably_killed" and report.crossed("build_index")
    assert "PROBABLY OUT OF MEMORY" in stderr


def test_an_uncounted_sigkill_below_the_limit(with_mounts, jobs):
    assert with_mounts(HIDE_COUNTER, jobs, "killed")[0]["verdict"] == "not_memory"


def test_a_kill_in_a_cgroup_that_is_out_of_sight(with_mounts, jobs):
    report, stderr = with_mounts(HIDE_CGROUP, jobs, "leak")
    assert report["verdict"] == "probably_killed" and "out of sight" in " ".join(stderr.split())
    assert "grew from" in report.findings["limit-out-of-sight"] and "not-memory" not in report.findings


def test_other_ends_in_a_cgroup_that_is_out_of_sight(with_mounts, tmp_path):
    report = with_mounts(HIDE_CGROUP, "false")[0]
    assert report["verdict"] == "failed" and list(report.findings) == ["limit-out-of-sight"]
    (tmp_path / "trace").unlink()
    assert not with_mounts(HIDE_CGROUP, "true")[0].findings


def test_a_job_that_thrashes_until_its_time_is_up(trace, shortages):
    need_disk()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        job = trace(shortages, "look-up", 160, limit=48, cwd=folder)
    assert job.report["verdict"] == "stalled" and job.report["stalled_s"] >= 3, job.text
    assert "not-memory" not in job.report.findings and "keeps mapped" in job.report.findings["stalled"]


def pressed(held=250, cache=5, seconds=range(50, 100), **span):
    forge = Forge().snapshot(1, {"table": held}, cache_bytes=cache * MIB)
    usual = {"span_us": 10**6, "major_faults": 500, "counts_refaults": 1, "refault_bytes": 50 * MIB, "user_us": 10**5}
    for second in seconds:
        forge.record("pressure", time_us=(second + 1) * 10**6, **usual | span)
    return forge.snapshot(100, {"table": held}, cache_bytes=cache * MIB)


@pytest.mark.parametrize(
    ("forge", "lost"),
    [
        (pressed(), 45),
        (pressed(waiting_us=800_000, refault_bytes=0), 40),
        (pressed(waiting_us=400_000), 20),
        (pressed(waiting_us=400_000, user_us=500_000), None),
        (pressed(counts_refaults=0, refault_bytes=0), 45),
        (pressed(held=50, cache=200, counts_refaults=0, refault_bytes=0), None),
        (pressed(refault_bytes=0), None),
        (pressed(user_us=900_000), None),
        (pressed(waiting_us=100_000), None),
        (pressed(held=50), None),
        (pressed(seconds=range(10, 20)), None),
    ],
    ids=[
        "faults",
        "pressure",
        "waits-more-than-it-runs",
        "runs-more-than-it-waits",
        "old-kernel",
        "old-first-read",
        "first-read",
        "busy",
        "little-pressure",
        "room",
        "long-ago",
    ],
)
def test_stalled(read, forge, lost):
    report = read(forge.exit(signal=15))
    assert report["stalled_s"] == lost and (report["verdict"] == "stalled") == bool(lost)
    assert ("table has 250 MiB" in report.findings.get("stalled", "")) == bool(lost)


def test_reading_back_with_room_is_no_stall_though_the_limit_fills_later(read):
    report = read(pressed(held=50).snapshot(101, {"table": 255}).kill())
    assert report["stalled_s"] is None and "stalled" not in report.findings


def test_what_grew_into_a_long_stall_crossed_the_limit(read):
    forge = Forge()
    for second in range(1, 11):
        forge.snapshot(second, {"remember": (25 * second, 26 * second, 100 * second), "log": (3, 3, 9)})
    for second in range(11, 200):
        span = {"span_us": 10**6, "major_faults": 500, "waiting_us": 900_000}
        forge.record("pressure", time_us=second * 10**6, **span)
        forge.snapshot(second, {"remember": (252, 260, 1000), "log": (3 + second / 4000, 3 + second / 4000, 9)})
    report = read(forge.kill())
    assert report.crossed("remember") and "stalled" in report.findings


def test_a_job_that_was_stopped_in_a_stall_had_reached_its_limit(read):
    forge = Forge()
    for second in range(1, 51):
        forge.snapshot(second, {"remember": (5.1 * second, 5.1 * second, 100 * second)})
    for second in range(51, 80):
        forge.record("pressure", time_us=second * 10**6, span_us=10**6, major_faults=500, waiting_us=900_000)
        forge.snapshot(second, {"remember": (255, 255, 5000)})
    report = read(forge.exit(signal=15))
    assert report["verdict"] == "stalled" and "twice the limit buys" in report.findings["steady-growth"]


@pytest.mark.parametrize("waits", [1, 3, 30])
def test_what_filled_the_limit_crossed_it_however_long_the_kill_took(read, waits):
    forge = Forge()
    for step in range(1, 11):
        forge.snapshot(step / 100, {"table": 6, "remember": (25 * step, 25 * step, 100 * step)})
    for wait in range(1, waits + 1):
        forge.snapshot(0.1 + wait / 20, {"table": 6, "remember": (250, 250, 1000)})
    forge.time_us += 250_000
    report = read(forge.kill())
    assert report.crossed("remember") and not report["crossing"]["inferred"]


@pytest.mark.parametrize(("last_mib", "has_crossed"), [(250, True), (200, False)])
def test_a_block_that_was_enlarged_until_the_job_was_full_needs_no_room(read, last_mib, has_crossed):
    forge = Forge()
    for step in range(1, 11):
        size = step * last_mib // 10
        if step > 1:
            forge.record("release", id=step - 1)
        forge.record("block", id=step, process=1, site=forge.site("append"), size=size * MIB, is_resized=int(step > 1))
        forge.snapshot(step / 100, {"table": 6, "append": size})
    report = read(forge.kill())
    assert (bool(report.crossed("append")) and not report["crossing"]["inferred"]) == has_crossed


@pytest.mark.parametrize(("waited", "culprit"), [(1.1, "report"), (1.3, "next_table")])
def test_what_began_after_the_victim_was_reaped_did_not_kill_it(read, waited, culprit):
    forge = Forge().snapshot(0.9, {"table": 225}).snapshot(1, {"table": 225, "report": (5, 40, 1)})
    forge.record("process", id=2, pid=101, time_us=1_200_000, flags=1, command="python next.py")
    forge.record("block", id=1, process=2, time_us=1_200_000, site=forge.site("next_table"), size=100 * MIB)
    forge.time_us = 1_300_000
    forge.record("note", process=1, code=NOTE_DYING)
    forge.record("status", process=1, signal=9, waited_us=int(waited * 1e6))
    report = read(forge.record("kill", kills=1, limit_hit=1).record("end", process=1, kind=2))
    assert report.crossed(culprit)
    assert bool(report.holders("next_table")) == (culprit == "next_table")


def test_a_job_that_stalled_and_still_completed(read):
    report = read(pressed().exit())
    assert report["verdict"] == "completed" and "lost 45 s" in report.findings["stalled"]


def test_a_user_in_very_many_groups(trace, jobs):
    if os.geteuid() != 0:
        pytest.skip("only root can take on groups")
    report = trace(jobs, "fits", extra_groups=range(2_000_000_000, 2_000_003_000)).report
    assert report.held("load_table") > 50
