"""Every allocating call does what it does untraced, and is accounted for."""

import errno
import re

import pytest

from support.paths import LIBRARY, need
from support.runs import report_text, run

FAMILY = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
    "valloc",
    "pvalloc",
]


@pytest.fixture(scope="module")
def calls(hazard):
    return hazard("calls.c", "-lm")


def assert_holders(report, expected):
    assert {name: report.asked(name) for name in expected} == pytest.approx(expected, abs=0.01)
    assert {name: report.held(name) for name in expected} == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize("flags", [[], ["--sample", "0"]])
def test_the_malloc_family(unharmed, calls, flags):
    assert_holders(unharmed(calls, "family", flags=flags), {f"by_{name}": 8 for name in FAMILY} | {"outgrown": 0})


def test_partial_and_overlapping_mappings(unharmed, calls):
    expected = {"trimmed": 10, "overlaid": 12, "overlay": 4, "left_half": 6, "right_half": 4}
    expected |= {"displaced": 8, "moved_onto": 4, "grown": 20, "before_move": 0, "file_grown": 0}
    assert_holders(unharmed(calls, "mappings"), expected)


def test_the_break_moves_both_ways(unharmed, calls):
    report = unharmed(calls, "program_break")
    assert_holders(report, {"by_sbrk": 10, "by_brk": 20, "kind=brk": 30})


def test_failed_calls_are_recorded_with_their_errno(trace, calls):
    job = trace(calls, "failures")
    assert (job.status, job.report["outcome"]) == (0, "completed"), job.stderr
    errors = [int(error) for error in re.findall(r" refusal .* error=(\d+)", report_text("--dump", job.trace))]
    assert errors == [errno.ENOMEM] * 5 + [errno.EINVAL, errno.EBADF, errno.ENOMEM]
    assert_holders(job.report, {"hold": 24})


@pytest.mark.parametrize("flags", [[], ["--sample", "0"]])
def test_errno_dlerror_and_floating_point_flags_are_left_alone(unharmed, calls, flags):
    assert unharmed(calls, "untouched_state", flags=flags).held("hold") == pytest.approx(32, abs=1)


def test_sample_0_records_every_call(trace, calls):
    job = trace(calls, "many_small", flags=["--sample", "0"])
    dump = report_text("--dump", job.trace)
    allocated = set(re.findall(r" allocate call=(\d+) .* size=1237\n", dump))
    assert (len(allocated), len(allocated - set(re.findall(r" free call=(\d+)", dump)))) == (50000, 10000)
    assert sum(holder["requested_bytes"] for holder in job.report.holders("odd_size")) == 10000 * 1237


def test_the_library_exports_only_hooks():
    def exports(library):
        listing = run(need("nm"), "-Dg", "--defined-only", library).stdout
        return {line.split()[-1].partition("@")[0] for line in listing.splitlines()}

    ours = exports(LIBRARY)
    system = [
        run(need("c++"), f"-print-file-name={name}").stdout.strip()
        for name in ("libc.so.6", "libdl.so.2", "libstdc++.so.6")
    ]
    hookable = set().union(*map(exports, system)) | {"free_sized", "free_aligned_sized", "__asan_default_options"}
    assert set(FAMILY) | {"free", "mmap", "mmap64", "munmap", "mremap", "brk", "sbrk"} <= ours
    assert [name for name in ours - hookable if not re.match("(cu|cuda|hip)[A-Z]", name)] == []
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run(need("readelf"), "-d", LIBRARY).stdout)
    assert all(re.fullmatch("libc|libpthread|librt|ld-.*", name) for name in needed), needed
