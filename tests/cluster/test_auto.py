"""Commands that have no launcher, in a step that ends as Slurm's do: the recorder is killed with the last task."""

import grp
import os
import re
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import pytest

from support.paths import LIBRARY, MEMTRACE, PREFIX, REPORT
from support.runs import limited, report_json, report_text, run
from support.scheduler import slurm_job

LOAD = f"export LD_PRELOAD='{LIBRARY}' MEMTRACE_AUTO=1"
SHAPES = {
    "the task itself": lambda text: ["sh", "-c", f"{LOAD}; exec {text}"],
    "a script that loads the module": lambda text: ["bash", "-c", f"{LOAD}\n{text}\nexit"],
    "a script that is traced": lambda text: ["sh", "-c", f'{LOAD}; exec env bash -c "$0"', f"{text}\nexit"],
}
TASK, LOADING, TRACED = SHAPES
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
TOLD = re.compile("OUT OF MEMORY|memtrace: out of memory")  # the verdict, or the line where the victim ended too soon
KILLS = int(os.environ.get("MEMTRACE_KILLS", 1))


@pytest.fixture
def step(build, tmp_path):
    """step(SHAPE, TEXT, limit, may_trace, VARIABLE=...) runs a step in tmp_path."""
    if not Path(f"/proc/self/task/{os.getpid()}/children").exists():
        pytest.skip("this kernel does not list a process's children")

    def run_step(shape, text, limit=None, may_trace=True, **variables):
        command = [build("step.c"), *([] if may_trace else ["-n"]), *SHAPES[shape](text)]
        return run(*(limited(limit) if limit else []), *command, env=slurm_job(**variables), cwd=tmp_path)

    return run_step


def traces(folder):
    return sorted(folder.rglob("*.zst"))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["straw", "spike", "threads"])
@pytest.mark.parametrize("may_trace", [True, False])
def test_a_kill_of_the_last_command_leaves_a_verdict(step, jobs, shape, kind, may_trace):
    """`make test-verdicts` repeats this, and prints the counts."""
    if KILLS == 1 and kind != ("threads" if shape == TASK and may_trace else "spike"):
        pytest.skip("slow: make test-verdicts runs it")
    threads = "import threading; threading.Thread(target=lambda: [b'x' * 99999 for _ in range(9999)]).start()"
    command = f'{sys.executable} -c "{threads}"' if kind == "threads" else f"{jobs} {kind}"
    results = [step(shape, command, 256, may_trace) for _ in range(KILLS)]
    whole = sum(result.stderr.count("OUT OF MEMORY") == 1 and "Details" in result.stderr for result in results)
    line = r"memtrace: out of memory: the kernel killed \S+ \(pid \d+\) after .* The job's limit is 256 MiB. Details"
    told = sum(bool("OUT OF MEMORY" in result.stderr or re.search(line, result.stderr)) for result in results)
    print(f"\n| {shape} | {kind} | {may_trace} | {told} of {KILLS} | {whole} |")
    can_hold = may_trace and (not YAMA.exists() or YAMA.read_text() == "0\n" or os.geteuid() == 0)
    assert told == KILLS and {result.returncode for result in results} == {137}
    assert whole == KILLS or not (can_hold or shape == TRACED)


def test_a_verdict_that_cannot_be_made_leaves_the_line(step, jobs):
    result = step(TASK, f"{jobs} spike", 256, MEMTRACE_OUTPUT="/dev/full")
    assert result.returncode == 137 and "No space" in result.stderr and "the kernel killed jobs" in result.stderr


def library_whose_recorder_first(text, folder):
    prefix = shutil.copytree(PREFIX, folder / "prefix")
    real = (recorder := prefix / "lib/memtrace/memtrace-recorder").rename(recorder.with_name("recorder"))
    recorder.write_text(f"#!/bin/bash\n{text}\nexec {real}\n")
    recorder.chmod(0o755)
    return prefix / "lib/libmemtrace.so"


@pytest.mark.parametrize(("kind", "keep"), [("spike", "all"), ("fits", "all"), ("fits", "failed")])
def test_a_recorder_that_is_slow_to_start_misses_nothing(step, jobs, tmp_path, kind, keep):
    """A pause stands in for a slow node."""
    library = library_whose_recorder_first("sleep 2", tmp_path)
    result = step(LOADING, f"LD_PRELOAD={library} {jobs} {kind}", 256, MEMTRACE_KEEP=keep)
    held = [report_json(path).held("load_table") for path in traces(tmp_path)]
    assert held == [pytest.approx(100, abs=2)] * (keep == "all")
    assert bool(TOLD.search(result.stderr)) == (kind == "spike") and result.stderr.count("OUT OF MEMORY") <= 1


@pytest.mark.parametrize(("first", "then"), [("exit", ":"), ("echo $$ >pid", "kill -STOP $(<pid)")])
def test_a_recorder_that_is_dead_or_stopped_is_not_waited_for(step, tmp_path, first, then):
    library = library_whose_recorder_first(first, tmp_path)
    task = f"export SLURM_TASK_PID=$$ LD_PRELOAD={library}; /bin/true; {then}; exec echo ran"
    assert step(LOADING, f"LD_PRELOAD= timeout 8 bash -c '{task}'").stdout == "ran\n"


def test_the_verdict_goes_where_stderr_led_when_the_last_command_began(step, jobs):
    """While a TaskProlog runs, the task's stderr is out of sight too."""
    assert TOLD.search(step(LOADING, f"{{ /bin/true; }} 2>/dev/null; exec {jobs} spike", 256).stderr)


def test_a_later_kill_gets_a_line(step, jobs):
    result = step(TRACED, f"{jobs} spike; {jobs} spike", 256)
    assert re.search(r"OUT OF MEMORY.*Killed.*out of memory: the kernel killed jobs", result.stderr, re.DOTALL)


def test_quiet_leaves_no_word(step, jobs, tmp_path):
    assert "memtrace" not in step(TASK, f"{jobs} spike", 256, False, MEMTRACE_QUIET=1).stderr and traces(tmp_path)


@pytest.mark.parametrize(("shape", "kind"), [*((shape, "fits") for shape in SHAPES), (TRACED, "spike")])
def test_names_outlive_the_program(step, jobs, tmp_path, shape, kind):
    program = shutil.copy(jobs, tmp_path / "program")
    step(shape, f"env {program} {kind}", 256)
    program.unlink()
    report = report_json(*traces(tmp_path))
    assert report.held("load_table") == pytest.approx(100, abs=2) and "jobs.c:" in report_text(*traces(tmp_path))
    assert kind == "spike" or (report["outcome"] == "completed" and report.peak < 165)


def test_names_are_stored_midway_in_case_the_job_is_cancelled(step, build, tmp_path):
    program = shutil.copy(build("hold.c"), tmp_path / "program")
    stored = f"until MEMTRACE_DISABLE=1 {REPORT} --dump 2>&1 | MEMTRACE_DISABLE=1 grep -q fill_block"
    step(LOADING, f"{program} 40 & unset LD_PRELOAD; {stored}; do sleep 0.5; done")
    program.unlink()
    assert report_json(*traces(tmp_path)).held("fill_block") == pytest.approx(40, abs=1)


@pytest.mark.parametrize(
    ("shape", "text", "keep", "is_kept"),
    [
        (TASK, "/bin/true", "failed", False),
        (TASK, "false", "failed", True),
        (TASK, "false", "80%", True),
        (TASK, "true", "all", True),
        (TASK, "HOLD 110 0", "failed", False),
        (TASK, "HOLD 110 0", "40%", True),
        (TASK, "HOLD 60 0", "40%", False),
        (TRACED, "/bin/false; /bin/true", "failed", False),
        (TRACED, "/bin/true; exit 3", "failed", True),
        (TRACED, "HOLD 300 0; /bin/true", "failed", True),
        (LOADING, "sleep 0.5; /bin/false; /bin/true", "failed", False),
        (LOADING, "sh -c 'sleep 0.5; exit 1'; /bin/true", "failed", True),
        (LOADING, f"/bin/true; {MEMTRACE} true", "failed", True),
    ],
)
def test_which_traces_are_kept(step, build, tmp_path, shape, text, keep, is_kept):
    """Jobs that end well stay below half of the limit, where a slow one could get a warning and keep its trace."""
    step(shape, text.replace("HOLD", str(build("hold.c"))), 256 if "HOLD" in text else None, MEMTRACE_KEEP=keep)
    assert len(traces(tmp_path)) == is_kept


def test_a_trace_that_was_withdrawn_comes_back_whole(step, build, jobs, tmp_path):
    first = f"{build('hold.c')} 60 0"
    result = step(LOADING, f"{first}; echo *.zst; {jobs} spike", 256, MEMTRACE_KEEP="failed")
    (path,) = traces(tmp_path)
    report = report_json(path)
    assert result.stdout == "*.zst\n" and report["damage"] is None and report.crossed("build_index")
    assert first in [process["command"] for process in report["processes"]]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_withdrawn_trace_is_back_before_a_long_command_is_cancelled(step, tmp_path):
    text = "/bin/true; sleep 60 & unset LD_PRELOAD; until test -e *.zst; do sleep 0.1; done"
    step(LOADING, text, MEMTRACE_KEEP="failed")
    assert "sleep 60" in [process["command"] for process in report_json(*traces(tmp_path))["processes"]]


def test_only_the_recorders_own_file_is_withdrawn(step, tmp_path):
    text = "sh -c 'until mv run.zst moved.zst; do sleep 0.1; done; echo mine >run.zst'"
    step(TASK, text, MEMTRACE_KEEP="failed", MEMTRACE_OUTPUT="run.zst")
    assert (tmp_path / "run.zst").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("setting", "warning"),
    [({"MEMTRACE_KEEP": "80"}, "so every trace is kept"), ({"MEMTRACE_GROUP": "no such"}, "is not a group")],
)
def test_a_wrong_setting_gets_a_warning_and_a_private_trace(step, tmp_path, setting, warning):
    result = step(TRACED, "sleep 0.3", **setting)
    assert result.stderr.count(warning) == 1 and stat.S_IMODE(traces(tmp_path)[0].stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
def test_a_support_group_can_read_and_others_cannot():
    support = next(group for group in grp.getgrall() if group.gr_gid not in (0, 1001, 1002))
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o1777)
        prefix = shutil.copytree(MEMTRACE.parents[1], folder / "prefix")
        env = slurm_job(MEMTRACE_OUTPUT=f"{folder}/traces/%u/", MEMTRACE_GROUP=support.gr_name, USER="ada")
        as_user = {"cwd": folder, "group": 1001, "extra_groups": []}
        result = run(prefix / "bin/memtrace", "true", env=env, user=1001, umask=0o077, **as_user)
        if "not supported" in result.stderr:
            pytest.skip("this file system has no access lists")
        (path,) = traces(folder)
        as_staff = {**as_user, "user": 1002, "extra_groups": [support.gr_gid]}
        assert "ada" in run(prefix / "bin/memtrace-report", "--summary", "traces", **as_staff).stdout
        assert run("test", "-w", path, **as_staff).returncode == 1
        for each in path.parents[:2]:
            each.chmod(0o755)
        assert "Permission denied" in run("cat", path, user=1002, **as_user).stderr
