"""On a real Slurm, in the guest of scripts/slurm-vm. scenarios.sh has the jobs; the reports are made on the host.

A guest boots once, for all of its scenarios that the selected tests use. Emulation is slow, so `make test`
boots one, for what no other test can show: cgroup v2, and Slurm's own steps. `make test-slurm` adds the rest.
"""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from support import batch_scripts
from support.paths import MEMTRACE, PREFIX, ROOT, need, need_lmod
from support.runs import MIB, report_json, report_text, run
from support.scheduler import slurm_job

SLURM_VM = ROOT / "scripts/slurm-vm"
GUESTS = {
    "v2": ["--step-settings", "--huge-pages", "40"],
    "v1": ["--cgroup", "v1", "--huge-pages", "40"],
    "charging": ["--huge-pages", "40", "--cgroup-options", "memory_hugetlb_accounting"],
    "polling": [
        *("--cgroup-conf", "ConstrainRAMSpace=no", "--conf", "JobAcctGatherType=jobacct_gather/linux"),
        *("--conf", "JobAcctGatherParams=OverMemoryKill", "--conf", "JobAcctGatherFrequency=2"),
    ],
    "small": ["--memory", "1G"],
}
SLEEPERS = ("time_limit", "brief_spike")
REPEATS = int(os.environ.get("MEMTRACE_SLURM_REPEATS", 1))
SCRIPTS = int(os.environ.get("MEMTRACE_SLURM_SCRIPTS", 150))
slow = pytest.mark.skipif(not os.environ.get("MEMTRACE_SLURM_ALL"), reason="slow: make test-slurm runs it")


@cache
def releases():
    """Of the guest's Slurm and kernel, as pairs of numbers; (0, 0) where there is no guest."""
    found = re.findall(r"(slurm|linux) (\d+)\.(\d+)", run(SLURM_VM, "--versions").stdout)
    return {"slurm": (0, 0), "linux": (0, 0)} | {name: (int(major), int(minor)) for name, major, minor in found}


def since(name, *release):
    reason = f"it takes {name} {release[0]}.{release[1]}: make test-debian runs it"
    return pytest.mark.skipif(releases()[name] < release, reason=reason)


def scenario(*names):
    """Runs the test on each "GUEST/SCENARIO". One that ends with * is slow."""
    cases = [pytest.param(name.rstrip("*"), marks=[slow] * name.endswith("*")) for name in names]
    return pytest.mark.parametrize("job", cases, indirect=True)


@dataclass
class Scenario:
    folder: Path

    def __getattr__(self, name):
        return (self.folder / name).read_text(errors="replace")

    @property
    def traces(self):
        return sorted(path.name for path in self.folder.rglob("*.zst"))

    @property
    def report(self):
        return report_json(*self.folder.rglob("*.zst"))

    @property
    def text(self):
        return " ".join(report_text(*self.folder.rglob("*.zst")).split())


def chosen_scenarios(session, guest):
    names = {
        item.callspec.params["job"]
        for item in session.items
        if item.path == Path(__file__) and not any(mark.args[0] for mark in item.iter_markers("skipif"))
    }
    own = [name.split("/")[1] for name in names if name.startswith(f"{guest}/")]
    return sorted(own, key=lambda name: (name not in SLEEPERS, name))


@pytest.fixture(scope="module")
def boot(request, tmp_path_factory, build):
    if (check := run(SLURM_VM, "--check")).returncode:
        pytest.skip(check.stderr.strip())

    @cache
    def run_guest(guest):
        folder = tmp_path_factory.mktemp(guest)
        folder.chmod(0o777)
        names = chosen_scenarios(request.session, guest)
        (folder / "prefix").symlink_to(shutil.copytree(PREFIX, folder.with_name(f"{folder.name}-prefix")))
        shutil.copy(Path(__file__).with_name("scenarios.sh"), folder)
        recipe = re.search(r"--export=NONE\n.*?```sh\n(.*?)```", (ROOT / "docs/slurm.md").read_text(), re.DOTALL)
        (folder / "recipe.sh").write_text(recipe[1])
        (folder / "programs").mkdir()
        (folder / "scripts").mkdir()
        for number in range(SCRIPTS if "generated_scripts" in names else 0):
            (folder / "scripts" / str(number)).write_text(batch_scripts.generate(number)[0])
        programs = [build("jobs.c"), build("hold.c"), build("systems.c")]
        for name, flavour in ("mpich", "mpich"), ("open_mpi", "openmpi"):
            if name in names and shutil.which(compiler := f"mpicc.{flavour}"):
                options = {"output": f"allreduce-{flavour}", "compiler": compiler}
                programs.append(build("allreduce.cpp", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX", **options))
        for program in programs:
            shutil.copy(program, folder / "programs")
        # Only files of the guest's root are cached there.
        with tempfile.NamedTemporaryFile(dir="/var/tmp") as large:
            large.truncate(160 * MIB)
            os.chmod(large.name, 0o644)
            seconds = 1500 + 60 * REPEATS
            command = ["env", f"LARGE_FILE={large.name}", f"REPEATS={REPEATS}", "bash", "scenarios.sh", *names]
            options = [*GUESTS[guest], "--timeout", seconds]
            return folder, run(SLURM_VM, *options, folder, "--", *command, timeout=seconds + 300)

    return run_guest


@pytest.fixture
def job(request, boot):
    guest, name = request.param.split("/")
    folder, result = boot(guest)
    print(result.stdout, result.stderr)
    if "built without cgroup v1" in result.stderr:
        pytest.skip("the guest's kernel has no cgroup v1, as Debian 13's has not")
    assert (folder / name / "status").exists(), "the scenario did not finish"
    found = Scenario(folder / name)
    print(found.out, found.err)
    return found


@scenario("v2/straw", "v1/straw*")
def test_a_kill_under_srun_is_explained(job, request):
    report = job.report
    assert report["outcome"] == "oom_killed"
    assert report["limit"] == {
        **report["limit"],
        "bytes": 256 * MIB,
        "source": f"cgroup-{request.node.callspec.id[:2]}",
    }
    assert report.crossed("format_report") and report.held("load_table") == pytest.approx(225, abs=3)
    assert 0.95 <= report.explained <= 1.05 and 260 < report["advice"]["need_bytes"] / MIB < 280
    assert job.err.count("OUT OF MEMORY") == 1 and "format_report" in job.err and "Out Of Memory" in job.err
    assert re.fullmatch(r"memtrace-\d+\.0\.[ab]\.zst", *job.traces)


@scenario("v2/workers", "v2/copy_on_write*", "v2/tmpfs", "v2/fragments*")
def test_the_ledger_reconciles_on_cgroup_v2(job):
    finding, holder, least = {
        "workers": ("many-workers", "decode_batch", 225),
        "copy_on_write": ("copy-on-write", "kind=copy_on_write", 80),
        "tmpfs": ("shared-memory", "kind=shared_memory", 210),
        "fragments": ("allocator-retention", "kind=allocator_free", 150),
    }[job.folder.name]
    report = job.report
    assert report["outcome"] == "oom_killed" and 0.95 <= report.explained <= 1.05
    assert finding in report.findings and report.held(holder) > least


@scenario("v2/ranks")
def test_each_node_has_one_trace_and_the_verdict_comes_while_ranks_hang(job):
    assert sorted(job.out.splitlines()) == [f"{rank} saw it" for rank in range(4)]
    assert job.err.count("OUT OF MEMORY") == 1 and "(rank 3)" in job.err
    assert re.fullmatch(r"run-(\d+)\.0\.a\.zst run-\1\.0\.b\.zst", " ".join(job.traces))
    report = job.report
    assert [(each["host"], each["outcome"]) for each in report["domains"]] == [("b", "oom_killed"), ("a", "completed")]
    assert report.crossed("build_index") and report["advice"]["mem_bytes"] > 500 * MIB
    assert re.search(r"Ranks rank node peak RSS end command 3 b \d+ MiB OOM-killed", job.text)


@scenario("v2/mpich*", "v2/open_mpi*")
def test_mpi_ranks_find_each_other(job):
    need("mpicc.mpich" if job.folder.name == "mpich" else "mpicc.openmpi")
    assert job.status == "0\n" and "3 ranks, sum 3\n" in job.out
    domains = job.report["domains"] or [job.report]
    assert {domain["outcome"] for domain in domains} == {"completed"}
    assert sum("allreduce" in process["command"] for domain in domains for process in domain["processes"]) == 3


@scenario("v2/pty*")
def test_a_pseudo_terminal(job):
    assert "on a terminal" in job.out and job.status == "7\n" and job.report["outcome"] == "failed"


@scenario("v2/cancelled")
def test_scancel_at_three_quarters_of_the_limit_is_not_memory(job):
    assert job.out == "USR1\n" and job.report["outcome"] == "signaled"
    message = job.report.findings["not-memory"]
    assert "SIGTERM" in message and "slurmstepd" in message and "time limit:" not in message
    assert 45 <= int(re.search(r"never fell below (\d+) MiB", message)[1]) <= 66


@scenario("v2/cancelled_below_shell*")
def test_scancel_of_a_command_below_the_batch_shell_leaves_a_trace(job):
    assert "not reached" not in job.out and job.report.held("fill_block") == pytest.approx(20, abs=1)
    assert job.report["crossing"] is None and {"stopped-from-outside", "not-memory"} & set(job.report.findings)


@scenario("v2/time_limit*")
def test_the_early_signal_and_the_time_limit_reach_the_job(job):
    assert job.out == "USR1\n" and "DUE TO TIME LIMIT" in job.err
    assert job.report["outcome"] == "signaled" and "SIGTERM" in job.report.findings["not-memory"]
    assert "time limit" in job.report.findings["not-memory"]


@scenario("v2/ignored_directive*")
def test_a_directive_with_a_blank_is_quoted_and_corrected(job):
    for message in " ".join(job.err.split("OUT OF MEMORY")[0].split()), job.report.findings["ignored-sbatch"]:
        assert '"# SBATCH --mem=16GB"' in message and '"#SBATCH --mem=16GB"' in message and "=1G" not in message
    assert job.report["limit"]["bytes"] == 100 * MIB and job.report["findings"][0]["id"] == "ignored-sbatch"
    assert "hunter2" not in report_text("--dump", *job.folder.glob("*.zst"))


@scenario("v2/gpu_request*")
def test_a_request_per_gpu_without_a_unit(job):
    assert "--mem-per-gpu=64G" in job.report.findings["limit-mismatch"]


@scenario("v2/brief_spike*", "v1/brief_spike*")
def test_a_spike_between_polls_and_a_request_that_is_too_large(job):
    findings, slurm_saw_it = job.report.findings, int(job.out) > 200 * MIB
    assert job.report.peak > 200 and "--mem=250M" in findings["over-requested"]
    if releases()["slurm"] >= (24, 11):
        assert slurm_saw_it and "polling-missed-peak" not in findings
    else:
        assert "every 30 s" in findings["polling-missed-peak"]


def read_by_memtrace(text, folder):
    """The time limit in minutes, and the lines that it says have cost the job its memory."""
    env = slurm_job(SLURM_MEM_PER_NODE=100)
    (spool := folder / f"job{env['SLURM_JOB_ID']}").mkdir()
    (script := spool / "slurm_script").write_text(text)
    run("sh", "-c", 'SLURM_TASK_PID=$$ "$1" -o trace.zst true; :', script, MEMTRACE, env=env, cwd=spool)
    end = int(re.search(r"end_unix_s\D+(\d+)", report_text("--dump", spool / "trace.zst"))[1])
    messages = [finding["message"] for finding in report_json(spool / "trace.zst")["findings"]]
    lost = [int(re.search(r"line (\d+)", message)[1]) for message in messages if "so the job got" in message]
    return end and (end - int(script.stat().st_mtime)) // 60, lost


def minutes_of(time):
    if time == "UNLIMITED":
        return 0
    days, hours, minutes = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):00", time).groups("0")
    return (int(days) * 24 + int(hours)) * 60 + int(minutes)


@scenario("v2/generated_scripts*")
def test_scripts_are_read_as_sbatch_reads_them(job, tmp_path):
    granted = []
    for line in job.out.splitlines():
        text, request_line = batch_scripts.generate(int(re.search(r" Command=\S*/(\d+) ", line)[1]))
        granted.append(re.search(r" MinMemory\w+=(\d+)M", line)[1] == str(batch_scripts.MEMORY_MIB))
        truth = minutes_of(re.search(r" TimeLimit=(\S+)", line)[1]), [] if granted[-1] else [request_line]
        assert read_by_memtrace(text, tmp_path) == truth, text
    print(f"sbatch took {len(granted)} of {SCRIPTS} scripts, and gave {sum(granted)} their memory")
    assert min(granted.count(True), granted.count(False)) > SCRIPTS / 5


@scenario("v2/page_cache")
def test_cache_at_the_limit_is_not_use(job):
    assert job.report["outcome"] == "completed" and job.report.peak < 30 and "cache-not-usage" in job.report.findings


@scenario("v2/huge_pages*", "v1/huge_pages*")
def test_huge_pages_outside_the_limit_are_not_blamed(job):
    assert len(job.traces) == 3
    for report in map(report_json, job.folder.glob("*.zst")):
        assert report.crossed("hold") and report.held("hold") > 110 and 0.95 <= report.explained <= 1.05
        assert report.held("map_huge_pages") == 0 and "64 MiB in explicit huge pages" in " ".join(report["notes"])


@since("linux", 6, 7)
@scenario("charging/huge_pages*")
def test_huge_pages_that_are_charged_are_a_holder(job):
    assert len(job.traces) == 3
    for report in map(report_json, job.folder.glob("*.zst")):
        held = [holder["resident_bytes"] for holder in report["peak"]["holders"] if "huge pages" in holder["label"]]
        assert held == [64 * MIB] and report.crossed("hold") and 0.95 <= report.explained <= 1.05
        assert "huge pages" not in " ".join(report["notes"])


@scenario("v2/array*")
def test_an_array(job):
    assert re.fullmatch(r"memtrace-(\d+)_1\.batch\.[ab]\.zst memtrace-\1_2\.batch\.[ab]\.zst", " ".join(job.traces))
    assert re.search(r"\d+_2\.batch .* OUT OF MEMORY .* \d+_1\.batch .* completed", job.text)


@scenario("v2/auto_module")
def test_the_auto_module_follows_srun(job):
    need_lmod()
    assert job.out == "piped\n"
    steps = {name.split(".", 1)[1]: report_json(job.folder / name) for name in job.traces}
    assert sorted(steps)[:2] == ["0.a.zst", "0.b.zst"] and len(steps) == 4
    for step in steps["0.a.zst"], steps["0.b.zst"]:
        assert step["outcome"] == "completed" and step.held("fill_block") == pytest.approx(30, abs=1)
    assert "not-memory" not in steps["batch.a.zst"].findings
    assert job.report.crossed("build_index")


@scenario("v2/auto_last_command*")
def test_the_auto_module_when_the_kill_ends_the_job(job):
    need_lmod()
    assert job.report.crossed("format_report") and job.report.held("load_table") == pytest.approx(225, abs=3)


@scenario("v2/export_none*")
def test_the_recipes_for_a_job_that_exports_nothing(job):
    need_lmod()
    for name, count in ("recipe", 1), ("without", 0), ("by_path", 1):
        steps = [report_json(path).held("fill_block") for path in job.folder.glob(f"{name}/*.0.?.zst")]
        assert steps == [pytest.approx(30, abs=1)] * count and Scenario(job.folder / name).err == "", name


@scenario("v2/batch_and_step*", "v1/batch_and_step*")
def test_traces_that_share_the_jobs_cgroup_are_merged(job):
    report = job.report
    assert len(job.traces) == 2 and len(report["domains"]) == 1
    assert report["outcome"] == "oom_killed" and 255 <= report.peak <= 261 and report.explained <= 1.05
    assert report.held("fill_block") == pytest.approx(100, abs=3) and report.held("load_table") > 95


@scenario("v2/throttled")
def test_memory_high(job):
    assert job.report["outcome"] != "oom_killed" and "64 MiB" in job.report.findings["throttled"]


@scenario("v2/group_kill")
def test_a_kill_of_the_whole_step_with_the_recorder(job):
    reports = [report_json(job.folder / name) for name in job.traces]
    named = sum(report.crossed("format_report") for report in reports)
    print(f"{named} of {REPEATS} reports name the block that was being filled")
    assert len(reports) == REPEATS and named == REPEATS


@since("slurm", 24, 11)
@scenario("v2/oom_kill_step")
def test_oom_kill_step_ends_every_node_and_the_report_names_the_one_that_ran_out(job):
    report = job.report
    assert "not reached" not in job.out and len(job.traces) == 2
    assert report["domains"][0]["host"] == "b" and report.crossed("format_report"), job.text
    assert report["verdict"] in ("killed", "probably_killed") and report["advice"]["mem_bytes"] > 256 * MIB
    bystander = report_json(*job.folder.glob("*.a.zst"))
    assert bystander["crossing"] is None and "scheduler-kill" not in bystander.findings


@scenario("polling/polling_kill*")
def test_slurms_polling_kills_the_step(job):
    assert "exceeded memory limit" in job.err.lower() and len(job.traces) == REPEATS
    for report in (report_json(job.folder / name) for name in job.traces):
        assert report["findings"][0]["id"] == "scheduler-kill"
        assert (report["limit"]["source"], report["limit"]["bytes"]) == ("slurm-request", 100 * MIB)
        assert report.crossed("fill_block") and report["advice"]["mem_bytes"] > 150 * MIB


@scenario("polling/within_request*")
def test_headroom_is_against_the_request_where_no_cgroup_limits(job):
    report = job.report
    assert (report["outcome"], report["limit"]["source"]) == ("completed", "slurm-request")
    assert min(point["headroom_bytes"] for point in report["headroom"]) / MIB == pytest.approx(58, abs=4)
    assert not {"scheduler-kill", "limit-mismatch"} & set(report.findings)


@scenario("small/node_kill*")
def test_a_kill_for_the_whole_node(job):
    report = job.report
    assert (report["outcome"], report["limit"]["source"]) == ("oom_killed", "node")
    assert "node-oom" in report.findings and report.crossed("fill_block")


@scenario("v2/last_words*")
def test_the_last_words_of_a_step_are_found_in_the_batch_jobs_output(job):
    assert job.report["verdict"] == "gpu_memory" and "OUT OF GPU MEMORY" in job.err
