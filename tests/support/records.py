"""A reader of traces that knows only docs/trace-format.md, and shares no code with memtrace-report."""

import subprocess
from types import SimpleNamespace

from support.forge import FIELDS
from support.paths import need

MAGIC = b"MEMTRACE\1"
NAMES = dict(enumerate(FIELDS, start=1))


def zstd(data, *flags):
    return subprocess.run([need("zstd"), "-q", *flags], input=data, capture_output=True, check=True, timeout=120).stdout


def plain_bytes(path):
    data = path.read_bytes()
    return data if data.startswith(MAGIC) else zstd(data, "-d")


def decode(data):
    """Gives (type, numbers, strings) for each record of a decompressed trace."""
    assert data.startswith(MAGIC)
    at = len(MAGIC)

    def number():
        nonlocal at
        value = shift = 0
        while True:
            byte = data[at]
            at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def string():
        nonlocal at
        start, at = at, data.index(0, at) + 1
        return data[start : at - 1].decode(errors="surrogateescape")

    while at < len(data):
        kind, number_count, string_count = number(), number(), number()
        yield kind, [number() for _ in range(number_count)], [string() for _ in range(string_count)]


def records_of(path):
    """Gives each record of a known type, with its name as `type` and its fields as attributes."""
    for kind, numbers, strings in decode(plain_bytes(path)):
        if kind in NAMES:
            number_names, string_names = (part.split() for part in FIELDS[NAMES[kind]].split("|"))
            fields = dict.fromkeys(number_names, 0) | dict.fromkeys(string_names, "")
            fields.update(zip(number_names, numbers, strict=False))
            fields.update(zip(string_names, strings, strict=False))
            yield SimpleNamespace(type=NAMES[kind], **fields)
