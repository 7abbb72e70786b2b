"""Forged jobs that establish one mechanism each, and a way to read them with a site's cures."""

import json

from support.forge import MIB, NOTE_DYING, Forge
from support.runs import Report, report_text

ROLE_PINNED, ROLE_SHARED = 6, 7
TRACED, TRACED_FORK = 1, 9
WORDS_GPU, WORDS_OWN_LIMIT, WORDS_HEAP_FULL, WORDS_ALLOCATION = 1, 2, 4, 5
LIMIT = 1000


def too_big(command="flowsolve mesh.in", role=1):
    """One block of 2000 MiB is filled up to the limit."""
    forge = Forge(LIMIT, command)
    forge.site("build_matrix", role)
    return forge.snapshot(1, {"build_matrix": (10, 2000, 1)}).snapshot(2, {"build_matrix": (990, 2000, 1)}).kill()


def growth(is_clear=True):
    """Blocks are kept round after round; or within one call that lasts for minutes."""
    forge = Forge(LIMIT, "flowsolve mesh.in")
    for step in range(1, 41):
        if not is_clear:
            forge.time_us = step * 10_000_000
            forge.executing("build_matrix", unchanged=step > 1)
        forge.snapshot(10 * step, {"build_matrix": (24.8 * step, 24.8 * step, 100 * step)})
    return forge.kill()


def table_copies():
    tables = {"load": 300, "clean": 300, "scale": 300}
    forge = Forge(LIMIT, "flowsolve mesh.in").snapshot(1, tables | {"rank": (10, 300, 1)})
    return forge.snapshot(2, tables | {"rank": (95, 300, 1)}).kill()


def side_by_side(programs, starter="sh run.sh", copies=False):
    """A parent of 200 MiB starts these (command, MiB), and the first is killed."""
    forge = Forge(LIMIT, starter).snapshot(1, {"parent": 200})
    for number, (command, size) in enumerate(programs, 2):
        flags = TRACED_FORK if copies else TRACED
        forge.record("process", id=number, pid=100 + number, parent=1, flags=flags, command=command)
        site, origin = (forge.site("parent"), 1) if copies else (forge.site("work"), number)
        sizes = {"private_bytes": size * MIB, "requested_bytes": size * MIB}
        forge.record("holding", process=number, site=site, origin=origin, **sizes)
        forge.record("usage", process=number, anonymous_bytes=size * MIB, peak_rss_bytes=size * MIB)
    forge.snapshot(2, {"parent": 200}, extra=sum(size for _, size in programs))
    forge.record("note", process=2, code=NOTE_DYING).record("kill", kills=1, limit_hit=1)
    return forge.record("status", process=2, signal=9).record("end", process=2, kind=2).exit(1)


def said(kind):
    forge = Forge(LIMIT, "flowsolve mesh.in").snapshot(1, {"build_matrix": 100})
    figures = {"size_bytes": 123 * MIB, "limit_bytes": 456 * MIB}
    return forge.record("words", process=1, is_last=1, kind=kind, phrase="ours", said="an error", **figures).exit(1)


MECHANISMS = {
    "too-big": too_big,
    "multiplied-input": too_big,
    "steady-growth": growth,
    "unclear-growth": lambda: growth(is_clear=False),
    "table-copies": table_copies,
    "many-workers": lambda: side_by_side([("flowsolve mesh.in", 199)] * 4),
    "copy-on-write": lambda: side_by_side([("flowsolve mesh.in", 199)] * 4, copies=True),
    "shared-memory": lambda: too_big(role=ROLE_SHARED),
    "pinned-memory": lambda: too_big(role=ROLE_PINNED),
    "heap-full": lambda: said(WORDS_HEAP_FULL),
    "own-limit": lambda: said(WORDS_OWN_LIMIT),
    "reported-shortage": lambda: said(WORDS_ALLOCATION),
    "gpu-memory": lambda: said(WORDS_GPU),
}


def entry(cure, mechanism="too-big", **keys):
    """An entry as YAML. A key's underscores stand for dashes."""
    fields = {"for": mechanism, **keys, "cure": cure}
    return "- " + "  ".join(f"{key.replace('_', '-')}: {json.dumps(value)}\n" for key, value in fields.items())


def folder_with(folder, text, name="ours.yaml"):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def report_with(trace, *folders):
    """The JSON report, with these folders in MEMTRACE_CURES."""
    return Report(json.loads(report_text("--json", trace, env={"MEMTRACE_CURES": ":".join(map(str, folders))})))
