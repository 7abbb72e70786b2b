"""Several traces in one report."""

import re

import pytest

from support.forge import Forge
from support.runs import MIB, report_json, report_text

ROLE_PROCESS = 11


def step(mebibytes, start=0, limit=1024, cgroup="/slurm/job", command="python job.py", **job):
    forge = Forge(limit, command, {"step": "0", "node": "n1", **job}, start=1_800_000_000 + start, cgroup=cgroup)
    return forge.snapshot(0, {"load": 1}).snapshot(1, {"load": mebibytes}).snapshot(10, {"load": mebibytes})


def report_on(folder, *forges):
    return report_json(*(forge.save(folder / f"{number}.zst") for number, forge in enumerate(forges)))


def test_the_node_that_died_first_is_detailed(tmp_path):
    report = report_on(
        tmp_path,
        step(300).exit(),
        step(1020, 5, node="n2").kill(),
        step(1010, node="n3").kill(),
        step(900, node="n4").exit(),
    )
    assert [domain["host"] for domain in report["domains"]] == ["n3", "n2", "n4", "n1"]
    assert report["outcome"] == "oom_killed" and report["advice"]["is_lower_bound"]


def test_steps_in_one_cgroup_are_merged_whichever_level_they_name(tmp_path):
    report = report_on(tmp_path, step(600, step="batch").exit(), step(590, cgroup="/slurm/job/step_0/user").exit())
    assert len(report["domains"]) == 1 and report.peak == 600 and report["advice"]["mem_bytes"] == 700 * MIB


def test_a_step_with_a_limit_of_its_own_or_another_job_is_another_domain(tmp_path):
    smaller = step(100, limit=200, cgroup="/slurm/job/step_0")
    report = report_on(tmp_path, step(600, step="batch").exit(), smaller.exit(), step(50, job_id="8").exit())
    assert len(report["domains"]) == 3 and report["advice"]["mem_bytes"] == 700 * MIB


def test_the_advice_covers_a_later_step_that_needs_more(tmp_path):
    later = step(500, 60, step="1").snapshot(10.1, {"sort": (100, 4000, 1)}).snapshot(10.2, {"sort": (500, 4000, 1)})
    report = report_on(tmp_path, step(1020).kill(), later.kill())
    assert len(report["domains"]) == 1 and report["advice"]["mem_bytes"] > 4500 * MIB


def test_a_leak_in_another_task_is_given_as_the_reason_for_no_advice(tmp_path):
    leak = step(1, 60, job_id="8")
    for second in range(11, 51):
        leak.snapshot(second, {"remember": (25 * (second - 10),) * 2 + (100 * second,)})
    report = report_on(tmp_path, step(1020).kill(), leak.kill())
    assert report["advice"] is None and "1.zst, " in report.findings["steady-growth"]
    assert re.search(r"8.0 needs the most. .{,30}remember kept growing", " ".join(report_text(tmp_path).split()))


@pytest.mark.parametrize("is_killed", [True, False])
def test_growth_that_a_batch_script_sees_from_outside_is_left_to_the_steps_own_trace(tmp_path, is_killed):
    batch = Forge(1024, "sh job.sh", {"step": "batch", "node": "n1"})
    batch.record("process", id=2, pid=200, flags=4, command="solver").record(
        "site", id=1, role=ROLE_PROCESS, label="solver"
    )
    for second in range(1, 101):
        batch.time_us, size = second * 10**6, 10 * second * MIB
        batch.record("holding", process=2, site=1, origin=2, private_bytes=size)
        batch.record("usage", process=2, anonymous_bytes=size).record("reading", used_bytes=size).record("snapshot")
    assert report_on(tmp_path, batch.exit(1))["advice"] is None
    own = step(990).record("process", id=2, pid=200, flags=1, command="solver").record("end", process=2, kind=1)
    report = report_on(tmp_path, batch, own.kill() if is_killed else own.exit())
    assert report["advice"]["mem_bytes"] > 1000 * MIB and "steady-growth" not in report.findings


def test_the_step_speaks_before_the_srun_that_started_it(tmp_path):
    batch = step(105, step="batch", command="srun python job.py")
    batch.record("directive", line=2, state=1, text="# SBATCH --mem=9G", correction="#SBATCH --mem=9G")
    findings = report_on(tmp_path, batch.exit(1), step(100, node="n2").exit(2)).findings
    assert "exit status 2" in findings["not-memory"] and "--mem=9G" in findings["ignored-sbatch"]


def test_a_thousand_array_tasks(tmp_path):
    for task in range(1000):
        forge = step(
            1020 if task == 617 else 100 + task % 700, job_id=str(task + 8), array_job_id="7", array_task=str(task)
        )
        (forge.kill() if task == 617 else forge.exit()).save(tmp_path / f"memtrace-7_{task}.zst")
    text = " ".join(report_text(tmp_path).split())
    assert re.match(r"OUT OF MEMORY .*\(job 7_617\.0, n1\)", text) and text.count("--mem=") == 1
    assert "1000 traces under 1000 limits, 1 out of memory" in text and "and 980 more" in text
    assert len(report_json(tmp_path)["domains"]) == 1000
