"""Peaks that are hard to catch or to explain, above all far below a limit, where the recorder looks least often."""

import pytest

from support.forge import ROLE_SAMPLED, Forge
from support.records import records_of
from support.runs import MIB, OWN_SHM, report_json, report_text


@pytest.fixture(params=[None, 4096], ids=["no limit", "a far limit"])
def peak_of(request, trace, build):
    return lambda case: trace(build("peaks.c"), case, limit=request.param).report


@pytest.mark.parametrize("case", ["regrown", "outlier", "discarded"])
def test_a_peak_is_measured_before_it_is_released(peak_of, case):
    report = peak_of(case)
    # A job waits for the recorder at once only when its peak has risen by a tenth, so the method may be that far short.
    # Over 50 runs of each case on a busy machine, the peak was 115 to 122 MiB, and the row 112 to 120.
    assert 108 < report.peak < 127 and 107 < report.held("at_peak") < 122
    assert "kernel-memory" not in report.findings


def test_the_last_small_blocks_before_a_fatal_signal_are_named(peak_of):
    report = peak_of("aborted")
    assert report["outcome"] == "signaled" and 0.95 <= report.explained <= 1.05
    assert report.held("at_peak") == pytest.approx(report.peak - 400, abs=30)


def test_released_shared_memory_makes_no_false_peak(trace, build):
    report = trace(build("peaks.c"), "shared_then_private", flags=["--limit", "64M"]).report
    assert report.peak == pytest.approx(121, abs=4) and report.held("kind=shared_memory") == pytest.approx(120, abs=4)


def test_closed_files_in_memory_count_without_a_cgroup(trace):
    # Meanwhile as much is freed elsewhere on the node, as if by another job.
    mounts = f"{OWN_SHM} && mkdir other && mount -t tmpfs none other && head -c 48M /dev/zero > other/old"
    script = "rm other/old; head -c 48M /dev/zero | split -d -b 1M - /dev/shm/part; sleep 1"
    report = trace("sh", "-c", script, flags=["--limit", "64M"], mount=mounts).report
    assert report.held("kind=shared_memory") == pytest.approx(48, abs=4)
    assert "/dev/shm/part* counts as this job's" in " ".join(report["notes"])


def test_a_buffer_that_is_enlarged_all_the_time_counts_once(trace, build):
    job = trace(build("peaks.c"), "ever_regrown", limit=200)
    assert job.report.crossed("at_peak") and not job.report["crossing"]["inferred"]
    assert 190 < job.report.held("at_peak") <= job.report.asked("at_peak") + 1 < 205


def test_shared_pages_count_towards_being_the_victim(trace, build):
    job = trace(build("peaks.c"), "shared_victim", limit=160)
    child, parent = sorted(job.report["processes"], key=lambda one: one["peak_bytes"])
    kills = sum(record.kills for record in records_of(job.trace) if record.type == "kill")
    assert parent["oom_killed"] and child["oom_killed"] == (kills > 1)  # the kernel may go on to the child


def test_a_block_that_was_given_back_is_not_called_untouched(tmp_path):
    forge = Forge().snapshot(1, {"scratch": (200, 200, 1)}).snapshot(2, {"scratch": (0, 200, 1), "load": (250, 300, 1)})
    assert "no longer had it in RAM" in " ".join(report_text(forge.kill().save(tmp_path / "trace")).split())


@pytest.mark.parametrize(("samples", "crossing"), [(2, "leak"), (12, "scratch")])
def test_a_few_late_samples_do_not_outweigh_a_slow_leak(tmp_path, samples, crossing):
    forge = Forge()
    for step in range(12):
        forge.snapshot(1 + step, {"leak": (250 + step / 2,) * 2 + (2000 + 4 * step,)})
    for number in range(1, samples + 1):
        forge.record("block", id=number, process=1, site=forge.site("scratch", ROLE_SAMPLED), size=600 << 10)
    assert report_json(forge.kill().save(tmp_path / "trace")).crossed(crossing)


@pytest.mark.parametrize("is_measured", [False, True])
def test_a_block_that_replaces_an_equal_one_crosses_beside_a_leak(tmp_path, is_measured):
    forge = Forge(400)
    for step in range(1, 13):
        forge.record("block", id=step, process=1, site=forge.site("scratch"), size=300 * MIB)
        forge.snapshot(step, {"scratch": 300, "leak": (85 + step,) * 2 + (100 + step,)}).record("release", id=step)
    forge.record("block", id=13, time_us=12_500_000, process=1, site=forge.site("scratch"), size=300 * MIB)
    if is_measured:
        forge.snapshot(13, {"scratch": (299, 300, 1), "leak": (98, 98, 113)})
    report = report_json(forge.kill().save(tmp_path / "trace"))
    assert report.crossed("scratch") and report.held("scratch") == 300


def test_of_several_unmeasured_blocks_the_last_crosses(tmp_path):
    forge = Forge(400)
    for step in range(1, 13):
        forge.snapshot(step, {"leak": (250 + 2 * step,) * 2 + (125 + step,)})
    for number, (name, size) in enumerate([("leak", 2), ("first", 41), ("second", 41), ("third", 43)], 1):
        forge.record("block", id=number, time_us=12_000_000 + number, process=1, site=forge.site(name), size=size * MIB)
    assert report_json(forge.kill().save(tmp_path / "trace")).crossed("third")


def test_what_grew_during_the_last_snapshot_is_not_a_later_blocks(tmp_path):
    forge = Forge(256)
    forge.record("block", id=1, process=1, site=forge.site("table"), size=225 * MIB)
    forge.snapshot(1, {"table": (160, 225, 1)}).record("reading", used_bytes=208 * MIB)
    forge.snapshot(2, {"table": (218, 225, 1)}, extra=7)
    forge.record("block", id=2, time_us=2_500_000, process=1, site=forge.site("last"), size=40 * MIB)
    report = report_json(forge.kill().save(tmp_path / "trace"))
    assert report.crossed("last") and report.held("table") == 225


def test_a_steps_reading_stands_for_its_job_under_the_same_limit(tmp_path):
    forge = Forge(256, cgroup="/slurm/job/step").snapshot(1, {"table": 100})
    forge.record("reading", time_us=2_000_000, own_bytes=150 * MIB, used_bytes=200 * MIB)
    forge.record("limit", time_us=3_000_000, cgroup_version=2, limit_bytes=256 * MIB, cgroup="/slurm/job")
    assert report_json(forge.snapshot(4, {"table": 100}).exit().save(tmp_path / "trace")).peak == 200


def test_a_what_if_limit_is_crossed_by_the_block_that_came_after_a_run(tmp_path):
    forge = Forge(1024).snapshot(1, {"leak": (200, 200, 200)})
    forge.record("block", id=1, time_us=1_500_000, process=1, site=forge.site("leak"), size=MIB)
    forge.record("block", id=2, time_us=1_600_000, process=1, site=forge.site("check"), size=150 * MIB)
    path = forge.snapshot(2, {"leak": (280, 280, 280), "check": 150}).exit().save(tmp_path / "trace")
    assert report_json("--limit", "400M", path).crossed("check")


def released_before(peak_mebibytes, path):
    """A block is measured and released, and then comes a higher reading that nothing accounts for."""
    forge = Forge(1024).snapshot(1, {"work": 1})
    forge.record("block", id=1, time_us=1_500_000, process=1, site=forge.site("work"), size=300 * MIB)
    forge.snapshot(2, {"work": 300}, extra=2, kernel_bytes=2 * MIB, page_table_bytes=2 * MIB)
    forge.record("release", id=1, time_us=2_100_000)
    forge.record("reading", time_us=2_200_000, used_bytes=peak_mebibytes * MIB)
    return report_json(forge.exit().save(path))


@pytest.mark.parametrize("peak", [303, 320])
def test_a_snapshot_stands_for_a_peak_just_above_it(tmp_path, peak):
    assert released_before(peak, tmp_path / "trace").held("work") == 300


def test_a_step_that_nothing_accounts_for_is_not_given_to_the_kernel(tmp_path):
    report = released_before(400, tmp_path / "trace")
    assert report.held("kind=kernel") <= 4 and report.explained < 0.1
