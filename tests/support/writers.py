"""The writer records of a trace, with names that binutils finds."""

from functools import cache
from types import SimpleNamespace

import pytest

from support.paths import need, need_library
from support.records import records_of
from support.runs import run

NATIVE, PYTHON, CUT = range(3)
NOTE_WRITERS_UNAVAILABLE = 11
IN_REACH = ["--limit", "1G"]  # with no limit in reach, sampling starts later


def need_sampling(build, *arguments):
    need_library("libunwind-*.so.8")
    if run(build("writers.c"), "probe", *arguments).returncode != 0:
        pytest.skip("this machine forbids sampling page faults" + " in the kernel" * bool(arguments))


def reasons(path):
    """Why a trace says that it has no writers."""
    return [note.text for note in records_of(path) if note.type == "note" and note.code == NOTE_WRITERS_UNAVAILABLE]


@cache
def function_at(program, position):
    return run(need("addr2line"), "-fe", program, hex(position)).stdout.split()[0]


def written(path, program=None):
    """Gives the writers before the first kill. A stack lists the program's functions and Python's `function:line`."""
    known = {kind: {} for kind in ("module", "code", "frame", "site")}

    def frames(number):
        while number:
            yield (frame := known["frame"][number])
            number = frame.caller

    def names(number):
        for frame in frames(number):
            if frame.language == PYTHON:
                yield f"{known['code'][frame.owner].function}:{frame.position}"
            elif frame.language == NATIVE and frame.owner and known["module"][frame.owner].path == str(program):
                yield function_at(program, frame.position)

    for record in records_of(path):
        if record.type in known:
            known[record.type][record.id] = record
        elif record.type == "kill":
            return
        elif record.type == "writer":
            site = known["site"].get(record.site)
            yield SimpleNamespace(
                **vars(record)
                | {
                    "stack": list(names(record.stack)),
                    "is_cut": any(frame.language == CUT for frame in frames(record.stack)),
                    "site": site and (site.symbol or next(names(site.stack), None)),
                }
            )
