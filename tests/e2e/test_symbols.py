"""Native frames get their functions, files and lines, and never those of another build."""

import os
import pty
import re
import shutil
import subprocess

import pytest

from support.paths import PROGRAMS, REPORT, need
from support.runs import environment, report_json, report_text, run


def line_of(name, marker):
    return next(number for number, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1) if marker in line)


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-gdwarf-4", "-gz"), ("-O0",)])
def test_inlined_cxx_frames(trace, build, flags):
    job = trace(build("table.cpp", *flags))
    (holder,) = job.report.holders("grid::Table::grow")
    own = [(frame["function"], frame["line"], frame["inlined"]) for frame in holder["stack"] if frame["own"]]
    assert own[:2] == [
        ("grid::Table::grow", line_of("table.cpp", "in grow"), True),
        ("fill_table", line_of("table.cpp", "in fill_table"), False),
    ]
    assert re.search(r"table.cpp:\d+ +grid::Table::grow +64 MiB .* std::vector::resize", job.text)
    assert not any("memtrace.so" in (frame["module"] or "") for frame in holder["stack"])


def test_a_wrapper_of_malloc_is_not_the_holder(trace, build):
    assert re.search(r"table.cpp:\d+ +fill_table +32 MiB .* xmalloc", trace(build("table.cpp")).text)


def test_fortran(trace, build):
    job = trace(build("mesh.f90"))
    assert job.report.held(f"mesh.f90:{line_of('mesh.f90', 'allocate (')}") == pytest.approx(64, abs=1)
    assert job.report.held("refine") == pytest.approx(64, abs=1)
    assert re.search(r"mesh::halo in mesh +32 MiB", job.text)


def test_without_debug_information_functions_keep_their_names(trace, build):
    job = trace(build("jobs.c", "-g0"), "fits")
    assert job.report.holders("load_table")[0]["stack"][0] | {"module": None, "offset": None} == {
        "function": "load_table", "file": None, "line": None, "language": "native",
        "module": None, "offset": None, "inlined": False, "own": False, "cell": None,
    }  # fmt: skip


def test_stripped_code_is_a_module_and_an_offset(trace, build, tmp_path):
    full = build("jobs.c")
    assert run("strip", full, "-o", tmp_path / "jobs").returncode == 0
    job = trace(tmp_path / "jobs", "fits")
    frame = job.report["peak"]["holders"][0]["stack"][0]
    assert frame["function"] is None and f"jobs+{frame['offset']:#x}" in job.text
    assert run("addr2line", "-fe", full, hex(frame["offset"])).stdout.startswith("load_table")


def test_a_separate_debug_file(trace, build, tmp_path):
    shutil.copy(build("jobs.c"), tmp_path / "jobs")
    split = "objcopy --only-keep-debug jobs jobs.debug && objcopy -S --add-gnu-debuglink=jobs.debug jobs"
    assert run("sh", "-c", split, cwd=tmp_path).returncode == 0
    assert trace(tmp_path / "jobs", "fits").report.holders("load_table")[0]["stack"][0]["line"]


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_rebuilt_program_never_lends_its_names(trace, build, tmp_path, flags):
    program = tmp_path / "jobs"
    shutil.copy(build("jobs.c", *flags), program)
    job = trace(program, "fits")
    program.unlink()
    shutil.copy(build("jobs.c", "-Dload_table=wrong_name", *flags), program)
    assert "wrong_name" not in report_text("--json", job.trace)
    assert report_json(job.trace)["peak"]["holders"][0]["resident_bytes"] >> 20 in (99, 100)


def on_terminal(path, **variables):
    controller, terminal = pty.openpty()
    plain = {name: value for name, value in environment().items() if not name.startswith(("LC_", "NO_COLOR"))}
    with subprocess.Popen([REPORT, path], stdout=terminal, env=plain | {"TERM": "xterm"} | variables):
        os.close(terminal)
        output = subprocess.run([need("cat")], stdin=controller, capture_output=True).stdout
    os.close(controller)
    return output.decode()


def test_colour_and_line_drawing_only_where_they_are_wanted(trace, jobs):
    job = trace(jobs, "fits")
    assert job.text.isascii() and "\033" not in job.text and "#####" in job.text
    rich, colourless = (on_terminal(job.trace, LANG="C.UTF-8", **more) for more in ({}, {"NO_COLOR": "1"}))
    assert "█" in rich and "\033[" in rich
    assert "█" in colourless and "\033" not in colourless
    assert on_terminal(job.trace, LANG="C").isascii()
