"""Traces of format 1, which every later release must read."""

import re

import pytest

from support.forge import FIELDS, ROLE_BLOCK, encode
from support.paths import ROOT
from support.records import MAGIC, NAMES, records_of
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


def test_the_specification_lists_every_record_as_the_reader_knows_it(tmp_path):
    """The page, the tests' encoder and memtrace-report agree on each type's number and fields."""
    page = (ROOT / "docs/trace-format.md").read_text()
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \|(.*)\|(.*)\|$", page, re.MULTILINE)
    specified = {int(number): (name, *(re.findall(r"\w+", part) for part in parts)) for number, name, *parts in rows}
    assert specified == {n: (name, *(part.split() for part in FIELDS[name].split("|"))) for n, name in NAMES.items()}

    path = tmp_path / "every-type"
    for number, (name, numbers, strings) in specified.items():
        path.write_bytes(MAGIC + encode(number, range(1, len(numbers) + 1), strings))
        expected = [f"{field}={value}" for value, field in enumerate(numbers, start=1) if field != "time_us"]
        expected += [f'{field}="{field}"' for field in strings]
        assert name == "calls" or report_text("--dump", path).split()[1:] == [name, *expected]
    path.write_bytes(MAGIC + encode(max(specified) + 1, []))
    assert "unknown" in report_text("--dump", path)


def test_the_specification_is_enough_to_add_up_a_fork_family(trace, jobs):
    """Four children share the parent's 150 MiB, which must count once."""
    roles, rows, totals = {}, {}, []
    for record in records_of(trace(jobs, "shared-pages").trace):
        if record.type == "site":
            roles[record.id] = record.role
        elif record.type == "holding" and roles[record.site] == ROLE_BLOCK:
            rows[record.process, record.site, record.origin] = record
        elif record.type == "end":
            rows = {key: row for key, row in rows.items() if row.process != record.process}
        elif record.type == "snapshot" and rows:
            assert len({key[1:] for key in rows}) == 1
            private = sum(row.private_bytes for row in rows.values())
            common = max(row.shared_bytes - row.orphaned_bytes for row in rows.values())
            totals.append((len(rows), private + common + max(row.orphaned_bytes for row in rows.values())))
    views, total = max(totals)
    assert views > 1 and total / MIB == pytest.approx(150, abs=3)
