"""Known ways in which a preloaded library breaks the program that it is in."""

import re

import pytest

from support.paths import MEMTRACE, need
from support.runs import limited, report_json, run


def functions(holder):
    return [frame["function"] for frame in holder["stack"]]


def test_no_descriptor_of_the_job_is_read_or_written(unharmed, hazard, tmp_path):
    report = unharmed(hazard("descriptors.c"), "reuse_every_number")
    assert (tmp_path / "precious").read_text() == "precious"
    assert report.held("hold") == pytest.approx(33, abs=1)


def test_a_fork_with_no_descriptor_left(unharmed, hazard):
    assert unharmed(hazard("descriptors.c"), "no_number_left").held("hold") == pytest.approx(32, abs=1)


@pytest.mark.parametrize(
    ("case", "caller"),
    [
        ("early", "hold"),
        ("key_destructor", "in_key_destructor"),
        ("small_stack", "on_small_stack"),
        ("signal_handlers", "interrupted"),
        ("coroutines", "in_coroutine"),
        ("generated_code", "from_generated_code"),
        ("deep_recursion", "descend"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["--sample", "0"]], ids=["sampled", "every-call"])
def test_awkward_times_and_stacks(unharmed, hazard, case, caller, flags):
    report = unharmed(hazard("contexts.c", "-Wl,-z,now"), case, flags=flags)
    assert report.held(caller) == pytest.approx(32, abs=1)
    assert "untraced" not in report.findings and not report.holders("on_tick")


@pytest.mark.parametrize("case", ["exceptions", "cancellation", "thread_local_destructor"])
def test_exceptions_and_cancellation(unharmed, hazard, case):
    assert unharmed(hazard("unwinding.cpp"), case).held("hold") == pytest.approx(32, abs=1)


@pytest.fixture(scope="module")
def plugin(hazard):
    def named(name, frame_bytes=256):
        flags = ["-shared", "-fPIC", f"-DNAME={name}", f"-DFRAME_BYTES={frame_bytes}"]
        return hazard("plugin.c", *flags, output=f"lib{name}.so")

    return named


@pytest.mark.parametrize("option", ["-O0", "-O2", "-fno-omit-frame-pointer"])
def test_stacks_of_the_same_depth_are_told_apart(unharmed, hazard, option):
    holders = unharmed(hazard("lookalikes.c", option), "by_turns", flags=["--sample", "0"]).holders("leaf")
    assert {tuple(functions(holder)[1:3]): holder["requested_bytes"] / 100 for holder in holders} == {
        ("inner_left", "outer_left"): 1000,
        ("inner_right", "outer_left"): 1001,
        ("inner_left", "outer_right"): 1002,
        ("inner_right", "outer_right"): 1003,
        ("to_the_floor", "shallow"): 2000,
        ("to_the_floor", "deep"): 2001,
    }


@pytest.mark.parametrize("flags", [[], ["--sample", "0"]], ids=["sampled", "every-call"])
def test_a_library_that_takes_the_address_of_an_unloaded_one(trace, hazard, plugin, flags):
    job = trace(hazard("loading.c"), "address_reuse", plugin("first"), plugin("other", 2048), flags=["-q", *flags])
    assert (job.status, job.stderr) == (0, "")
    assert (job.report.asked("first"), job.report.asked("other")) == (16, 24)
    assert functions(job.report.holders("other")[0])[:4] == ["hold", "other", "plugin_run", "address_reuse"]


def test_dlopen_searches_the_runpath_of_its_caller(unharmed, hazard, plugin):
    program = hazard("loading.c", f"-Wl,--enable-new-dtags,-rpath,$ORIGIN/../{plugin('first').parent.name}")
    assert unharmed(program, "by_name", "libfirst.so").held("first") == pytest.approx(32, abs=1)


def test_a_deeply_bound_library_is_counted_without_stacks(unharmed, hazard, plugin):
    report = unharmed(hazard("loading.c"), "deep_binding", plugin("first"))
    assert report.held("hold") == pytest.approx(32, abs=1)
    assert report.peak > 48 and report.explained > 0.95


def test_a_fork_in_an_earlier_constructor(unharmed, hazard, plugin):
    program = hazard("loading.c", "-Wl,--no-as-needed", plugin("first"))
    assert unharmed("env", "FORK_AT_LOAD=1", program, "nothing").held("first") == pytest.approx(32, abs=1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_job_that_scribbles_on_its_ring(trace, hazard, seed):
    job = trace(hazard("descriptors.c"), "scribble", seed)
    assert (job.status, job.stdout) == (0, "done\n")
    assert "the recorder has gone" not in job.stderr and job.report["outcome"] == "completed"
    assert job.report.held("hold") == pytest.approx(32, abs=1)


@pytest.fixture
def on_old_kernel(hazard, tmp_path):
    def run_there(*command, before=()):
        if run(hazard("old_kernel.c"), "true").returncode:
            pytest.skip("seccomp filters cannot be installed here")
        result = run(*before, hazard("old_kernel.c"), MEMTRACE, "-o", tmp_path / "trace.zst", *command)
        return result.returncode, report_json(tmp_path / "trace.zst")

    return run_there


def test_a_kill_on_a_kernel_without_pidfd_or_pagemap_scan(on_old_kernel, jobs):
    status, report = on_old_kernel("sh", "-c", f"{jobs} decoy | cat", before=limited(256))
    assert (status, report["outcome"]) == (0, "oom_killed") and report.crossed("build_index")
    assert report.held("reserve_arena") == 0
    assert ["decoy" in process["command"] for process in report["processes"] if process["oom_killed"]] == [True]


@pytest.mark.parametrize("case", ["fork_among_threads", "raw_clone"])
def test_forks_on_such_a_kernel(on_old_kernel, hazard, case):
    status, report = on_old_kernel(hazard("children.c"), case)
    assert (status, report["outcome"]) == (0, "completed")
    assert report.held("hold") == pytest.approx(32, abs=1.5)


def test_a_program_that_is_started_through_the_dynamic_linker(unharmed, hazard):
    program = hazard("children.c")
    linker = re.search(r"interpreter: (.*)]", run(need("readelf"), "-l", program).stdout)[1]
    assert unharmed(linker, program, "has_no_children").held("hold") == pytest.approx(32, abs=1)


@pytest.mark.parametrize("namespaces", ["-r", "-rpf"])
def test_a_job_in_namespaces_of_its_own(unharmed, hazard, namespaces):
    if run(need("unshare"), namespaces, "true").returncode:
        pytest.skip("no user namespace can be made here")
    report = unharmed("unshare", namespaces, hazard("children.c"), "has_no_children")
    assert report.held("hold") == pytest.approx(32, abs=1)
