"""Recorded stacks against Python's own traceback module."""

import json
from pathlib import Path

import pytest

from support.paths import PROGRAMS
from support.pythons import WANTS_ALL, need_python
from support.runs import run, run_traced

SCRIPTS = PROGRAMS / "python"
ENVIRONMENT = {"PYTHONDONTWRITEBYTECODE": 1, "LC_ALL": "C.UTF-8"}
LEFT_OUT = "(repeated calls left out)"
EXACT_FRAMES = 96


@pytest.fixture(scope="session")
def callback(build):
    return build("python/callback.c", "-shared", "-fPIC", output="libcallback.so")


@pytest.fixture(scope="session")
def every_way(python, callback, tmp_path_factory):
    path = tmp_path_factory.mktemp("stacks") / "trace.zst"
    return run_traced(path, python, SCRIPTS / "stacks.py", callback, env=ENVIRONMENT)


def blocks(job):
    """For each block by its name: the frames that Python saw, and the recorded stack."""
    assert job.status == 0 and "Traceback" not in job.stderr, job.stderr
    by_size = {holder["requested_bytes"]: holder["stack"] for holder in job.report["peak"]["holders"]}
    truths = {path.suffixes[0][1:]: json.loads(path.read_text()) for path in job.trace.parent.glob("truth.*.json")}
    return {name: (truth["frames"], by_size.get(truth["size"], [])) for name, truth in truths.items()}


def python_frames(stack):
    return [[frame["function"], frame["file"], frame["line"]] for frame in stack if frame["language"] == "python"]


def assert_same(found, names):
    assert set(names) <= set(found)
    assert {name: python_frames(found[name][1]) for name in names} == {name: found[name][0] for name in names}


def test_every_way_of_calling(every_way):
    found = blocks(every_way)
    assert len(found) == 54
    assert_same(found, set(found) - {"deep", "deep-library", "undecodable"})
    assert python_frames(found["undecodable"][1])[1][1].endswith(".py")


def test_lines_under_the_same_native_frames_are_told_apart(trace, python):
    """They come after so many other calls that the hooks recognise a native stack, and do not walk it again."""
    lines = ["from mmap import mmap; kept = []", "for _ in range(2000): mmap(-1, 1 << 20, 2)", "for _ in range(8):"]
    private_and_filled = 0x8002
    lines += [f"    kept.append(mmap(-1, {mib} << 20, {private_and_filled}))" for mib in range(2, 8)]
    held = trace(python, "-c", "\n".join(lines)).report["peak"]["holders"]
    large = [holder for holder in held if holder["blocks"] == 8 and holder["requested_bytes"] >= 16 << 20]
    by_line = {python_frames(holder["stack"])[0][2]: holder["requested_bytes"] >> 20 for holder in large}
    assert [by_line.get(line) for line in range(4, 10)] == [8 * mib for mib in range(2, 8)]


def test_native_frames_stand_in_call_order(every_way, python):
    found = blocks(every_way)
    order = ["hold", "inner", "<lambda>", "<lambda>", "relay_inner", "outer", "relay_outer", "<module>"]
    assert [frame["function"] for frame in found["callback"][1] if frame["function"] in order] == order
    order = ["hold", "<lambda>", "thread_main"]
    assert [frame["function"] for frame in found["foreign-thread"][1] if frame["function"] in order] == order
    functions = {frame["function"] or "" for _, stack in found.values() for frame in stack}
    assert not [name for name in functions if name.startswith(("_PyEval", "PyEval", "PyRun", "Py_RunMain"))]


@pytest.mark.parametrize("name", ["deep", "deep-library"])
def test_a_deep_recursion_keeps_both_ends(every_way, name):
    truth, stack = blocks(every_way)[name]
    frames = python_frames(stack)
    assert len(truth) > 10000 and frames[:EXACT_FRAMES] == truth[:EXACT_FRAMES]
    assert frames[-4:] == truth[-4:] and frames[-4][0] == "deep"
    assert [frame[0] for frame in frames].count(LEFT_OUT) == 1


def test_workers(trace, python):
    assert_same(blocks(trace(python, SCRIPTS / "workers.py", env=ENVIRONMENT)), ["fork", "spawn", "forkserver"])


def test_a_libpython_that_is_loaded_later(trace, build, python):
    query = "import sys, sysconfig as s; print(sys.base_prefix, s.get_config_var('LDVERSION'), sep='\\n')"
    prefix, version = run(python, "-c", query).stdout.splitlines()
    name = f"libpython{version}.so.1.0"
    library = next((path for folder in ("lib", "lib/*-gnu") for path in Path(prefix).glob(f"{folder}/{name}")), None)
    if not library:
        pytest.skip(f"{python} comes without {name}")
    code = "import threading, truth; truth.hold('main'); t = threading.Thread(target=truth.hold, args=['thread'])"
    code += "; t.start(); t.join()"
    paths = {"PYTHONHOME": prefix, "PYTHONPATH": SCRIPTS}
    found = blocks(trace(build("python/embed.c", "-ldl"), library, code + "; truth.peak()", env=ENVIRONMENT | paths))
    assert_same(found, ["main", "thread"])
    order = ["hold", "<module>", "run_python", "main"]
    assert [frame["function"] for frame in found["main"][1] if frame["function"] in order] == order


def test_daemon_threads_at_exit(trace, python, callback):
    for _ in range(3):
        job = trace(python, SCRIPTS / "daemons.py", callback)
        assert (job.status, job.stdout) == (0, "done\n"), job.stderr


def test_a_walk_at_every_allocation(trace, python):
    """glibc overwrites freed memory here, so a walk through a dead frame would crash."""
    is_free_threaded = "t" in run(python, "-c", "import sys; print(sys.abiflags)").stdout
    settings = {"MALLOC_PERTURB_": 165, "PYTHONMALLOC": "default" if is_free_threaded else "malloc"}
    job = trace(python, SCRIPTS / "churn.py", flags=["--sample", "0"], env=settings)
    assert (job.status, job.stdout) == (0, "done\n"), job.stderr


def assert_native_with_a_note(job):
    assert job.status == 0 and job.report["peak"]["holders"][0]["resident_bytes"] >= 47 << 20
    assert {frame["language"] for holder in job.report["peak"]["holders"] for frame in holder["stack"]} == {"native"}
    assert "so its stacks are native ones" in " ".join(job.text.split())


def test_an_unknown_version(trace, build):
    assert_native_with_a_note(trace(build("python/future.c", "-rdynamic")))


if WANTS_ALL:

    @pytest.mark.parametrize("name", ["2.7", "python3-dbg"])
    def test_an_unsupported_interpreter(trace, name):
        code = "import time; block = b'x' * (48 << 20); time.sleep(0.3)"
        assert_native_with_a_note(trace(need_python(name), "-c", code))
