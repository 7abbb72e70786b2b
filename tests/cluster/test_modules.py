"""The modulefiles under Lmod and Environment Modules, and tracing without the launcher."""

import os
import re
import shutil

import pytest

from support.paths import LIBRARY, PREFIX, ROOT, need_lmod, need_tool
from support.runs import limited, run
from support.scheduler import finished_report, slurm_job

# Where the victim ends before it can be held, a single line comes first.
AWAIT_VERDICT = "for i in {1..600}; do grep -q '^ *Details' log && break; sleep 0.1; done"


@pytest.fixture(params=["lmod", "environment-modules"])
def script(request, tmp_path):
    """script(TEXT, env, prefix, limit) runs TEXT in tmp_path as a batch shell that has `module`."""
    init = need_lmod() if request.param == "lmod" else need_tool("modules", "modulecmd").parents[1] / "init/bash"

    def run_script(text, env=None, modules=PREFIX / "share/modulefiles", limit=None):
        start = f"export SLURM_TASK_PID=$$; . '{init}'; module use '{modules}'"
        command = [*(limited(limit) if limit else []), "bash", "--norc", "-c", f"{start}\n{text}"]
        result = run(*command, env={"HOME": tmp_path, "PATH": "/usr/bin:/bin", **(env or {})}, cwd=tmp_path)
        assert "cannot be preloaded" not in result.stderr
        return result

    return run_script


def test_the_default_module_gives_the_commands_and_no_preload(script):
    result = script('module load memtrace; command -v memtrace memtrace-report; echo "[$LD_PRELOAD$MEMTRACE_AUTO]"')
    assert result.stdout.split() == [
        f"{PREFIX.resolve()}/bin/memtrace",
        f"{PREFIX.resolve()}/bin/memtrace-report",
        "[]",
    ]


def test_auto_traces_all_later_commands_into_the_submit_folder(script, jobs, tmp_path):
    (submit := tmp_path / "submit").mkdir()
    text = f'module load memtrace/auto; echo "$(echo a | cat)"; {jobs} fits | cat; {jobs} blip; exit'
    result = script(text, slurm_job(SLURM_SUBMIT_DIR=submit))
    assert (result.returncode, result.stdout) == (0, "a\n")
    report = finished_report(submit)
    assert report["outcome"] == "completed" and report.held("build_index") == pytest.approx(180, abs=2)
    assert {f"{jobs} fits", f"{jobs} blip"} <= {process["command"] for process in report["processes"]}


def test_auto_prints_one_verdict_and_obeys_memtrace_output(script, jobs, tmp_path):
    text = f"exec 2>>log; module load memtrace/auto; {jobs} spike 2>/dev/null; {AWAIT_VERDICT}"
    script(text, slurm_job(MEMTRACE_OUTPUT=f"{tmp_path}/traces/"), limit=256)
    log = (tmp_path / "log").read_text()
    assert log.count("OUT OF MEMORY") == 1 and "build_index" in log
    assert finished_report(tmp_path / "traces").crossed("build_index")


def test_the_launcher_under_auto_joins_the_same_trace(script, jobs, tmp_path):
    result = script(f"module load memtrace/auto; memtrace {jobs} fits; exit", slurm_job())
    assert result.returncode == 0 and finished_report(tmp_path).held("load_table") == pytest.approx(100, abs=2)


def test_auto_does_nothing_outside_a_job(script, jobs, tmp_path):
    result = script(f"module load memtrace/auto; {jobs} fits; printenv MEMTRACE_RECORDER")
    assert (result.stdout, result.stderr, list(tmp_path.glob("*.zst"))) == ("", "", [])


def test_auto_may_be_loaded_before_the_job_is_submitted(script, jobs, tmp_path):
    script(f"module load memtrace/auto; SLURM_JOB_ID={slurm_job()['SLURM_JOB_ID']} {jobs} fits; exit")
    assert finished_report(tmp_path).held("load_table") == pytest.approx(100, abs=2)


@pytest.mark.parametrize("site", ["libm.so.6", "libm.so.6 libutil.so.1", None])
def test_auto_keeps_the_sites_preload_and_unloads_cleanly(script, site):
    show = "printenv PATH LD_PRELOAD MEMTRACE_AUTO LD_LIBRARY_PATH MANPATH; echo ---"
    text = f"{show}; module load memtrace/auto; {show}; module unload memtrace/auto; {show}"
    before, loaded, after, _ = script(text, slurm_job(**({"LD_PRELOAD": site} if site else {}))).stdout.split("---\n")
    assert before == after and ":".join(filter(None, [str(LIBRARY.resolve()), site])) in loaded.splitlines()


@pytest.mark.parametrize("name", ["moved", "with a blank"])
def test_a_moved_installation_that_a_site_links_to(script, jobs, tmp_path, name):
    shutil.copytree(PREFIX, tmp_path / name)
    (site := tmp_path / "site/memtrace").mkdir(parents=True)
    (site / "auto").symlink_to(tmp_path / name / "share/modulefiles/memtrace/auto")
    result = script(f"module load memtrace/auto; {jobs} fits; command -v memtrace", slurm_job(), site.parent)
    assert result.stdout == f"{tmp_path}/{name}/bin/memtrace\n"
    assert finished_report(tmp_path).held("load_table") == pytest.approx(100, abs=2)


def test_the_modulefile_that_the_manual_gives_a_site(script, jobs, tmp_path):
    text = re.search(r"```tcl\n(.*?)```", (ROOT / "docs/administrators.md").read_text(), re.DOTALL)[1]
    (site := tmp_path / "site").mkdir()
    (site / "memtrace").symlink_to(PREFIX / "share/modulefiles/memtrace")
    text = text.replace("/scratch/memtrace", f"{tmp_path}/traces").replace("hpc-support", str(os.getgid()))
    (site / "memtrace-site").write_text(text)
    script(f"module load memtrace-site; {jobs} fits; exit", slurm_job(USER="ada"), site)
    assert finished_report(tmp_path / "traces/ada").held("load_table") == pytest.approx(100, abs=2)
    assert next(tmp_path.rglob("*.zst")).stat().st_mode & 0o777 == 0o640


def test_a_bare_preload(jobs, tmp_path):
    result = run(jobs, "fits", env={"LD_PRELOAD": LIBRARY}, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert finished_report(tmp_path).held("load_table") == pytest.approx(100, abs=2)


def test_a_bare_preload_tells_of_the_kill_on_the_stderr_that_the_victim_had(jobs, tmp_path):
    run(*limited(256), "bash", "-c", f"LD_PRELOAD='{LIBRARY}' {jobs} spike 2>>log; {AWAIT_VERDICT}", cwd=tmp_path)
    assert "OUT OF MEMORY" in (tmp_path / "log").read_text() and finished_report(tmp_path).crossed("build_index")


def test_a_process_that_cannot_find_the_library_still_runs(tmp_path):
    env = slurm_job(LD_PRELOAD=tmp_path / "lib/libmemtrace.so", MEMTRACE_AUTO=1)
    result = run("sh", "-c", "echo ran; exit 3", env=env, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (3, "ran\n")


def test_a_process_that_finds_the_library_but_no_recorder_still_runs(jobs, tmp_path):
    result = run(jobs, "fits", env=slurm_job(LD_PRELOAD=shutil.copy(LIBRARY, tmp_path), MEMTRACE_AUTO=1), cwd=tmp_path)
    assert (result.returncode, result.stderr, list(tmp_path.glob("*.zst"))) == (0, "", [])
