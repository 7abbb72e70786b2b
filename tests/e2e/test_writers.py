"""Who fills a block, from samples of page faults."""

import contextlib
import os
import subprocess

import pytest

from support.paths import MEMTRACE, need
from support.recorder import find_recorder, wait_until
from support.records import records_of
from support.runs import environment, limited, report_json, run
from support.writers import IN_REACH, need_sampling, reasons, written


@pytest.fixture
def program(build):
    need_sampling(build)
    return build("writers.c")


def test_threads_that_exist_and_threads_that_start_later_are_unwound(trace, program):
    job = trace(program, "threads", 2, flags=IN_REACH)
    writers = [writer for writer in written(job.trace, program) if writer.site == "make_grid"]
    assert {tuple(writer.stack) for writer in writers} == {
        ("fill", "fill_up_to", "early_thread"),
        ("fill", "fill_up_to", "late_thread"),
    }
    assert not any(writer.is_cut for writer in writers) and len({writer.thread for writer in writers}) > 2
    assert sum(writer.faults for writer in writers) <= (256 << 20) / os.sysconf("SC_PAGESIZE") + 1
    assert reasons(job.trace) == []


def test_an_ordinary_user_sees_the_last_writer_before_a_kill(tmp_path, program):
    """The scratch sets a peak near the limit, so the old block is filled for only a moment above that."""
    drop = [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    path = tmp_path / "trace.zst"
    run(*limited(128), *drop, MEMTRACE, "-q", "-o", path, program, "late", 110)
    assert report_json(path)["outcome"] == "oom_killed"
    last = max(written(path, program), key=lambda writer: writer.time_us)
    assert (last.site, last.stack[:3]) == ("make_grid", ["fill", "fill_up_to", "main"])


def test_far_from_any_limit_only_a_large_job_is_sampled(trace, program):
    far = ["--limit", "64G"]
    assert list(written(trace(program, "static", flags=far).trace, program))
    assert not list(written(trace(program, "steady", flags=far).trace, program))


@pytest.mark.parametrize(
    ("name", "writer", "words"), [("recursion", "walk_down", "was calling itself"), ("local", "fill", "local array")]
)
def test_a_stack_without_a_limit_has_its_writer_and_a_cure(trace, program, name, writer, words):
    if run("sh", "-c", "ulimit -s unlimited").returncode:
        pytest.skip("the stack has a hard limit")
    job = trace("sh", "-c", f'ulimit -s unlimited; exec "$0" {name} 400', program, limit=256)
    assert job.report["crossing"]["written_by"][0]["function"] == writer, job.text
    assert words in job.report.findings["too-big"], job.text


def test_a_static_variable_has_its_writer(trace, program):
    assert {(one.site, one.stack[0]) for one in written(trace(program, "static", flags=IN_REACH).trace, program)} == {
        ("table", "fill")
    }


def test_a_system_call_that_fills_a_block_is_its_writer(trace, build, program):
    need_sampling(build, "kernel")
    writers = written(trace(program, "read", flags=IN_REACH).trace, program)
    assert {writer.stack[0] for writer in writers if writer.site == "make_grid"} == {"load"}


def test_a_steady_job_near_its_limit_adds_no_writers(trace, program):
    job = trace(program, "steady", limit=56)
    end_us = max(record.time_us for record in records_of(job.trace) if record.type == "end")
    assert job.status == 0 and all(writer.time_us < end_us / 2 for writer in written(job.trace, program))


def test_many_threads_take_few_rings(tmp_path, program):
    path, most = tmp_path / "trace.zst", 0
    with subprocess.Popen([MEMTRACE, "-q", "-o", path, program, "threads", "256"], env=environment()) as job:
        recorder = wait_until(lambda: path.exists() and find_recorder(path))

        def has_ended():
            nonlocal most
            with contextlib.suppress(OSError):
                most = max(most, (recorder / "maps").read_text().count("[perf_event]"))
            return job.poll() is not None

        wait_until(has_ended)
    assert job.returncode == 0 and 1 <= most <= 8


@pytest.mark.parametrize("answer", ["errno", "kill"])
def test_where_sampling_is_forbidden_only_a_note_says_so(tmp_path, program, answer):
    path = tmp_path / "trace.zst"
    job = run(program, "forbid", answer, MEMTRACE, "-q", "-o", path, program, "threads", 2)
    assert (job.returncode, job.stderr) == (0, "")
    (reason,) = reasons(path)
    assert "perf_event_open is forbidden" in reason and not list(written(path, program))
    assert report_json(path).held("make_grid") > 250
