"""Names, identity and requests, with the environment that each scheduler gives a job."""

import os
import re
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.paths import MEMTRACE, need
from support.runs import MIB, limited, report_json, report_text, run
from support.scheduler import eventually, new_job_id, slurm_job

STEP = {"SLURM_STEP_ID": 2, "SLURM_JOB_NAME": "a/b", "SLURM_NODEID": 1, "SLURM_GTIDS": "4,5", "USER": "ada"}
ARRAY = {"SLURM_ARRAY_JOB_ID": 70, "SLURM_ARRAY_TASK_ID": 3}
NODES = {**STEP, "SLURM_STEP_NUM_NODES": 2}


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("output", "variables", "name"),
    [
        (None, {}, "memtrace-JOB.batch.node1.zst"),
        (None, {"SLURM_STEP_ID": -5}, "memtrace-JOB.batch.node1.zst"),
        (None, {**STEP, **ARRAY, "SLURM_RESTART_COUNT": 1}, "memtrace-70_3.2.r1.node1.zst"),
        ("traces/", STEP, "traces/memtrace-JOB.2.node1.zst"),
        ("a/%u//b/", STEP, "a/ada/b/memtrace-JOB.2.node1.zst"),
        ("a/%u/%j.zst", STEP, "a/ada/JOB.zst"),
        ("job-%j/", STEP, "job-JOB/memtrace-JOB.2.node1.zst"),
        ("%A_%4a.%s.%N.zst", {**STEP, **ARRAY}, "70_0003.2.node1.zst"),
        ("%u-%x-%J-%%-%q.zst", STEP, "ada-a_b-JOB.2-%-%q.zst"),
        ("run.zst", STEP, "run.zst"),
        ("run.zst", ARRAY, "run_3.zst"),
        ("run.zst", NODES, "run.node1.zst"),
        ("run-%n.zst", NODES, "run-1.zst"),
        ("run-%t.zst", NODES, "run-4.zst"),
        ("run.zst", {"OMPI_COMM_WORLD_SIZE": 8, "OMPI_COMM_WORLD_LOCAL_SIZE": 4}, "run.node1.zst"),
        ("run.zst", {"OMPI_COMM_WORLD_SIZE": 4, "OMPI_COMM_WORLD_LOCAL_SIZE": 4}, "run.zst"),
    ],
)
def test_names(tmp_path, output, variables, name):
    env = slurm_job(**variables)
    run(MEMTRACE, *(["-o", output] if output else []), "true", env=env, cwd=tmp_path)
    assert names_in(tmp_path) == [name.replace("JOB", env["SLURM_JOB_ID"])]


def test_a_job_never_replaces_its_own_traces_but_the_next_job_does(tmp_path):
    job = slurm_job()
    for env in job, {**job, "SLURM_STEP_ID": 0}, {**job, "SLURM_RESTART_COUNT": 1}, slurm_job():
        run(MEMTRACE, "-o", "run.zst", "true", env=env, cwd=tmp_path)
    assert names_in(tmp_path) == ["run-2.zst", "run-3.zst", "run.zst"]
    assert report_json(tmp_path / "run.zst")["job_id"] == env["SLURM_JOB_ID"]


def run_together(commands, **options):
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda each: run(MEMTRACE, *each[0], env=each[1], **options), commands))


def test_nodes_that_race_for_one_name_lose_no_trace(tmp_path):
    job = slurm_job()
    run(MEMTRACE, "-o", "run.zst", "true", cwd=tmp_path)
    run_together([(["-o", "run.zst", "true"], {**job, "SLURMD_NODENAME": n}) for n in range(8)], cwd=tmp_path)
    assert {domain["host"] for domain in report_json(tmp_path)["domains"]} >= set("01234567")


def test_a_command_keeps_its_own_limit_beside_another(tmp_path, jobs):
    script = 'mkfifo up; "$0" sh -c "echo >up; cat up" & cat up; "$0" --limit 100M "$1" fits; echo >up; wait'
    run("sh", "-c", script, MEMTRACE, jobs, env=slurm_job(), cwd=tmp_path)
    limits = [report_json(path)["limit"] for path in tmp_path.glob("*.zst")]
    assert len(limits) == 2 and {"bytes": 100 * MIB, "source": "option"} in limits


def test_the_ranks_of_a_node_share_one_trace(tmp_path, build):
    job = slurm_job(SLURM_STEP_ID=0, SLURM_STEP_NUM_TASKS=16)
    barrier = "touch here.$SLURM_PROCID; until set -- here.*; [ $# = 16 ]; do sleep 0.2; done"
    command = ["sh", "-c", f"{barrier}; exec {build('hold.c')} 4 1"]
    results = run_together([(command, {**job, "SLURM_PROCID": rank}) for rank in range(16)], cwd=tmp_path)
    (path,) = tmp_path.glob("*.zst")
    assert sum("hold 4" in process["command"] for process in report_json(path)["processes"]) == 16
    assert {result.returncode for result in results} == {0}
    assert sum(result.stderr.count("memtrace:") for result in results) == 1


@pytest.mark.parametrize(
    ("variables", "ulimit", "mebibytes"),
    [
        ({"SLURM_MEM_PER_NODE": 500}, None, 500),
        ({"SLURM_MEM_PER_CPU": 100, "SLURM_CPUS_ON_NODE": 3}, None, 300),
        ({"SLURM_MEM_PER_GPU": 200, "SLURM_GPUS_ON_NODE": 2}, None, 400),
        ({}, 200, 200),
        ({"SLURM_MEM_PER_NODE": 500}, 200, 200),
    ],
)
def test_headroom_is_against_the_request(trace, variables, ulimit, mebibytes):
    limit = ulimit * MIB if ulimit else resource.RLIM_INFINITY
    job = trace(
        "true", env=slurm_job(**variables), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_RSS, (limit, -1))
    )
    if job.report["limit"]["source"].startswith("cgroup"):
        pytest.skip("the tests themselves run under a memory limit")
    assert (job.report["limit"]["source"], job.report["limit"]["bytes"]) == ("slurm-request", mebibytes * MIB)


@pytest.mark.parametrize(
    ("variables", "title", "name"),
    [
        ({"PBS_JOBID": "ID.server"}, "ID.server", r"ID\.server\..+"),
        ({"PBS_JOBID": "ID[4].server", "PBS_ARRAY_INDEX": "4"}, "ID[4].server", r"ID_4\.server\.[^_]+"),
        ({"LSB_JOBID": "ID", "LSB_JOBINDEX": "0"}, "ID,", r"ID\..+"),
        ({"LSB_JOBID": "ID", "LSB_JOBINDEX": "5"}, "ID_5", r"ID_5\..+"),
        ({"SGE_O_WORKDIR": "/", "JOB_ID": "ID", "SGE_TASK_ID": "undefined"}, "ID,", r"ID\..+"),
        ({"SGE_O_WORKDIR": "/", "JOB_ID": "ID", "SGE_TASK_ID": "6"}, "ID_6", r"ID_6\..+"),
        ({"KUBERNETES_SERVICE_HOST": "unused", "HOSTNAME": "pod-ID"}, "pod-ID", "pod-ID"),
    ],
)
def test_other_schedulers_get_their_identity_and_cgroup_limit(tmp_path, build, variables, title, name):
    number = new_job_id()
    env = {key: value.replace("ID", number) for key, value in variables.items()}
    run(*limited(64), MEMTRACE, build("hold.c"), 100, 0, env=env, cwd=tmp_path)
    (path,) = tmp_path.glob("*.zst")
    assert re.fullmatch(rf"memtrace-{name.replace('ID', number)}\.zst", path.name)
    text = " ".join(report_text(path).split())
    assert f"(job {title.replace('ID', number)}" in text and "its 64 MiB limit" in text and "--mem" not in text


def test_a_variable_with_a_common_name_is_no_job(trace):
    assert trace("true", env={"JOB_ID": "12"}).report["job_id"] is None


@pytest.mark.parametrize("descriptors", [6, 8, 10, 12, 16])
def test_a_recorder_that_is_short_of_descriptors_ends_with_the_step(tmp_path, descriptors):
    def recorders():
        found = run("sh", "-c", f"grep -lsz '^SLURM_JOB_ID={env['SLURM_JOB_ID']}$' /proc/[0-9]*/environ")
        return found.stdout

    env = slurm_job()
    result = run(
        "sh", "-c", f"ulimit -n {descriptors}; exec '{MEMTRACE}' sh -c 'sleep 0.1; exit 3'", env=env, cwd=tmp_path
    )
    assert result.returncode == 3 and eventually(lambda: not recorders())


def test_last_words_are_awaited_while_srun_is_at_work(tmp_path):
    """A shell that spins for a second stands in for srun on an overloaded node."""
    shutil.copy(need("bash"), tmp_path / "srun")
    (tmp_path / "copy").write_text(
        "read -r line; end=$((${EPOCHREALTIME/.} + 1000000)); while ((${EPOCHREALTIME/.} < end)); do :; done\n"
        'echo "$line"; while read -r line; do :; done'
    )
    task = '{ sleep 0.2; "$0" -o trace sh -c "echo CUDA out of memory. Tried to allocate 2.00 GiB; exit 1"; } 2>&1'
    step = {"SLURM_JOB_ID": os.getpid(), "SLURM_STEP_ID": 0}
    run("sh", "-c", f"{task} | ./srun copy >log 2>&1", MEMTRACE, cwd=tmp_path, env=step)
    assert report_json(tmp_path / "trace")["verdict"] == "gpu_memory"
