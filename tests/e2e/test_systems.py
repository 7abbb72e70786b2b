"""What differs between kernels and C libraries. Huge pages need a pool, so tests/cluster has the jobs that get some."""

import re
import shutil

import pytest

from support.paths import PREFIX
from support.runs import MIB, limited, report_json, report_text, run


@pytest.fixture(scope="module")
def systems(build):
    return build("systems.c")


@pytest.mark.parametrize("sort", ["ordinary", "unguarded", "forked", "malloc", "mmap"])
def test_stacks_are_found_with_or_without_a_guard(trace, systems, sort):
    job = trace(systems, "stacks", sort)
    stacks = job.report.holders("kind=thread_stacks")
    assert job.report.held("kind=thread_stacks") == pytest.approx(48, abs=2.5), job.text
    assert 0.95 <= job.report.explained <= 1.05 and job.report.held("kind=mmap") <= 17, job.text
    assert job.report.held("make_stack") == pytest.approx(48 if sort in ("malloc", "mmap") else 0, abs=2.5)
    assert bool(re.search(r"make_stack .* 8 threads, used as stack", job.text)) == (sort in ("malloc", "mmap"))
    assert sort == "forked" or sum(holder["blocks"] for holder in stacks) == 9


@pytest.mark.parametrize(("sort", "role"), [("file", None), ("reserved", None), ("shared", "7"), ("private", "4")])
def test_mremap_keeps_the_sort_of_a_mapping(trace, systems, sort, role):
    job = trace(systems, "resized_mapping", sort, flags=["--sample", "0"])
    dump = report_text("--dump", job.trace)
    sites = re.findall(rf" block .* site=(\d+) size={2048 * MIB}\b", dump)
    assert job.status == 0 and [re.search(rf"site +id={site} role=(\d+)", dump)[1] for site in sites] == [role] * bool(
        role
    )


@pytest.mark.parametrize("way", ["gives_up", "falls_back"])
def test_a_lack_of_huge_pages_is_not_a_lack_of_memory(trace, systems, way):
    report = trace(systems, "no_huge_pages", way, limit=64).report
    assert (report["outcome"], report["crossing"]) == ("failed", None)
    assert bool(re.search(r"could not get .* of huge pages", report.findings["not-memory"])) == (way == "gives_up")


@pytest.fixture(scope="module")
def before_linux_4_2(build, tmp_path_factory):
    """The words that run a memtrace whose recorder sees a stand-in for such a kernel."""
    if run(build("hazards/old_kernel.c"), "true").returncode:
        pytest.skip("seccomp filters cannot be installed here")
    prefix = shutil.copytree(PREFIX, tmp_path_factory.mktemp("old") / "prefix")
    recorder, library = prefix / "lib/memtrace/memtrace-recorder", build("hazards/old_pagemap.c", "-shared", "-fPIC")
    real = recorder.rename(recorder.with_name("recorder"))
    recorder.write_text(f'#!/bin/bash\nLD_PRELOAD={library} exec {real} "$@"\n')
    recorder.chmod(0o755)
    return build("hazards/old_kernel.c"), prefix / "bin/memtrace"


@pytest.mark.parametrize(
    ("name", "holder", "least"),
    [("copy-on-write", "kind=copy_on_write", 80), ("workers", "decode_batch", 225)],
)
def test_a_kernel_that_does_not_say_which_pages_are_shared(before_linux_4_2, jobs, tmp_path, name, holder, least):
    run(*limited(256), *before_linux_4_2, "-o", tmp_path / "trace.zst", jobs, name)
    report = report_json(tmp_path / "trace.zst")
    assert report["outcome"] == "oom_killed" and 0.95 <= report.explained <= 1.05
    assert least < report.held(holder) < 256 and ("copy-on-write" in report.findings) == (name == "copy-on-write")


@pytest.mark.parametrize("setting", [(), ("SLOW_SMAPS=1",)])
def test_on_such_a_kernel_pages_that_were_only_read_are_nobodys(before_linux_4_2, jobs, tmp_path, setting):
    run("env", *setting, *limited(256), *before_linux_4_2, "-o", tmp_path / "trace.zst", jobs, "zero-pages")
    report = report_json(tmp_path / "trace.zst")
    assert report.held("make_grid") < 2 and report.held("load_table") == pytest.approx(50, abs=2)
