"""The variable that keeps a leak is named, and one that merely grows beside it never is."""

import re
import sys

import pytest

from support.forge import Forge
from support.paths import PROGRAMS
from support.pythons import NAMES, WANTS_ALL, need_python
from support.records import plain_bytes, records_of
from support.runs import MIB

LEAKS = PROGRAMS / "python/leaks.py"
# Between them, these read every structure that differs between versions.
IN_EVERY_PYTHON = {
    "attribute": ("monitor.snapshots", None, "list"),
    "local_dict": ("cache", "local_dict", "dict"),
    "slots_and_deque": ("box.payload.queue", "slots_and_deque", "deque"),
    "default_argument": ("entries", "log", "list"),
    "closure": ("kept", "<lambda>", "list"),
    "in_a_generator": ("made", "batches", "list"),
    "cached": ("load", None, "lru_cache"),
}
OTHERS = {
    "global_list": ("results", None, "list"),
    "large_blocks": ("monitor.snapshots", None, "list"),
    "class_attribute": ("Monitor.everything", None, "list"),
    "lists_in_a_dict": ("history[...]", None, "list"),
    "many_lists_of_instances": ("by_user[...]", "many_lists_of_instances", "list"),
    "small_objects": ("rows", "small_objects", "list"),
    "a_set": ("seen", "a_set", "set"),
    "linked_items": ("steps", "linked_items", "list"),
    "in_a_thread": ("backlog", "work", "list"),
    "in_a_library": ("logging._handlerList", None, "list"),
    "after_a_higher_peak": ("results", None, "list"),
}
INNOCENT = re.findall(r"def (\w+_beside_\w+)", LEAKS.read_text())


def keepers(report):
    return [(keeper["name"], keeper["function"], keeper["type"]) for keeper in report["kept_by"] or []]


def leak(trace, python, case):
    job = trace(python, LEAKS, case, limit=200)
    assert job.status == 137 and b"patient" not in plain_bytes(job.trace)
    return job


@pytest.mark.parametrize("case", IN_EVERY_PYTHON if WANTS_ALL else ["attribute", "slots_and_deque"])
def test_in_every_python(trace, python_with_gil, case):
    assert keepers(leak(trace, python_with_gil, case).report) == [IN_EVERY_PYTHON[case]]


@pytest.mark.parametrize("version", [name for name in NAMES if name.endswith("t")])
def test_a_free_threaded_python_is_searched_too(trace, version):
    job = leak(trace, need_python(version), "large_blocks")
    assert {record.name for record in records_of(job.trace) if record.type == "keeper"} == {"monitor.snapshots"}


@pytest.mark.parametrize("case", [*list(IN_EVERY_PYTHON)[1:], *OTHERS])
def test_the_keeper_is_named(trace, case):
    assert keepers(leak(trace, sys.executable, case).report) == [(IN_EVERY_PYTHON | OTHERS)[case]]


def test_the_verdict_names_both_of_two_with_their_lengths(trace):
    job = leak(trace, sys.executable, "two_keepers")
    first, second = (keeper["length"] for keeper in job.report["kept_by"])
    phrase = f"It is kept by `results`, a list of {first} items, and by `monitor.snapshots`, a list of {second} items."
    assert phrase in " ".join(job.stderr.split()) and phrase in job.report.findings["steady-growth"]
    assert 130 < first < 210


@pytest.mark.parametrize("case", INNOCENT)
def test_a_list_that_grows_beside_the_leak_is_not(trace, case):
    report = leak(trace, sys.executable, case).report
    assert report["kept_by"] is None and not any("kept by" in message for message in report.findings.values())


def forged(kept_at, **fields):
    """6 MiB more at each of 40 steps. `kept_at` gives the MiB that a list has kept of it, or None for no record."""
    forge = Forge()
    for step in range(1, 41):
        forge.snapshot(step * 10, {"remember": (6 * step, 6 * step, 100 * step)})
        if step > 1 and kept_at(step) is not None:
            sizes = {"before_bytes": 6 * (step - 1) * MIB, "process_bytes": 6 * step * MIB}
            record = {"pid": 100, "id": 1, "kind": 1, "containers": 1, "length": step, "added": 1, "name": "rows"}
            forge.record(
                "keeper", since_us=(step - 1) * 10**7, kept_bytes=int(kept_at(step) * MIB), **record | sizes | fields
            )
    return forge.kill()


@pytest.mark.parametrize(
    "kept_at, fields, is_named",
    [
        pytest.param(lambda step: 6, {}, True, id="all of it"),
        pytest.param(lambda step: 2.5, {}, False, id="less than half"),
        pytest.param(lambda step: 6 if step < 20 else None, {}, False, id="only at first"),
        pytest.param(lambda step: 6 if step > 35 else None, {}, False, id="only at the end"),
        pytest.param(lambda step: 600 if step == 30 else 1, {}, False, id="one heavy sample"),
        pytest.param(lambda step: 6, {"pid": 101}, False, id="in another process"),
        pytest.param(lambda step: 6, {"length": 5, "added": 4}, False, id="emptied each time"),
    ],
)
def test_what_it_takes_to_be_sure(read, kept_at, fields, is_named):
    report = read(forged(kept_at, **fields))
    assert "steady-growth" in report.findings and keepers(report) == [("rows", None, "list")] * is_named
