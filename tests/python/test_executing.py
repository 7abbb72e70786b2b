"""What the recorder sees of Python's threads from outside."""

import re
from functools import cache
from itertools import pairwise

import pytest

from support.looks import RUNNING, SLEEPING, WAITING, executing
from support.paths import PROGRAMS, need
from support.pythons import need_python
from support.records import records_of
from support.runs import run, run_traced

SCRIPT, LOOPS = PROGRAMS / "python/executing.py", PROGRAMS / "python/loops.py"
LIMIT_MIB = 160


@cache
def line(comment, script=SCRIPT):
    return next(n for n, text in enumerate(script.read_text().splitlines(), 1) if text.endswith(f"# {comment}"))


def at(records, comment, script=SCRIPT):
    place = (script.name, line(comment, script))
    return [record for record in records if any(frame[1:] == place for frame in record.frames)]


@pytest.fixture(scope="module")
def killed(python, tmp_path_factory):
    job = run_traced(tmp_path_factory.mktemp("killed") / "trace.zst", python, SCRIPT, "killed", limit=LIMIT_MIB)
    assert job.status == 137, job.stderr
    return job.trace


def test_the_last_look_before_a_kill_has_the_line(killed):
    last = [record for record in executing(killed) if record.thread == record.pid][-1]
    assert last.frames == (("<module>", SCRIPT.name, line("main")), ("killed", SCRIPT.name, line("one call")))


def test_one_long_call_is_unchanged_while_other_threads_run(killed):
    records = at(executing(killed), "one call")
    assert len(records) >= 3
    assert [record.unchanged_frames for record in records[1:]] == [2] * (len(records) - 1)
    assert RUNNING in {record.state for record in records}


def test_threads_have_their_ids_and_states(killed):
    records = executing(killed)
    waiter, sleeper, pool, worker = (at(records, comment) for comment in ("waiter", "sleeper", "pool", "fill"))
    assert (waiter[-1].state, sleeper[-1].state) == (WAITING, SLEEPING)
    assert WAITING in {record.state for record in pool}
    assert len({found[-1].thread for found in (waiter, sleeper, pool, worker)}) == 4 and pool[0].thread == pool[0].pid
    assert waiter[-1].unchanged_frames == len(waiter[-1].frames)


def test_functions_are_those_of_the_allocating_stacks(killed):
    names = [record.function for record in records_of(killed) if record.type == "code" and record.file == str(SCRIPT)]
    assert {"fill", "killed", "waiter"} <= set(names) and len(names) == len(set(names))


def test_a_loop_that_has_gone_round_has_changed(trace, python_with_gil):
    """Each round takes one block, so two blocks between two looks show that the loop has gone round."""
    job = trace(python_with_gil, LOOPS)
    blocks_us = [each.time_us for each in records_of(job.trace) if each.type == "block" and each.size >> 20 == 1]
    records = executing(job.trace)
    for comment in ("range", "list", "any iterator", "while"):
        unchanged = [
            after.unchanged_frames
            for before, after in pairwise(at(records, comment, LOOPS))
            if sum(before.time_us < time_us < after.time_us for time_us in blocks_us) >= 2
        ]
        assert unchanged and not any(unchanged), comment


def test_children_of_fork_and_exec_and_their_parent(trace, python):
    job = trace(python, SCRIPT, "family")
    assert (job.status, job.stdout) == (0, "[]\n"), job.stderr
    child, replaced, parent, tool = (at(executing(job.trace), name) for name in ("child", "replaced", "parent", "tool"))
    assert child[0].pid == child[0].thread == replaced[0].pid != parent[0].pid
    assert child[0].process != replaced[0].process
    assert parent[-1].state == WAITING and WAITING in {record.state for record in tool}


def test_a_refused_request_is_seen_and_its_thread_counts_as_running(trace):
    records = at(executing(trace(need_python("system"), SCRIPT, "refused").trace), "refused")
    assert records and records[0].state == RUNNING


def test_a_pid_namespace(trace):
    unshare = [need("unshare"), "--pid", "--fork"]
    if run(*unshare, "true").returncode:
        pytest.skip("no pid namespace can be made here")
    records = at(executing(trace(*unshare, need_python("system"), SCRIPT, "replaced").trace), "fill")
    assert records and all(record.thread == record.pid and record.state for record in records)


def false_frames(frames):
    callees = {line(f"calls {name}"): name for name in ("left", "right", "left_leaf", "right_leaf")}
    for caller, (function, file, number) in zip([("", "", 0), *frames], frames, strict=False):
        expected = callees.get(caller[2]) if caller[1] == SCRIPT.name else None
        is_miscalled = (expected or function in callees.values()) and function != expected
        made = re.fullmatch(r"made(\d+)", function)
        if is_miscalled or (made and (file, number) != (f"file{made[1]}", int(made[1]) + 1)):
            yield caller, (function, file, number)


def test_no_false_frame_while_threads_and_processes_come_and_go(trace, python):
    job = trace(python, SCRIPT, "churn", flags=["--limit", "170M"])
    assert job.status == 0, job.stderr
    records = executing(job.trace)
    assert any(frame[0] == "spin" for record in records for frame in record.frames)
    assert not [pair for record in records for pair in false_frames(record.frames)]
