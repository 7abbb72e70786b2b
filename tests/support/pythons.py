"""The interpreters under test. MEMTRACE_PYTHONS, a list like PATH, adds others; the word `all` is every version."""

import os
import sys

from support.paths import need, need_tool

EXTRA = [word for word in os.environ.get("MEMTRACE_PYTHONS", "").split(":") if word]
WANTS_ALL = "all" in EXTRA
USUAL = ["3.6", "3.15", "3.14t"]
OTHERS = ["3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14"]
NAMES = ["system", *USUAL, *(OTHERS if WANTS_ALL else []), *(word for word in EXTRA if word != "all")]


def need_python(name):
    """The path of a conda-forge version, of the system's Python or of a command; or a skipped test."""
    if name == "system":
        return sys.executable
    return need_tool(f"py{name}", "python") if name[0].isdigit() else need(name)
