import itertools
from functools import cache

import pytest

from support.paths import PROGRAMS, need
from support.runs import report_json, run, run_traced

COMPILERS = {".c": "cc", ".cpp": "c++", ".f90": "gfortran"}


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("jobs.c", "-static") compiles a file below tests/programs once, and gives the program's path."""

    @cache
    def compile_program(name, *flags, output=None, compiler=None):
        source = PROGRAMS / name
        program = tmp_path_factory.mktemp("program") / (output or source.stem)
        command = [need(compiler or COMPILERS[source.suffix]), "-O2", "-g", "-pthread", "-D_GNU_SOURCE"]
        result = run(*command, source, "-o", program, *flags, cwd=program.parent)
        assert result.returncode == 0, result.stderr
        return program

    return compile_program


@pytest.fixture
def trace(tmp_path):
    """trace(COMMAND..., limit=MIB, flags=[...], env={...}) runs a job under memtrace, and gives a Job."""
    numbers = itertools.count(1)
    return lambda *command, **options: run_traced(tmp_path / f"trace{next(numbers)}.zst", *command, **options)


@pytest.fixture
def read(tmp_path):
    """read(FORGE) gives the report of a forged trace."""
    return lambda forge: report_json(forge.save(tmp_path / "trace"))


@pytest.fixture(scope="session")
def jobs(build):
    """A program of small jobs with known answers."""
    return build("jobs.c")
