"""What the tests of pinned memory share."""

import re
from pathlib import Path

import pytest

from support.paths import need
from support.runs import MIB, run


def link_to(library):
    return (library, f"-Wl,-rpath,{library.parent}")


def runtime_folder():
    """The folder of the toolkit's cudart, or a skipped test.

    nvcc is asked, since the one on PATH may be a wrapper, and each way of installing it has another layout.
    """
    plan = run(need("nvcc"), "--dryrun", "-x", "cu", "/dev/null").stderr
    folders = (Path(folder).resolve() for folder in re.findall(r'[ "]-L([^ "\n]+)', plan))
    found = (folder for folder in folders if (folder / "libcudart_static.a").exists())
    return next(found, None) or pytest.skip("nvcc is installed without the CUDA runtime")


def about(mebibytes):
    return pytest.approx(mebibytes, abs=2.5)


def pinned(report, name="kind=pinned", field="resident_bytes"):
    """The MiB that holders of this name have pinned at the peak."""
    return sum(holder[field] or 0 for holder in report.holders(name) if holder["kind"] == "pinned") / MIB


def assert_counted_once(job):
    """The holders add up to the kernel's figure, and none of the pinned bytes hides under another kind."""
    assert abs(job.report["peak"]["unexplained_bytes"]) < 6 * MIB, job.text
    assert job.report.held("kind=shared_memory") < 2.5, job.text
