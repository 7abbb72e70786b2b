"""Every truncation of a trace, and changes of each byte: two values for each here, all 255 in `make every-damage`."""

import os

import pytest

from fuzz.seeds import FIXTURE, short_real_trace
from support.paths import BUILD
from support.runs import run

VALUES = 255 if os.environ.get("MEMTRACE_ALL_ROUNDS") else 2


@pytest.mark.parametrize("form", ["compressed", "decompressed"])
def test_each_gives_a_report_or_an_error(form, tmp_path):
    path = tmp_path / "sample"
    path.write_bytes(FIXTURE.read_bytes() if form == "compressed" else short_real_trace())
    result = run(BUILD / "every_damage", path, VALUES, timeout=120 * VALUES)
    assert result.returncode == 0 and result.stdout.startswith(f"{path.stat().st_size * (VALUES + 1)} files"), result
    print(f"\n{form}: {result.stdout}", end="")
