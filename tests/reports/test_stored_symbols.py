"""A trace keeps its names without the job's binaries, and storing them never damages it."""

import fcntl
import os
import resource
import shutil
import subprocess

import pytest

from support.forge import Forge
from support.paths import LIBRARY, MEMTRACE, REPORT, need
from support.runs import environment, report_json, report_text, run
from support.terminals import wait_for


def stack_of(path):
    return report_json(path)["peak"]["holders"][1]["stack"]


def store(*arguments, **options):
    return run(REPORT, "--store-symbols", *arguments, **options)


def symbol_count(path):
    return report_text("--dump", path).count(" symbol ")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, build):
    """A program and its trace, made with no memtrace-report at hand to store the symbols."""
    folder = tmp_path_factory.mktemp("recorded")
    program, path = shutil.copy(build("rebuilt.c"), folder / "program"), folder / "bare.zst"
    library = shutil.copytree(LIBRARY.parent, folder / "lib") / LIBRARY.name
    assert run(program, env={"LD_PRELOAD": library, "MEMTRACE_OUTPUT": path}).returncode == 0
    wait_for(path.exists)
    with path.open() as file:
        wait_for(lambda: path.stat().st_size)
        fcntl.flock(file, fcntl.LOCK_SH)
    assert symbol_count(path) == 0
    return program, path


@pytest.fixture
def bare(recorded, tmp_path):
    return shutil.copy2(recorded[1], tmp_path / "bare.zst")


@pytest.fixture
def remove_program(recorded):
    program = recorded[0]
    away = program.with_name("away")
    yield lambda: program.rename(away)
    if away.exists():
        away.rename(program)


@pytest.mark.parametrize("mode", ["succeed", "fail"])
def test_the_jobs_end_stores_its_own_names(trace, build, tmp_path, mode):
    program = shutil.copy(build("rebuilt.c"), tmp_path / "program")
    job = trace(program, mode)
    own = [frame for frame in stack_of(job.trace) if frame["own"]]
    assert [frame["function"] for frame in own] == ["reserve_nodes", "build_index", "main"]
    shutil.copy(build("rebuilt.c", "-DLATER", output="later"), program)
    assert [frame for frame in stack_of(job.trace) if frame["own"]] == own
    assert not report_json(job.trace)["notes"]
    if mode == "fail":
        assert 'function="__libc_start_main' in report_text("--dump", job.trace)


def test_the_last_rank_of_a_step_stores_the_names(build, tmp_path):
    step = {"SLURM_JOB_ID": os.getpid(), "SLURM_STEP_ID": 0, "SLURM_NODEID": 0}
    step |= {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_TASKS_PER_NODE": 2}
    command = [MEMTRACE, "-q", build("rebuilt.c")]
    ranks = [subprocess.Popen(command, cwd=tmp_path, env=environment(**step, SLURM_PROCID=rank)) for rank in (0, 1)]
    assert [rank.wait(60) for rank in ranks] == [0, 0]
    assert 'function="build_index"' in report_text("--dump", tmp_path)


@pytest.mark.parametrize("form", ["as written", "decompressed", "compressed again"])
def test_the_report_is_the_same_without_the_binary(bare, remove_program, form):
    if form != "as written":
        bare.write_bytes(subprocess.check_output([need("zstd"), "-dc", bare]))
    if form == "compressed again":
        bare.write_bytes(subprocess.check_output(["zstd", "-19", "-c", bare]))
    before, old, modified = report_json(bare), bare.read_bytes(), bare.stat().st_mtime_ns
    assert store(bare).returncode == 0
    new = bare.read_bytes()
    assert new.startswith(old) and len(new) > len(old) and bare.stat().st_mtime_ns == modified
    assert "of 0 addresses" in store(bare).stdout and bare.read_bytes() == new
    remove_program()
    assert report_json(bare) == before
    assert form == "decompressed" or run(need("zstd"), "-t", bare).returncode == 0


def test_a_binary_that_is_gone_is_named(bare, remove_program):
    remove_program()
    result = store(bare)
    assert result.returncode == 0 and "program is missing or has changed" in result.stderr
    assert stack_of(bare)[0]["function"] is None


@pytest.mark.parametrize("cut", ["within a frame", "within a record"])
def test_a_cut_trace_is_left_as_it_is(bare, cut):
    old = bare.read_bytes()[:-3]
    if cut == "within a record":
        plain = subprocess.check_output([need("zstd"), "-dc", bare])
        old = subprocess.check_output(["zstd"], input=plain[:-1])
    bare.write_bytes(old)
    result = store(bare)
    assert result.returncode == 1 and "is cut off" in result.stderr and bare.read_bytes() == old


def test_a_trace_that_is_being_written_is_left_alone(running):
    result = run(REPORT, "--store-symbols=quick", running.trace)
    assert result.returncode == 1 and "still being written" in result.stderr and symbol_count(running.trace) == 0


def test_it_waits_for_a_recorder_that_is_leaving(bare):
    with bare.open() as recorder:
        fcntl.flock(recorder, fcntl.LOCK_EX)
        storing = subprocess.Popen([REPORT, "--store-symbols", bare], stdout=subprocess.DEVNULL)
        with pytest.raises(subprocess.TimeoutExpired):
            storing.wait(0.2)
    assert storing.wait(60) == 0 and symbol_count(bare)


def test_another_nodes_fresh_trace_may_be_growing_though_no_lock_shows_it(tmp_path):
    path = Forge(host="another-node").snapshot(1, {"load": 10}).save(tmp_path / "far.trace")
    assert "may still be being written" in store(path).stderr
    os.utime(path, (0, 0))
    assert store(path).returncode == 0


def test_runs_at_the_same_time_store_each_name_once(bare, tmp_path):
    alone = shutil.copy(bare, tmp_path / "alone.zst")
    store(alone)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for process in [subprocess.Popen([REPORT, "--store-symbols", bare], **quiet) for _ in range(4)]:
        process.wait(60)
    assert report_text("--dump", bare) == report_text("--dump", alone)


def test_half_a_write_is_taken_back(bare):
    old = bare.read_bytes()
    result = store(bare, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) + 20,) * 2))
    assert result.returncode == 1 and "File too large" in result.stderr and bare.read_bytes() == old


def test_a_read_only_trace_is_left_as_it_is(bare):
    old = bare.read_bytes()
    bare.chmod(0o400)
    as_a_user = [need("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    result = run(*as_a_user, REPORT, "--store-symbols", bare)
    assert result.returncode == 1 and "Permission denied" in result.stderr and bare.read_bytes() == old


def test_only_traces_are_written_to(bare, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("some notes")
    result = store(notes, "-", bare)
    assert result.returncode == 1 and "not a memtrace trace" in result.stderr and "- is not a file" in result.stderr
    assert notes.read_text() == "some notes" and symbol_count(bare)
