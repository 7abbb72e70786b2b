"""From a job id to its traces, and which of them get one --mem."""

import json
import os
import re

import pytest

from support.forge import Forge
from support.paths import MEMTRACE, REPORT
from support.runs import MIB, report_json, report_text, run
from support.scheduler import slurm_job


def step(job_id, mebibytes=100, number="0", command="python job.py", limit=1024, start=0, user="", **job):
    job = {"job_id": job_id, "step": number, "node": "n1", **job}
    forge = Forge(limit, command, job, start=1_700_000_000 + start, user=user, cgroup=f"/slurm/{job_id}/{number}")
    return forge.snapshot(0, {"load": 1}).snapshot(1, {"load": mebibytes}).snapshot(10, {"load": mebibytes})


def task(number, mebibytes=100, **options):
    return step(str(4720 + number), mebibytes, array_job_id="4711", array_task=str(number), **options)


def save(folder, **forges):
    """Each is a second newer than the one before it."""
    folder.mkdir(parents=True, exist_ok=True)
    for age, (name, forge) in enumerate(forges.items()):
        os.utime(forge.save(folder / f"{name}.zst"), (1_700_000_000 + age,) * 2)
    return folder


def found(*arguments, **options):
    report = json.loads(report_text("--json", *arguments, **options))
    return sorted(os.path.basename(path)[:-4] for each in report["domains"] or [report] for path in each["traces"])


def words(*arguments, **options):
    return " ".join(report_text(*arguments, **options).split())


def test_no_argument_opens_the_newest_job_with_all_its_steps(tmp_path):
    killed, later = step("9", 1020).kill(), step("9", 20, "1", start=60).exit()
    save(tmp_path, killed=killed, other=step("8", 1020).kill(), node=step("9", node="n2").exit(), later=later)
    assert found(cwd=tmp_path) == ["killed", "later", "node"]
    assert re.match(r"OUT OF MEMORY .*\(job 9\.0, n1\).* --mem=2\d+M", words(cwd=tmp_path))


def test_a_step_that_failed_speaks_before_a_larger_one_that_completed(tmp_path):
    save(tmp_path, large=step("9", 800).exit(), failed=step("9", 20, "1").exit(3))
    assert re.match(r"NOT MEMORY .* exit status 3 .*\(job 9\.1, n1\)", words(cwd=tmp_path))


def test_the_newest_job_is_sought_in_memtrace_output_if_there_is_none_here(tmp_path):
    save(tmp_path / "site", a=step("8").exit(), b=step("9").exit())
    options = {"cwd": tmp_path, "env": {"MEMTRACE_OUTPUT": f"{tmp_path}/site/"}}
    assert found(**options) == ["b"]
    save(tmp_path, own=step("7").exit())
    assert found(**options) == ["own"]


def test_a_job_of_another_cluster_with_the_same_id_is_another_job(tmp_path):
    save(tmp_path, a=step("9", cluster="east").exit(), b=step("9", cluster="west").exit())
    assert found(cwd=tmp_path) == ["b"]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["--job", "4711"], "t1 t3 t3b t30"),
        (["--job", "4711_3"], "t3 t3b"),
        (["--job", "4723"], "t3 t3b"),
        (["--job=4711_3.batch"], "t3b"),
        (["--job", "471"], "short"),
        (["--job", "77"], "pbs"),
        (["--job", "77[2]"], "pbs"),
        (["slurm-4711_3.out"], "t3 t3b"),
        (["slurm-471.out", "slurm-4711_1.out"], "short t1"),
        (["471"], "short"),
    ],
)
def test_ways_to_name_a_job(tmp_path, arguments, names):
    pbs = step("77[2].server", scheduler="pbs", array_task="2", number="")
    batch = step("4723", number="batch", array_job_id="4711", array_task="3")
    save(tmp_path, t1=task(1), t3=task(3), t3b=batch, t30=task(30), short=step("471"), pbs=pbs)
    (tmp_path / "slurm-4711_3.out").write_text("Killed\n")
    assert found(*arguments, cwd=tmp_path) == sorted(names.split())


@pytest.mark.parametrize("output", ["site/%u/", "site/%u", "site/ada/%j.%s.zst", "s[i]te%%/%u/%8j/"])
def test_a_job_is_found_where_memtrace_output_put_it(tmp_path, output):
    env = {"MEMTRACE_OUTPUT": f"{tmp_path}/{output}", "USER": "ada"}
    (tmp_path / "site/ada").mkdir(parents=True)
    job = slurm_job(SLURM_JOB_ACCOUNT="physics", SLURM_JOB_PARTITION="long", SLURM_JOB_NAME="fit")
    run(MEMTRACE, "true", env=env | job, cwd="/")
    report = json.loads(report_text("--json", "--job", job["SLURM_JOB_ID"], env=env, cwd=tmp_path))
    assert [report[key] for key in ("user", "account", "partition", "job_name")] == ["ada", "physics", "long", "fit"]


def test_the_user_is_known_without_a_scheduler_or_a_shell(trace):
    report = trace("true", env={"USER": "", "LOGNAME": ""}).report
    assert (report["user"], report["account"], report["job_name"]) == (run("id", "-un").stdout.strip(), None, None)


def test_a_job_is_found_below_a_folder_and_beside_its_output(tmp_path):
    save(tmp_path / "a/b/c", deep=step("9"), other=step("8"))
    save(tmp_path / "a/.snapshot", copy=step("9"))
    (tmp_path / "a/b/loop").symlink_to(tmp_path / "a")
    assert found("--job", "9", "a", cwd=tmp_path) == found("a/b/c/slurm-9.out", cwd=tmp_path) == ["deep"]
    assert found("a", cwd=tmp_path) == ["deep", "other"]


def test_a_search_that_fails_says_where_it_looked(tmp_path):
    save(tmp_path / "traces", other=step("8"))
    result = run(REPORT, "--job", "9", "traces", cwd=tmp_path, env={"MEMTRACE_OUTPUT": "/nowhere/%u/"})
    places = "in or below traces, nor in this folder, nor in MEMTRACE_OUTPUT (/nowhere/%u/)"
    assert result.returncode == 1 and f"no trace of job 9 {places}. To look below" in result.stderr
    assert "tarces cannot be opened" in run(REPORT, "--job", "9", "tarces", cwd=tmp_path).stderr
    assert "a job that ends well leaves none" in run(REPORT, "9", cwd=tmp_path, env={"MEMTRACE_KEEP": "80%"}).stderr
    (tmp_path / "memtrace-9.0.n1.zst").touch()
    assert "memtrace-9.0.n1.zst is empty" in run(REPORT, "--job", "9", cwd=tmp_path).stderr
    assert run(REPORT, "--job", "--json").returncode == 2


@pytest.mark.parametrize("other", [{"command": "python other.py"}, {"job_name": "other"}, {"user": "other"}])
def test_unlike_jobs_are_sized_apart(tmp_path, other):
    save(tmp_path, small=step("8", 250, limit=256).kill(), large=step("9", 6000, limit=8192, **other).exit())
    text = words(tmp_path)
    assert report_json(tmp_path)["advice"]["mem_bytes"] < 1024 * MIB and "needs the most" not in text
    assert re.search(r"2 jobs that are not all alike.* OUT OF MEMORY \d+M .* completed 7\d00M", text)


def test_like_jobs_are_sized_together(tmp_path):
    large = step("9", 6000, limit=8192, command="python -u /work/job.py b.csv")
    save(tmp_path, small=step("8", 250, limit=256, command="python job.py a.csv").kill(), large=large.exit())
    assert "Of the 2 like jobs, 9.0 needs the most. For the same work, ask for --mem=7" in words(tmp_path)


def test_an_arrays_headline_says_whose_figures_it_gives(tmp_path):
    hungry = task(2, 500, start=60).snapshot(10.1, {"sort": (100, 4000, 1)}).snapshot(10.2, {"sort": (500, 4000, 1)})
    save(tmp_path, first=task(1, 1020).kill(), hungry=hungry.kill(), other=task(3, command="sort").exit())
    headline = words(tmp_path).split("3 traces")[0]
    assert re.search(r"\(job 4711_1\.0, n1\) Of the 3 tasks, 4711_2\.0 needs the most\. .* at least 4\.4 GiB", headline)


def test_attempts_are_told_apart(tmp_path):
    save(tmp_path, first=step("9", 900).exit(signal=15), second=step("9", restart=1, start=60).exit())
    text = words(cwd=tmp_path)
    assert re.match(r"COMPLETED .*\(job 9\.0, attempt 2 of 2, n1\)", text)
    assert re.search(r"9\.0 \(attempt 2\) .* completed .* 9\.0 \(attempt 1\) .* signalled", text)
    save(tmp_path, first=step("9", 1020).kill())
    assert re.match(r"OUT OF MEMORY .*\(job 9\.0, attempt 1 of 2, n1\)", words(cwd=tmp_path))
    assert [domain["attempt"] for domain in report_json(tmp_path)["domains"]] == [1, 2]
