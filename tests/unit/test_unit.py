"""Runs the cmocka programs that `make unit-tests` builds."""

from pathlib import Path

import pytest

from support.paths import BUILD
from support.runs import run


@pytest.mark.parametrize("name", sorted(path.stem for path in Path(__file__).parent.glob("test_*.c")))
def test_cmocka(name, tmp_path):
    result = run(BUILD / "unit" / name, cwd=tmp_path)
    assert result.returncode == 0 and "PASSED" in result.stderr, result.stdout + result.stderr
