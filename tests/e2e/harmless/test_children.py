"""fork, exec and their relatives."""

import os
import platform
import sys

import pytest

from support.live import wait_for_trace
from support.paths import LIBRARY, MEMTRACE, need
from support.runs import report_json, run

EXECS = ["execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve"]
from_2_34 = pytest.mark.skipif(int(platform.libc_ver()[1].split(".")[1]) < 34, reason="it came with glibc 2.34")


@pytest.fixture(scope="module")
def children(hazard):
    return hazard("children.c")


def assert_held(report, mebibytes=32):
    assert report.held("hold") == pytest.approx(mebibytes, abs=1.5)
    assert "untraced" not in report.findings


@pytest.mark.parametrize("flags", [[], ["--sample", "0"]])
def test_fork_while_other_threads_allocate_unwind_and_load(unharmed, children, flags):
    report = unharmed(children, "fork_among_threads", flags=flags)
    assert_held(report)
    assert len(report["processes"]) + report["omitted_processes"] == 61


@pytest.mark.parametrize("way", [*EXECS, "posix_spawn", "posix_spawnp", "vfork", "system", "popen"])
def test_a_scrubbed_environment_stays_scrubbed_and_traced(unharmed, children, way):
    assert_held(unharmed(children, "scrubbed", way))


@from_2_34
@pytest.mark.parametrize("case", [("scrubbed", "execveat"), ("fork_without_handlers",)], ids=["execveat", "_Fork"])
def test_the_newer_ways_to_start_a_process(unharmed, children, case):
    assert_held(unharmed(children, *case))


def test_tracing_outlasts_generations_without_an_environment(unharmed, children):
    assert_held(unharmed("env", "-i", "LD_PRELOAD=", "sh", "-c", f"env -u PWD {children} started; :"))


@pytest.mark.parametrize(
    "case", ["restart_until_preload_fits", "vfork_that_exits", "fork_with_cancellation_pending", "has_no_children"]
)
def test_awkward_parents(unharmed, children, case):
    assert_held(unharmed(children, case))


def test_a_child_of_a_raw_clone_does_not_speak_for_its_parent(unharmed, children):
    assert unharmed(children, "raw_clone").held("hold") == pytest.approx(32, abs=1)


def test_the_recorder_is_no_child_of_a_job_that_adopts_orphans(children, tmp_path):
    path = tmp_path / "trace.zst"
    result = run(children, "as_subreaper", LIBRARY, env={"MEMTRACE_OUTPUT": path})
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    wait_for_trace(path)
    assert_held(report_json(path))


def test_a_daemon_holds_up_nothing_and_stays_traced(trace, children, tmp_path):
    os.mkfifo(tmp_path / "go")
    try:
        job = trace(children, "daemonize", "go", timeout=60)  # reads stdout and stderr to their ends
    finally:
        (tmp_path / "go").open("w").close()
    assert job.status == 0 and job.stderr.count("\n") == 1
    wait_for_trace(job.trace)
    assert_held(job.report)


def test_a_static_child_that_comes_late_is_found_without_a_limit(trace, tmp_path):
    """posix_spawn makes no fork that could announce it, and the quiet job calls for no snapshot."""
    source = "#include <string.h>\n#include <unistd.h>\nchar table[64 << 20];\n"
    (tmp_path / "fill.c").write_text(source + "int main(void) { memset(table, 1, sizeof table); sleep(1); }\n")
    if run(need("cc"), "-static", "fill.c", "-o", "fill", cwd=tmp_path).returncode != 0:
        pytest.skip("there is no static C library")
    code = "import os, time; time.sleep(1); os.waitpid(os.posix_spawn('./fill', ['fill'], {}), 0)"
    assert trace(sys.executable, "-c", code).report.held("kind=other_processes") == pytest.approx(64, abs=1.5)


def test_memtrace_inside_memtrace(trace, children, tmp_path):
    script = f"'{MEMTRACE}' -o inner.zst {children} has_no_children && '{MEMTRACE}' -o failed.zst sh -c 'exit 6'"
    outer = trace("sh", "-c", script)
    assert (outer.status, outer.stdout, outer.report["outcome"]) == (6, "done\n", "failed")
    assert "untraced" not in outer.report.findings
    assert_held(report_json(tmp_path / "inner.zst"))


def test_the_library_of_another_installation_makes_way(trace, children, tmp_path):
    other = tmp_path / "libmemtrace.so"
    other.write_bytes(LIBRARY.read_bytes())
    job = trace(children, "started", env={"LD_PRELOAD": f"libm.so.6 {other}"})
    assert f"LD_PRELOAD={LIBRARY.resolve()}:libm.so.6\n" in job.stdout
    assert_held(job.report)


def test_a_program_for_musl(unharmed, hazard):
    need("musl-gcc")
    report = unharmed(hazard("descriptors.c", compiler="musl-gcc"), "reuse_every_number")
    assert report.held("hold") == pytest.approx(33, abs=1.5)
