"""Memory that is shared while a process lies idle, or while a neighbour changes the node's figure."""

import os
import subprocess

import pytest

from support.paths import MEMTRACE
from support.runs import MIB, environment, report_json

CANNOT_RUN = 77


@pytest.fixture
def sharing(trace, build):
    def run_job(name):
        """Without a cgroup, whose figure would cap a sum that is too large."""
        job = trace(build("sharing.c"), name, flags=["--limit", "450M"])
        if job.status == CANNOT_RUN:
            pytest.skip("this kernel lacks inotify on /proc, or memfd")
        assert job.status == 0, job.stderr
        return job

    return run_job


def test_a_worker_with_a_semaphore_is_left_alone_while_its_parent_grows(sharing):
    """The worker was measured twice in each of six runs, and the parent 50 to 55 times."""
    worker, parent = map(int, sharing("pool").stdout.split())
    if not parent:
        pytest.skip("this kernel does not tell when a file of /proc is opened")
    assert worker < parent / 3


@pytest.mark.parametrize(
    ("name", "mib"), [("parent-reads-results", 100), ("parent-lets-go", 200), ("stranger-reads-pieces", 100)]
)
def test_shared_memory_counts_once_when_others_map_it_or_let_go(sharing, name, mib):
    job = sharing(name)
    assert job.report.held("kind=shared_memory") == pytest.approx(mib, abs=2), job.text


def test_an_object_that_is_mapped_twice_has_its_size_once(sharing):
    report = sharing("mapped-twice").report
    assert (report.held("kind=shared_memory"), report.asked("kind=shared_memory")) == pytest.approx((100, 100), abs=2)


def test_the_pages_that_a_parent_rewrites_become_its_idle_childs(sharing):
    job = sharing("parent-rewrites-late")
    assert job.report.peak == pytest.approx(262, abs=5) and 0.98 <= job.report.explained <= 1.02, job.text


def test_what_a_neighbour_releases_hides_no_peak(build, tmp_path):
    command = [MEMTRACE, "-q", "-o", tmp_path / "trace.zst", build("sharing.c"), "fills-in-step"]
    with open(os.memfd_create("neighbour"), "wb") as neighbour:
        os.posix_fallocate(neighbour.fileno(), 0, 40 * MIB)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(command, env=environment(), **pipes) as job:
            for left_mib in range(38, -1, -2):
                job.stdout.read(1)
                neighbour.truncate(left_mib * MIB)
                job.stdin.write(b"x")
    assert report_json(tmp_path / "trace.zst").held("kind=shared_memory") == pytest.approx(80, abs=3)
