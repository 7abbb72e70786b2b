"""Other allocators, with their own operator new, however they come into the process."""

import pytest

from support.paths import need_library
from support.runs import run

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.*"]


def assert_attributed(report):
    large = ["by_new", "by_nothrow_new", "by_aligned_new", "hold"]
    assert {name: report.held(name) for name in large} == pytest.approx(dict.fromkeys(large, 16), abs=1)
    assert report.held("by_small_news") == pytest.approx(64, rel=0.15)
    assert report.asked("by_small_news") == pytest.approx(64, rel=0.15) and report.asked("deleted") == 0
    assert 0.95 <= report.explained <= 1.05 and "untraced" not in report.findings


def test_the_c_library(unharmed, hazard):
    assert_attributed(unharmed(hazard("unwinding.cpp"), "operators", flags=["--sample", "32K"]))


@pytest.mark.parametrize("way", ["behind", "ahead", "instead", "linked"])
@pytest.mark.parametrize("name", ALLOCATORS)
def test_blocks_are_attributed(unharmed, hazard, name, way):
    library = need_library(name)
    program = hazard("unwinding.cpp", library) if way == "linked" else hazard("unwinding.cpp")
    setting = {"ahead": f"LD_PRELOAD={library}:$LD_PRELOAD", "instead": f"LD_PRELOAD={library}"}.get(way, "")
    env = {"LD_PRELOAD": library} if way == "behind" else {}
    assert_attributed(unharmed("sh", "-c", f"{setting} {program} operators", env=env, flags=["--sample", "32K"]))


@pytest.mark.parametrize("name", ALLOCATORS)
def test_fork_among_threads(unharmed, hazard, name):
    report = unharmed(hazard("children.c"), "fork_among_threads", env={"LD_PRELOAD": need_library(name)})
    assert report.held("hold") == pytest.approx(32, abs=2)


def test_an_exception_from_another_operator_new(unharmed, hazard):
    report = unharmed(hazard("unwinding.cpp"), "exceptions", env={"LD_PRELOAD": need_library(ALLOCATORS[0])})
    assert report.held("hold") == pytest.approx(32, abs=1)


@pytest.mark.parametrize("name", [None, *ALLOCATORS])
def test_a_refused_new_is_explained(trace, hazard, name):
    preload = f"LD_PRELOAD={need_library(name)}" if name else ""
    job = trace("sh", "-c", f"ulimit -c 0; ulimit -v 2000000; {preload} exec {hazard('unwinding.cpp')} too_much")
    assert (job.status, job.report["outcome"]) == (134, "allocation_failed")
    assert job.report.crossed("too_much")


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_built_with_a_sanitizer(unharmed, hazard, sanitizer):
    program = hazard("children.c", f"-fsanitize={sanitizer}")
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    if run(program, "has_no_children", env=env).returncode:
        pytest.skip("the sanitizer does not work on this kernel")
    assert unharmed(program, "has_no_children", env=env).held("hold") == pytest.approx(32, abs=1)
