"""Brief peaks far below any limit, where the recorder looks least often."""

import pytest

from support.forge import Forge
from support.runs import MIB, report_json


@pytest.fixture(params=[None, 4096], ids=["no limit", "a far limit"])
def peak_of(request, trace, build):
    return lambda case: trace(build("peaks.c"), case, limit=request.param).report


@pytest.mark.parametrize("case", ["regrown", "outlier", "discarded"])
def test_a_peak_is_measured_before_it_is_released(peak_of, case):
    report = peak_of(case)
    assert report.peak == pytest.approx(121, abs=6) and report.held("at_peak") == pytest.approx(120, abs=6)
    assert "kernel-memory" not in report.findings


def test_the_last_small_blocks_before_a_fatal_signal_are_named(peak_of):
    report = peak_of("aborted")
    assert report["outcome"] == "signaled" and 0.95 <= report.explained <= 1.05
    assert report.held("at_peak") == pytest.approx(report.peak - 400, abs=30)


def released_before(peak_mebibytes, path):
    """A block is measured and released, and then comes a higher reading that nothing accounts for."""
    forge = Forge(1024).snapshot(1, {"work": 1})
    forge.record("block", id=1, time_us=1_500_000, process=1, site=forge.site("work"), size=300 * MIB)
    forge.snapshot(2, {"work": 300}, extra=2, kernel_bytes=2 * MIB, page_table_bytes=2 * MIB)
    forge.record("release", id=1, time_us=2_100_000)
    forge.record("reading", time_us=2_200_000, used_bytes=peak_mebibytes * MIB)
    return report_json(forge.exit().save(path))


def test_a_snapshot_stands_for_a_peak_just_above_it(tmp_path):
    assert released_before(303, tmp_path / "trace").held("work") == 300


def test_a_step_that_nothing_accounts_for_is_not_given_to_the_kernel(tmp_path):
    report = released_before(400, tmp_path / "trace")
    assert report.held("kind=kernel") <= 4 and report.explained < 0.1
