"""Reads what a trace says that threads were executing."""

from pathlib import Path
from types import SimpleNamespace

from support.records import records_of

RUNNING, WAITING, SLEEPING = 1, 2, 3
FRAME_PYTHON = 1


def executing(trace):
    """Each thread that was read, with its `pid`, and its `frames` as (function, file name, line), outermost first."""
    codes, stacks, pids, found = {}, {0: ()}, {}, []
    for record in records_of(trace):
        if record.type == "code":
            codes[record.id] = (record.function, Path(record.file).name)
        elif record.type == "frame" and record.language == FRAME_PYTHON:
            stacks[record.id] = (*stacks.get(record.caller, ()), (*codes[record.owner], record.position))
        elif record.type == "process":
            pids[record.id] = record.pid
        elif record.type == "executing" and record.stack:
            found.append(SimpleNamespace(**vars(record), pid=pids[record.process], frames=stacks[record.stack]))
    return found
