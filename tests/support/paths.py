"""Where the tests find the project, the installed commands and the optional tools."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests/programs"
BUILD = Path(os.environ.get("MEMTRACE_BUILD", ROOT / "build"))
PREFIX = Path(os.environ.get("MEMTRACE_PREFIX", BUILD / "stage"))
TOOLS = Path(os.environ.get("MEMTRACE_TOOLS", ROOT / ".tools"))
MEMTRACE = PREFIX / "bin/memtrace"
REPORT = PREFIX / "bin/memtrace-report"
LIBRARY = PREFIX / "lib/libmemtrace.so"
WITH_LIMIT = ROOT / "scripts/with-limit"
SYSROOT = TOOLS / "portable/x86_64-conda-linux-gnu/sysroot"
OLD_LOADER = [SYSROOT / "lib64/ld-2.17.so", "--library-path", SYSROOT / "lib64"]
OLD_FLAGS = [f"--sysroot={SYSROOT}", f"-B{SYSROOT}/usr/lib64", f"-L{SYSROOT}/lib64"]


def need(program):
    """The path of a program, or a skipped test."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def need_tool(environment, program):
    """The path of a program in one of the conda environments that scripts/setup makes, or a skipped test."""
    path = TOOLS / environment / "bin" / program
    return path if path.exists() else pytest.skip(f"the {environment} environment is missing: see scripts/setup")


def need_lmod():
    """The file that gives bash Lmod's `module`, or a skipped test."""
    path = Path("/usr/share/lmod/lmod/init/bash")
    return path if path.exists() else pytest.skip("Lmod is not installed")


def need_library(name):
    """The path of a system library, or a skipped test. The name may have * in the place of a version."""
    return next(Path("/usr/lib").glob(f"*/{name}"), None) or pytest.skip(f"{name} is not installed")


def need_old_glibc():
    """Skips a test unless glibc 2.17 is at hand."""
    need_tool("portable", "eu-readelf")
