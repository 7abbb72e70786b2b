"""Language runtimes and MPI libraries. `scripts/setup runtimes` installs them."""

import pytest

from support.paths import MEMTRACE, PROGRAMS, need
from support.runs import MIB, report_json, run

SOURCES = PROGRAMS / "runtimes"


def compile_with(*command, folder):
    result = run(*command, cwd=folder, timeout=600)
    assert result.returncode == 0, result.stderr


def held_through(report, kind, module):
    """What is held by stacks that pass through a module."""
    holders = [holder for holder in report["peak"]["holders"] if holder["kind"] == kind]
    named = [holder for holder in holders if any(module in (frame["module"] or "") for frame in holder["stack"])]
    return sum(holder["resident_bytes"] for holder in named) / MIB


def assert_explained(report):
    assert 0.95 <= report.explained <= 1.05 and "untraced" not in report.findings


def test_java(unharmed, tmp_path):
    compile_with(need("javac"), "-d", tmp_path, SOURCES / "Hold.java", folder=tmp_path)
    report = unharmed(need("java"), "-Xmx512m", "-cp", tmp_path, "Hold")
    assert held_through(report, "mmap", "libjvm") > 96 and 64 <= held_through(report, "heap", "libjvm") < 100
    assert_explained(report)


def test_node(unharmed):
    report = unharmed(need("node"), SOURCES / "hold.js")
    assert held_through(report, "heap", "node") >= 63 and held_through(report, "mmap", "node") >= 63
    assert_explained(report)


def test_go_with_cgo(unharmed, tmp_path):
    compile_with(need("go"), "build", "-o", "hold", SOURCES / "hold.go", folder=tmp_path)
    report = unharmed(tmp_path / "hold")
    assert 63 < report.held("hold_in_c") < 73 and held_through(report, "mmap", "hold") > 95
    assert_explained(report)


def test_rust(unharmed, tmp_path):
    compile_with(need("rustc"), "-g", "-O", "--edition=2021", SOURCES / "hold.rs", folder=tmp_path)
    report = unharmed(tmp_path / "hold")
    assert report.held("hold.rs:4") == pytest.approx(64, abs=1)
    assert_explained(report)


def test_r(unharmed):
    report = unharmed(need("Rscript"), SOURCES / "hold.R")
    assert report.held("(top level)") > 127
    assert_explained(report)


OPEN_MPI = "--allow-run-as-root --oversubscribe"
UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=self,sm"  # overwrites mmap's code


@pytest.mark.parametrize(
    ("library", "options", "is_inside"),
    [
        ("openmpi", f"{OPEN_MPI} {UCX}", False),
        ("openmpi", f"{OPEN_MPI} --mca btl self,vader", True),
        ("mpich", "", False),
        ("mpich", "", True),
    ],
    ids=["openmpi-ucx", "openmpi-each-rank", "mpich", "mpich-each-rank"],
)
def test_mpi(build, tmp_path, library, options, is_inside):
    program = build("runtimes/ranks.cpp", compiler=f"mpicxx.{library}")
    mpirun = [need(f"mpirun.{library}"), "-n", "2", *options.split()]
    memtrace = [MEMTRACE, "-q", "-o", f"{tmp_path}/"]
    result = run(*(mpirun + memtrace if is_inside else memtrace + mpirun), program)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    reports = [report_json(path) for path in tmp_path.glob("*.zst")]
    assert sum(report.held("hold") for report in reports) == pytest.approx(64, abs=2)
    assert sum(report.held("map_after_start") for report in reports) == pytest.approx(32, abs=2)
    assert {process["rank"] for report in reports for process in report["processes"]} - {None} == {0, 1}
    for report in reports:
        assert_explained(report)
