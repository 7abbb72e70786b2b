"""The hooks' walk of the native stack against libunwind's, frame for frame, and the mark on a walk that ends early."""

import platform
import sys
from pathlib import Path

import pytest

from support.paths import need_library
from support.records import records_of
from support.runs import report_text

FRAME_CUT = 2
CUT = "cut"
ORACLE = "liboracle.so"
SHARED = ("-shared", "-fPIC")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0", "-fno-omit-frame-pointer")

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the hooks step over signal frames on x86-64 only")


@pytest.fixture(scope="module")
def oracle(build):
    need_library("libunwind.so")
    return build("unwind/oracle.c", *SHARED, "-lunwind", output=ORACLE)


@pytest.fixture(scope="module")
def frames(build, oracle):
    """frames(FLAG...) is the program of many stacks, with its library built in this way."""
    return lambda *flags: build(
        "unwind/frames.c", build("unwind/library.c", *SHARED, *flags, oracle, output="librelay.so"), oracle
    )


def stacks_of(job):
    """Every stack in the trace, innermost frame first, spelled as the oracle does. A cut one ends in CUT."""
    assert job.status == 0, job.stderr
    records = list(records_of(job.trace))
    modules = {record.id: Path(record.path).name for record in records if record.type == "module"}
    stacks = {0: ()}
    for frame in (record for record in records if record.type == "frame"):
        name = CUT if frame.language == FRAME_CUT else f"{modules.get(frame.owner, '')}+{frame.position:x}"
        stacks[frame.id] = (name, *stacks[frame.caller])
    return {stacks[record.stack] for record in records if record.type == "site" and record.stack}


def both_walks(job):
    """The callers of probe(), by memtrace and by libunwind."""
    theirs = {tuple(line.split()) for line in job.stdout.splitlines() if line != "done"}
    assert theirs, job.stderr
    in_probe = [stack for stack in stacks_of(job) if stack[0].startswith(ORACLE)]
    return {stack[1:] for stack in in_probe}, theirs


def assert_same(job, least=1):
    ours, theirs = both_walks(job)
    assert ours == theirs and len(ours) >= least


@pytest.mark.parametrize("flags", [["-fomit-frame-pointer"], ["-fno-omit-frame-pointer"], ["-O0"]], ids=" ".join)
@pytest.mark.parametrize(
    "case",
    [
        *("plain", "with_alloca", "realigned", "large_frame", "through_libc", "at_exit", "thread"),
        pytest.param("signals", marks=on_x86),
    ],
)
def test_c(trace, frames, flags, case):
    assert_same(trace(frames(*flags), case))


@on_x86
def test_a_signal_at_every_instruction(trace, frames):
    assert_same(trace(frames(), "every_instruction"), least=50)


@pytest.mark.parametrize("flags", [[], ["--sample", "0"]], ids=["walked", "cached"])
def test_cpp(trace, build, oracle, flags):
    assert_same(trace(build("unwind/frames.cpp", oracle), flags=flags), least=8)


@pytest.mark.parametrize("arrays", ["-fstack-arrays", "-fno-stack-arrays"])
def test_fortran(trace, build, oracle, arrays):
    assert_same(trace(build("unwind/frames.f90", "-fopenmp", arrays, oracle)), least=7)


@pytest.mark.parametrize(("case", "env", "last"), [("coroutine", {}, "libc"), ("nothing", {"PROBE_ON_LOAD": 1}, "ld-")])
def test_a_first_frame_without_a_table_is_no_cut(trace, frames, case, env, last):
    """Beyond it, libunwind guesses."""
    (ours,), (theirs,) = both_walks(trace(frames(), case, env=env))
    assert ours == theirs[: len(ours)] and ours[-1].startswith(last)


def test_a_walk_that_fails_halfway_is_cut(trace, frames):
    job = trace(frames(*NO_TABLES), "plain")
    (ours,), (theirs,) = both_walks(job)
    assert ours == (theirs[0], CUT) and len(theirs) > 2


def test_a_walk_that_runs_out_of_room_is_cut(trace, frames):
    (ours,), (theirs,) = both_walks(trace(frames(), "too_deep"))
    assert ours == (*theirs[: len(ours) - 1], CUT) and len(ours) > 100


@pytest.mark.parametrize(("case", "is_cut"), [("generated_code", True), ("key_destructor", False), ("early", False)])
def test_the_report_says_so(trace, build, case, is_cut):
    job = trace(build("hazards/contexts.c"), case)
    assert ("(outer frames were not recorded)" in report_text("--full-stacks", job.trace)) == is_cut


def test_python_stacks_are_whole(trace):
    job = trace(
        sys.executable,
        "-c",
        "import json, threading; threading.Thread(target=bytearray, args=[8 << 20]).start()",
        flags=["--sample", "4K"],
    )
    stacks = stacks_of(job)
    assert len(stacks) > 20 and not [stack for stack in stacks if CUT in stack]
