"""The scripts of docs/administrators.md, and memtrace/auto, on a real Slurm. site.sh has the jobs."""

import csv
import os
import re
import shutil

import pytest

from support.paths import PREFIX, REPORT, ROOT, need_lmod
from support.runs import report_json, report_text, run

SLURM_VM = ROOT / "scripts/slurm-vm"
KILLS = int(os.environ.get("MEMTRACE_KILLS", 2))
pytestmark = pytest.mark.skipif(not os.environ.get("MEMTRACE_SLURM_ALL"), reason="slow: make test-slurm runs it")


def set_up_site(folder, build):
    """As the page says, with its paths moved into the folder."""
    if (check := run(SLURM_VM, "--check")).returncode:
        pytest.skip(check.stderr.strip())
    need_lmod()
    prefix = folder.with_name(f"{folder.name}-prefix")  # only files outside the guest's folder are cached there
    places = {
        "/apps/memtrace": str(prefix),
        "/scratch/memtrace": f"{folder}/traces",
        "/var/log/memtrace": "/run/home/log",
        "/var/lib/prometheus/node-exporter": "/run/home/log",
        "hpc-support": "tester",
    }
    names = {
        "/apps/modulefiles/memtrace-site": "modulefiles/memtrace-site",
        "/etc/slurm/memtrace-task-prolog": "task-prolog",
        "/etc/slurm/memtrace-epilog": "epilog",
        "/etc/cron.weekly/memtrace": "weekly",
    }
    for name in ".", "traces", "modulefiles":
        (folder / name).mkdir(exist_ok=True)
        (folder / name).chmod(0o777)
    page = (ROOT / "docs/administrators.md").read_text()
    for script, path in re.findall(r"```\w+\n(#.*\n# (/\S+)\n(?s:.*?))```", page):
        (written := folder / names.pop(path)).write_text(re.sub("|".join(places), lambda old: places[old[0]], script))
        written.chmod(0o755)
    assert not names
    shutil.copytree(PREFIX, prefix)
    (folder / "modulefiles/memtrace").symlink_to(prefix / "share/modulefiles/memtrace")
    shutil.copy(ROOT / "tests/cluster/site.sh", folder)
    for program in "jobs.c", "hold.c":
        shutil.copy(build(program), prefix / "bin")
    (folder / "programs").symlink_to(prefix / "bin")


def run_guest(folder, options, parts, seconds):
    result = run(
        SLURM_VM, *options, "--timeout", seconds, folder, "--", "bash", "site.sh", *parts, timeout=seconds + 300
    )
    if "built without cgroup v1" in result.stderr:
        pytest.skip("the guest's kernel has no cgroup v1, as Debian 13's has not")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory, build):
    set_up_site(folder := tmp_path_factory.mktemp("site"), build)
    options = ["--conf", f"TaskProlog={folder}/task-prolog", "--conf", f"EpilogSlurmctld={folder}/epilog"]
    run_guest(folder, options, ["week", "more"], 2400)
    return folder


def job_of(site, name):
    return "--job", (site / f"{name}.id").read_text().strip(), site / "traces"


def output_of(site, name):
    return next(site.rglob(f"{name}.*.out")).read_text()


def test_a_job_id_leads_to_the_kill_in_its_first_step(site):
    assert re.match(r"OUT OF MEMORY +jobs spike .*\.0, [ab]\)", (site / "by-id.txt").read_text())
    assert output_of(site, "steps").count("OUT OF MEMORY") == 1 and "build_index" in output_of(site, "steps")


def test_names_are_in_the_traces(site):
    assert all("load_table" in report_text("--dump", *job_of(site, name)) for name in ("steps", "unexported"))


def test_the_task_prolog_traces_a_job_that_exports_nothing(site):
    report = report_json(*job_of(site, "unexported"))
    assert report["outcome"] == "completed" and report.held("load_table") == pytest.approx(100, abs=3)
    assert (report["user"], report["partition"], report["job_name"]) == ("tester", "main", "unexported")
    assert output_of(site, "unexported") == ""


def test_scancel_is_explained(site):
    """The reason is only in the job's output, which is out of sight while the task prolog starts the recorder."""
    report = report_json(*job_of(site, "cancelled"))
    assert (report["stopped"], report["verdict"]) == ("cancelled", "not_memory")


def test_the_epilog_keeps_a_row_for_each_job(site):
    with (site / "log/jobs.csv").open() as file:
        causes = {row["job_name"]: row["cause"] for row in csv.DictReader(file)}
    assert causes == causes | {"unexported": "", "steps": "too-big", "cancelled": "cancelled"}


def test_the_weekly_summary(site):
    assert "3 jobs in 6 traces; 1 ran out of memory" in next(site.glob("log/week-*.txt")).read_text()
    assert 'memtrace_user_jobs{user="tester"} 3\n' in (site / "log/memtrace.prom").read_text()


def test_the_time_limit_is_explained(site):
    assert "was stopped at the job's time limit" in " ".join(report_text(*job_of(site, "limited")).split())


def test_only_steps_in_trouble_leave_a_trace(site):
    assert "no trace of job" in run(REPORT, *job_of(site, "dropped")).stderr
    kept = [path.name.split(".")[1] for path in site.rglob(f"memtrace-{job_of(site, 'kept')[1]}.*")]
    assert sorted(kept) == ["1", "batch"]


def test_a_requeued_job(site):
    domains = report_json(*job_of(site, "requeued"))["domains"]
    assert [(each["attempt"], each["stopped"]) for each in domains] == [(2, None), (1, "requeued")]


@pytest.mark.parametrize("guest", ["v2", "v1", "v2 without ptrace"])
def test_every_kill_of_a_last_command_leaves_a_verdict(tmp_path, build, guest):
    """On one CPU, as a job gets by default. Of two, a busy host stops the recorder's while the victim's goes on."""
    set_up_site(tmp_path, build)
    (prolog := tmp_path / "forbid-ptrace").write_text("#!/bin/sh\necho 1 >/proc/sys/kernel/yama/ptrace_scope\n")
    prolog.chmod(0o755)
    options = ["--cpus", 1, "--cgroup", guest[:2], *(["--conf", f"Prolog={prolog}"] if "without" in guest else [])]
    run_guest(tmp_path, options, [f"kills:{KILLS}"], 600 + 120 * KILLS)
    counts = {}
    for kind in "inside", "before", "srun":
        outputs = [path.read_text() for path in tmp_path.glob(f"{kind}.*.out")]
        whole = sum(text.count("OUT OF MEMORY") == 1 and "What crossed the limit" in text for text in outputs)
        told = sum("OUT OF MEMORY" in text or "memtrace: out of memory: the kernel killed" in text for text in outputs)
        print(f"\n| {guest} | {kind} | {told} of {len(outputs)} | {whole} |")
        counts[kind] = (told, whole if "without" not in guest or kind == "before" else KILLS)
    assert set(counts.values()) == {(KILLS, KILLS)}
