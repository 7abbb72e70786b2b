"""The versions of R, Julia and Java under test. Those in conda environments come with `scripts/setup runtimes`."""

import re
import shutil
from pathlib import Path

from support.paths import PROGRAMS, need, need_tool

SOURCES = PROGRAMS / "runtimes"
RS = ["system", "4.0", "4.3", "4.4", "4.5", "4.6"]
JULIAS = ["1.10", "1.12"]
JAVAS = ["system", "8", "25"]


def need_r(version="system"):
    return need("Rscript") if version == "system" else need_tool(f"r{version}", "Rscript")


def need_julia(version="1.12"):
    return [need_tool(f"julia{version}", "julia"), "--startup-file=no"]


def need_java(version="system", program="java"):
    return need(program) if version == "system" else need_tool(f"java{version}", program)


def copy_sources(folder, *names):
    """Returns where each `holds NAME` stands in them, as `file:line`."""
    places = {}
    for name in names:
        for number, line in enumerate(Path(shutil.copy(SOURCES / name, folder)).read_text().splitlines(), 1):
            if found := re.search(r"# holds (\w+)$", line):
                places[found[1]] = f"{name}:{number}"
    return places


def own_places(report, least_mib=15):
    """The innermost frame of the user's in each large holder, as `file:line function`."""
    large = [holder for holder in report["peak"]["holders"] if holder["resident_bytes"] >= least_mib << 20]
    frames = [next((frame for frame in holder["stack"] if frame["own"]), None) for holder in large]
    return sorted(f"{Path(f['file'] or '').name}:{f['line']} {f['function']}" for f in frames if f)
