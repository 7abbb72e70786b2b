"""Small, well-formed traces that ask for vast work. Each must end in a report under caps on memory and CPU time."""

import json

import pytest

from support.forge import FIELDS, MIB, Forge, encode
from support.paths import REPORT, need
from support.records import zstd
from support.runs import run

CAPS = [f"--as={2048 * MIB}", "--cpu=60"]
TYPES = {name: number for number, name in enumerate(FIELDS, start=1)}
MANY = 300_000


def add(forge, name, rows):
    """Appends a record for each list of numbers, without the cost of naming fields."""
    forge.data += b"".join(encode(TYPES[name], numbers) for numbers in rows)
    return forge


def start():
    return Forge().snapshot(1, {"load": 100})


def climb(forge, steps=2000):
    for step in range(steps):
        forge.snapshot(2 + step, {"load": 100 + step * 150 / steps})
    return forge.kill()


def report_on(tmp_path, data, *flags):
    path = tmp_path / "hostile.zst"
    path.write_bytes(data)
    result = run(need("prlimit"), *CAPS, REPORT, *flags, path, timeout=600)
    assert result.returncode == 0 and "load" in result.stdout, result.stderr
    return " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "record", [encode(TYPES["snapshot"], []), encode(99, [0] * 4096), encode(99, [], ["x" * 8192])], ids=len
)
def test_a_decompression_bomb(record, tmp_path):
    frame = zstd(record * (32 * MIB // len(record)), "-9")
    assert "beyond the limit on compression" in report_on(tmp_path, zstd(start().data) + frame * 4096)


def processes():
    return add(start(), "process", ([n, 0, n] for n in range(2, MANY)))


def long_names():
    forge = start()
    for number in range(2, 9000):
        forge.record("code", id=number, function=f"{number:a>8192}", file=f"{number:b>8192}")
    return forge


def deep_stack():
    return add(start(), "frame", ([n, n - 1, 1, 1, n] for n in range(2, 5000)))


@pytest.mark.parametrize(
    ("make", "limit"),
    [(processes, "131,072 live processes"), (long_names, "128 MiB of names"), (deep_stack, "1,024 frames in a stack")],
)
def test_a_stated_limit_ends_the_trace(make, limit, tmp_path):
    assert f"beyond the limit of {limit}" in report_on(tmp_path, make().data)


def kills_among_many_processes():
    forge = add(start(), "process", ([n, 0, n, 1, 0, 1] for n in range(2, 130_000)))
    add(forge, "note", ([0, n, 7] for n in range(2, 130_000)))
    return add(forge, "kill", ([1_000_000 + n, 2**40 if n == 1000 else 1, 1] for n in range(2000)))


def execs_without_ends():
    return climb(add(start(), "process", ([n, 0, 100, 0, n - 1, 3] for n in range(2, MANY))))


def holdings_at_every_moment():
    forge = add(start(), "process", ([n, 0, n, 1, 0, 1] for n in range(2, 1002)))
    for site in range(100):
        forge.site(f"f{site}")
    return climb(add(forge, "holding", ([2 + n % 1000, 2 + n // 1000, 2 + n % 1000, 64] for n in range(MANY // 3))))


def deep_holders():
    forge = add(start(), "frame", ([n, n - 1, 1, 1, n] for n in range(2, 1000)))
    add(forge, "frame", ([n, 999, 1, 1, n] for n in range(1000, 51_000)))
    add(forge, "site", ([n, 1, 998 + n] for n in range(2, 50_002)))
    return climb(add(forge, "holding", ([1, n, 1, 64] for n in range(2, 50_002))), steps=3)


def blocks_with_round_numbers():
    return climb(add(start(), "block", ([n << 16, 0, 1, 1, MIB] for n in range(1, MANY))), steps=3)


@pytest.mark.parametrize(
    "make",
    [
        kills_among_many_processes,
        execs_without_ends,
        holdings_at_every_moment,
        deep_holders,
        blocks_with_round_numbers,
    ],
)
def test_work_stays_in_proportion_to_the_trace(make, tmp_path):
    report_on(tmp_path, make().data)


def test_the_largest_numbers_still_give_json(tmp_path):
    forge = start()
    for name in ("reading", "usage", "snapshot", "totals", "refusal", "kill", "status", "end"):
        numbers = FIELDS[name].split("|")[0].split()
        forge.record(name, **{field: 1 if field in ("process", "site") else 2**64 - 1 for field in numbers})
    assert json.loads(report_on(tmp_path, forge.data, "--json"))["schema"] == 1
