"""--signal and MEMTRACE_SIGNAL, under real limits."""

import json
import re
import signal
import tempfile

import pytest

from support.forge import Forge
from support.paths import LIBRARY, MEMTRACE
from support.runs import MIB, limited, need_disk, report_text, run
from support.scheduler import finished_report, slurm_job


@pytest.fixture(scope="module")
def program(build):
    return build("checkpoints.c")


def receipts(output):
    """Sorted (name, signal, MiB)."""
    return sorted((name, int(number), int(at)) for name, number, at in re.findall(r"(\w+) got (\d+) at (\d+)", output))


def names(output):
    return [name for name, _, _ in receipts(output)]


def test_the_command_gets_it_once_and_goes_on(trace, program):
    job = trace(program, "job", 170, 4, limit=200, flags=["--signal", "USR1@50%"])
    ((_, number, at),) = receipts(job.stdout)
    assert job.status == 0 and number == signal.SIGUSR1 and at >= 90
    assert job.stderr.count("memtrace: sent SIGUSR1 to checkpoints") == 1
    early = job.report["early_signal"]
    (sent,) = early["sent"]
    assert (early["name"], early["percent"], early["lead_s"]) == ("SIGUSR1", 50, None)
    assert sent["handled"] and sent["used_bytes"] > 100 * MIB and sent["pid"] == job.report["processes"][0]["pid"]
    assert "SIGUSR1" in job.report.findings["early-signal"] and "over-requested" not in job.report.findings
    events = json.loads(report_text("--format", "perfetto", job.trace))["traceEvents"]
    assert [event["ts"] / 1e6 for event in events if event["name"] == "SIGUSR1 sent"] == [sent["time_s"]]


def test_a_job_that_stops_at_it_was_stopped_by_memory(trace, program):
    job = trace(program, "job", 400, 15, 85, limit=200, env={"MEMTRACE_SIGNAL": "sigusr2@80%"})
    assert job.status == 85 and receipts(job.stdout)[0][1] == signal.SIGUSR2
    assert (job.report["outcome"], job.report["verdict"]) == ("failed", "stopped_early")
    assert list(job.report.findings) == ["early-signal", "steady-growth"] and job.report["advice"] is None
    assert "STOPPED EARLY" in job.stderr


def test_it_is_off_unless_asked_for(trace, program):
    job = trace(program, "job", 180, 1, limit=200, env={"MEMTRACE_SIGNAL": ""})
    assert (job.status, job.stdout, job.report["early_signal"]) == (0, "", None)


def test_cache_does_not_count(trace):
    need_disk()
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as large:
        large.truncate(300 * MIB)
        job = trace("sh", "-c", f"cat {large.name} >/dev/null; sleep 0.3", limit=100, flags=["--signal", "TERM@50%"])
    assert max(point["cache_bytes"] for point in job.report["headroom"]) > 60 * MIB
    assert job.status == 0 and job.report["early_signal"]["sent"] == [] and "early-signal" not in job.report.findings


def test_it_follows_a_limit_that_kills_nothing(trace, program):
    job = trace(program, "job", 120, 4, flags=["--limit", "60M", "--signal", "USR1@100%"])
    assert names(job.stdout) == ["job"] and job.report["early_signal"]["sent"][0]["used_bytes"] > 60 * MIB


def test_a_time_is_the_time_to_the_limit(trace, program):
    job = trace(program, "job", 300, 20, limit=200, flags=["--signal", "USR1@2s"])
    (sent,) = job.report["early_signal"]["sent"]
    assert job.status == 137 and names(job.stdout) == ["job"]
    assert 0 < sent["time_to_limit_s"] <= 2 and "The kill came" in job.report.findings["early-signal"]


def test_the_start_of_a_program_is_no_rise_to_the_limit(trace, program):
    job = trace("sh", "-c", f"{program} job 50 0; {program} job 50 0; sleep 2", limit=200, flags=["--signal", "HUP@2h"])
    assert job.status == 0 and job.report["early_signal"]["sent"] == []


def test_a_command_with_no_handler_dies_of_it(trace, program):
    job = trace(program, "deaf", 400, 5, limit=200, flags=["--signal", "15@50%"])
    assert job.status == 128 + signal.SIGTERM and "which has no handler" in job.stderr
    assert job.report["verdict"] == "stopped_early" and "died of it" in job.report.findings["early-signal"]


def test_a_script_with_no_trap_is_passed_over_for_its_program(trace, program):
    job = trace("sh", "-c", f"{program} job 150 4 | cat; echo end", limit=200, flags=["--signal", "USR1@50%"])
    assert job.status == 0 and names(job.stdout) == ["job"] and job.stdout.endswith("end\n")


def test_a_script_with_a_trap_is_the_only_one_to_get_it(trace, program):
    script = f"trap 'echo shell got 10 at 0' USR1; {program} job 150 4"
    assert names(trace("sh", "-c", script + "; :", limit=200, flags=["--signal", "USR1@50%"]).stdout) == ["shell"]


def test_each_task_that_asked_gets_it_once(tmp_path, program):
    script = f"""
        {MEMTRACE} --signal USR1@40% {program} a 60 10 &
        {MEMTRACE} --signal USR2@40% {program} b 1 40 &
        {MEMTRACE} {program} c 60 10
        wait"""
    result = run(*limited(200), "sh", "-c", script, cwd=tmp_path, env=slurm_job(SLURM_STEP_ID=0))
    assert [(name, number) for name, number, _ in receipts(result.stdout)] == [("a", 10), ("b", 12)]
    assert len(finished_report(tmp_path)["early_signal"]["sent"]) == 2 and result.stderr.count("memtrace: sent") == 1


def run_script(folder, lines, request="USR1@50%"):
    """As a batch script that has loaded memtrace/auto."""
    start = f"export LD_PRELOAD={LIBRARY} MEMTRACE_AUTO=1 MEMTRACE_SIGNAL={request} SLURM_TASK_PID=$$"
    result = run(*limited(200), "sh", "-c", f"{start}\n{lines}", cwd=folder, env=slurm_job(SLURM_SUBMIT_DIR=folder))
    return result, finished_report(folder)


def test_in_a_script_helpers_are_spared_and_srun_does_not_double_it(tmp_path, program):
    (tmp_path / "srun").symlink_to(program)
    lines = (
        f"./srun srun 1 30 & {program} deaf 1 30 & helper=$!; {program} job 150 4 | cat; wait $helper; echo $?; wait"
    )
    result, report = run_script(tmp_path, lines)
    assert names(result.stdout) == ["job"] and result.stdout.endswith("\n0\n")
    assert len(report["early_signal"]["sent"]) == 1


def test_in_a_script_with_no_handler_it_goes_to_the_command_that_holds_the_memory(tmp_path, program):
    lines = f"{program} deaf 1 30 & helper=$!; {program} deaf 190 4; echo $?; wait $helper; echo $?"
    assert run_script(tmp_path, lines)[0].stdout.split() == ["138", "0"]


def test_a_launcher_in_a_traced_script_does_not_double_it(tmp_path, program):
    assert names(run_script(tmp_path, f"{MEMTRACE} {program} job 150 4")[0].stdout) == ["job"]


def test_without_a_launcher_a_bad_request_is_a_warning(tmp_path, program):
    result, report = run_script(tmp_path, f"{program} job 20 4", request="USR1@85")
    assert result.returncode == 0 and report["early_signal"] is None
    assert result.stderr.count("no signal will be sent: MEMTRACE_SIGNAL 'USR1@85' needs a unit") == 1


def test_a_kill_that_outran_it_is_said(read):
    forge = Forge().record("early_signal", pid=100, signal=10, share=850_000).snapshot(1, {"load": 100}).kill()
    assert "SIGUSR1 that was asked for was not sent" in read(forge).findings["early-signal"]


def test_a_failure_long_after_it_is_not_put_down_to_it(read):
    forge = Forge().snapshot(1, {"load": 140}).record("early_signal", pid=100, state=1, signal=10, share=500_000)
    report = read(forge.snapshot(500, {"load": 140}).exit(3))
    assert report["verdict"] == "not_memory" and report.findings["early-signal"].endswith("The job went on.")


@pytest.mark.parametrize(
    "text, cause",
    [
        *((text, "name of a signal") for text in ("", "@85%", "85%", "USR3@85%", "0@85%", "32@85%", "RTMIN+99@5%")),
        *((text, "between 0% and 100%") for text in ("USR1@0%", "USR1@101%", "USR1@%", "USR1@1.2.3%")),
        *((text, "neither a share") for text in ("USR1@", "USR1@-5%", "USR1@0s", "USR1@8G", "USR1@85%%", "USR1@nan%")),
        ("USR1", "does not say when"),
        ("USR1@85", "needs a unit"),
        ("USR1@100%", "with the kill"),
        ("B:USR1@85%", "only Slurm's"),
    ],
)
def test_a_bad_request_is_a_usage_error(tmp_path, text, cause):
    result = run(MEMTRACE, "--signal", text, "echo", "ran", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "") and f"--signal '{text}'" in result.stderr
    assert cause in result.stderr and not list(tmp_path.iterdir())


def test_a_bad_variable_is_a_usage_error_too(tmp_path):
    result = run(MEMTRACE, "echo", "ran", cwd=tmp_path, env={"MEMTRACE_SIGNAL": "USR1@185%"})
    assert (result.returncode, result.stdout) == (2, "") and "MEMTRACE_SIGNAL 'USR1@185%'" in result.stderr


@pytest.mark.parametrize(
    "text, name, percent, lead_s",
    [
        ("SIGTERM@92.5% \r", "SIGTERM", 92.5, None),
        ("rtmin+2@5m", "SIGRTMIN+2", None, 300),
        ("10@02:00", "SIGUSR1", None, 120),
    ],
)
def test_spellings(trace, text, name, percent, lead_s):
    early = trace("sleep", 0.1, flags=[f"--signal={text}"]).report["early_signal"]
    assert (early["name"], early["percent"], early["lead_s"]) == (name, percent, lead_s)
