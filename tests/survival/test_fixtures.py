"""Traces of format 1, which every later release must read."""

import pytest

from support.paths import ROOT
from support.runs import MIB, report_json, report_text

FIXTURES = ROOT / "tests/fixtures"


@pytest.mark.parametrize(
    ("name", "limit", "crossing", "asked", "holder", "held"),
    [
        ("c-kill.zst", 256, "format_report", 40, "jobs.c:35", 225),
        ("python-kill.zst", 512, "join_shards", 305, "concat.py:8", 305),
    ],
)
def test_a_trace_of_format_1(name, limit, crossing, asked, holder, held):
    report = report_json(FIXTURES / name)
    assert (report["outcome"], report["limit"]["bytes"], report.peak) == ("oom_killed", limit * MIB, limit)
    assert report.crossed(crossing) and report["crossing"]["requested_bytes"] // MIB == asked
    assert report["peak"]["holders"][0] in report.holders(holder)
    assert report.held(holder) == pytest.approx(held, abs=1) and 0.98 <= report.explained <= 1.02
    text = report_text(FIXTURES / name)
    assert "OUT OF MEMORY" in text and "The trace is" not in text and "is missing" not in text
