"""How far a job has read its input. readers.c keeps 4 bytes for each one, so the limit says how far it came."""

import tempfile
from pathlib import Path

import pytest

from support.records import records_of
from support.runs import MIB, need_disk

FILE_MIB, LIMIT_MIB = 48, 128
POSITION, COUNTED, MAPPED = 0, 1, 2


@pytest.fixture(scope="module")
def data():
    need_disk()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        path = Path(folder).resolve() / "events.csv"
        path.write_bytes(b"x" * FILE_MIB * MIB)
        path.with_suffix(".jar").hardlink_to(path)
        yield path


def inputs(job):
    return [record for record in records_of(job.trace) if record.type == "input"]


@pytest.mark.parametrize(
    ("how", "basis", "flags"),
    [
        ("read", POSITION, []),
        ("read", POSITION, ["-static"]),
        ("crowded", POSITION, []),
        ("pread", COUNTED, []),
        ("mmap", MAPPED, []),
    ],
)
def test_the_part_that_was_read_at_a_kill(trace, build, data, how, basis, flags):
    job = trace(build("readers.c", *flags), how, data, limit=LIMIT_MIB)
    last = inputs(job)[-1]
    assert job.status == 137 and (last.path, last.size_bytes, last.basis) == (str(data), FILE_MIB * MIB, basis)
    assert last.read_bytes / MIB == pytest.approx(LIMIT_MIB / 4, rel=0.15)


@pytest.mark.parametrize(("how", "last_mib"), [("read", FILE_MIB), ("abandon", 0)])
def test_a_closed_file_is_finished_or_taken_back(trace, build, data, how, last_mib):
    records = inputs(trace(build("readers.c"), how, data))
    assert records[0].read_bytes and records[-1].read_bytes == last_mib * MIB


@pytest.mark.parametrize(
    ("how", "suffix"), [("backward", ".csv"), ("update", ".csv"), ("pipe", ".csv"), ("read", ".jar")]
)
def test_what_says_nothing_of_progress_is_left_out(trace, build, data, how, suffix):
    job = trace(build("readers.c"), how, data.with_suffix(suffix), limit=LIMIT_MIB)
    assert job.status == 137 and not inputs(job)
