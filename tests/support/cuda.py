"""What the tests of pinned memory share."""

from pathlib import Path

import pytest

from support.paths import need
from support.runs import MIB


def link_to(library):
    return (library, f"-Wl,-rpath,{library.parent}")


def toolkit():
    """The folder of the CUDA toolkit, or a skipped test."""
    return Path(need("nvcc")).resolve().parents[1]


def about(mebibytes):
    return pytest.approx(mebibytes, abs=2.5)


def pinned(report, name="kind=pinned", field="resident_bytes"):
    """The MiB that holders of this name have pinned at the peak."""
    return sum(holder[field] or 0 for holder in report.holders(name) if holder["kind"] == "pinned") / MIB


def assert_counted_once(job):
    """The holders add up to the kernel's figure, and none of the pinned bytes hides under another kind."""
    assert abs(job.report["peak"]["unexplained_bytes"]) < 6 * MIB, job.text
    assert job.report.held("kind=shared_memory") < 2.5, job.text
