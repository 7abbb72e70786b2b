"""--summary: its rows, its totals and its four formats."""

import csv
import io
import json
import os
import re
import select
import signal
import time

import pytest

from support.forge import Forge
from support.paths import REPORT, ROOT, need_tool
from support.runs import MIB, report_text, run
from support.terminals import OnTerminal

GIB = 1024 * MIB
HOUR = 3600
START = 1_700_000_000


def step(job_id, peak, hours=1, request=4096, limit=None, start=0, user="ada", **job):
    """Sizes are in MiB. A step with a limit of its own has its own cgroup."""
    job = {"job_id": str(job_id), "job_name": "fit", "step": "batch", "node": "n1", **job}
    job |= {"request_basis": 1} | dict.fromkeys(("request_bytes", "request_each_bytes"), (limit or request) * MIB)
    cgroup = f"/slurm/{job_id}" + (f"/{job['step']}" if limit else "")
    forge = Forge(limit or request, job=job, start=START + start * HOUR, user=user, cgroup=cgroup)
    return forge.snapshot(0, {"load": 1}).snapshot(1, {"load": peak}).snapshot(hours * HOUR, {"load": peak})


def leak(job_id, **options):
    forge = step(job_id, 1, hours=0.001, request=1024, **options)
    for second in range(11, 51):
        forge.snapshot(second, {"remember": (25 * (second - 10),) * 2 + (100 * second,)})
    return forge.kill()


def save(folder, *forges):
    folder.mkdir(parents=True, exist_ok=True)
    return [forge.save(folder / f"memtrace-{number}.zst") for number, forge in enumerate(forges)]


def summary(*arguments):
    return json.loads(report_text("--summary", "--json", *arguments))


def row_of(folder, *forges):
    save(folder, *forges)
    (row,) = summary(folder)["jobs"]
    return row


@pytest.fixture
def site(tmp_path):
    tasks = [step(20 + n, 1024, start=1, array_job_id="20", array_task=str(n), job_name="sweep") for n in (1, 2)]
    first = step(1, 1024, 2, account="physics", partition="long")
    save(tmp_path / "ada", first.exit(), *(task.exit() for task in tasks))
    save(tmp_path / "bo/deep", leak(30, user="bo", start=2), step(31, 2048, user="bo", start=3).exit(3))
    return tmp_path


def test_one_row_for_each_job_or_task_and_the_totals(site):
    found = summary(site)
    assert [row["id"] for row in found["jobs"]] == ["1", "20_1", "20_2", "30", "31"]
    first, _, _, killed, failed = found["jobs"]
    assert first == first | {"user": "ada", "account": "physics", "partition": "long", "job_name": "fit", "cause": None}
    assert first == first | {"outcome": "completed", "request_bytes": 4 * GIB, "peak_bytes": GIB, "unused_gib_hours": 6}
    assert first["advice"]["basis"] == "measured" and GIB < first["advice"]["mem_bytes"] < 1.3 * GIB
    assert killed == killed | {"outcome": "oom_killed", "cause": "steady-growth", "advice": None, "account": None}
    assert "remember" in killed["holder"] and "remember" in killed["message"] and not failed["out_of_memory"]
    totals = found["totals"]
    assert [(each["cause"], each["jobs"]) for each in totals["by_cause"]] == [("steady-growth", 1)]
    assert [(each["user"], round(each["unused_gib_hours"])) for each in totals["by_user"]] == [("ada", 12), ("bo", 2)]
    assert [(each["job_name"], each["jobs"]) for each in totals["by_job_name"]] == [("fit", 3), ("sweep", 2)]


def test_the_text(site):
    text = " ".join(report_text("--summary", site).split())
    assert re.search(
        r"1 ada fit completed 4 GiB 1 GiB 1200M .* 30 bo fit OUT OF MEMORY 1 GiB 1 GiB steady-growth", text
    )
    assert "5 jobs in 5 traces; 1 ran out of memory. Of 20 GiB-hours asked for, 14 (70%) were never used." in text
    assert re.search(
        r"by cause jobs cause 1 steady-growth .* by user .* 12 16 75% 3 0 ada .* by job name .* sweep", text
    )
    assert "The last 2 jobs" in (short := report_text("--summary", "--top", 2, site)) and "20_2" not in short


def test_the_csv_has_the_jsons_rows(site):
    rows = list(csv.DictReader(io.StringIO(report_text("--summary", "--format", "csv", site)), strict=True))
    for row, expected in zip(rows, summary(site)["jobs"], strict=True):
        advice = expected.pop("advice") or {}
        expected |= {f"advice_{key}": advice.get(key) for key in ("mem_bytes", "is_lower_bound", "basis")}
        assert row.keys() == expected.keys()
        for key, value in expected.items():
            is_text = value is None or isinstance(value, str)
            assert row[key] == (value or "") if is_text else float(row[key]) == pytest.approx(float(value), abs=0.01)


def test_prometheus_accepts_the_gauges_whatever_the_names_and_their_number_is_bounded(site):
    names = ['a"b\\c\nd', "\udcff", "\\xff", "(other)", "x" * 200 + "1" + "x" * 200, "x" * 200 + "2" + "x" * 200, "=1"]
    save(site / "odd", *(step(100 + n, 1024, 9, user=name, job_name=name).exit() for n, name in enumerate(names)))
    save(site / "many", *(step(200 + n, 1024, user=f"u{n}", job_name=f"j{n}").exit() for n in range(50)))
    text = report_text("--summary", "--format", "prometheus", site)
    series = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    values = {name: float(value) for name, value in series}
    assert len(values) == len(series) and values['memtrace_out_of_memory_jobs{cause="steady-growth"}'] == 1
    for label in "user", "job_name":
        parts = [value for name, value in values.items() if name.startswith(f"memtrace_{label}_unused_byte_seconds")]
        assert len(parts) <= 21 and sum(parts) == pytest.approx(values["memtrace_unused_byte_seconds"])
    assert values["memtrace_unused_byte_seconds"] == pytest.approx((14 + 7 * 27 + 50 * 3) * GIB * HOUR, rel=0.001)
    assert '"\'=1"' in report_text("--summary", "--format", "csv", site)
    checked = run(need_tool("promtool", "promtool"), "check", "metrics", input=text)
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")


def test_a_node_counts_once_and_for_as_long_as_the_job(tmp_path):
    steps = step(1, 3072, step="0", start=1), step(1, 1024, step="0", start=1, node="n2")
    row = row_of(tmp_path, step(1, 3072, 2).exit(), *(each.exit() for each in steps))
    assert (row["node_count"], row["trace_count"], row["requested_gib_hours"], row["unused_gib_hours"]) == (2, 3, 16, 8)


@pytest.mark.parametrize(("start", "peak"), [(0, 2), (1, 1)])
def test_steps_add_up_only_if_they_ran_side_by_side(tmp_path, start, peak):
    steps = step(1, 1024, limit=2048, step="0"), step(1, 1024, limit=2048, step="1", start=start)
    assert row_of(tmp_path, step(1, 2, 2).exit(), *(each.exit() for each in steps))["peak_bytes"] == peak * GIB


def test_a_requeued_job_is_one_row_and_its_wait_in_the_queue_is_free(tmp_path):
    row = row_of(tmp_path, step(1, 1024).exit(signal=15), step(1, 2048, restart=1, start=50).exit())
    assert (row["attempts"], row["outcome"], row["duration_s"], row["unused_gib_hours"]) == (2, "completed", 7200, 5)


def test_traces_of_the_first_release_and_from_outside_a_scheduler():
    fixture = ROOT / "tests/fixtures/python-kill.zst"
    (row,) = summary(fixture)["jobs"]
    assert row["user"] == fixture.owner() and row["out_of_memory"] and row["program"].startswith("python")


def test_an_unreadable_trace_is_counted_and_skipped(site):
    for number in range(12):
        (site / f"ada/memtrace-bad{number}.zst").write_bytes(b"x" * number)
    (site / "ada/data.zst").write_text("no trace, and not named like one")
    result = run(REPORT, "--summary", "--json", site)
    totals = json.loads(result.stdout)["totals"]
    assert (result.returncode, totals["jobs"], totals["unreadable_traces"]) == (0, 5, 12)
    assert "memtrace-bad0.zst is empty; it is left out" in result.stderr and "2 more traces" in result.stderr
    assert run(REPORT, "--summary", site / "ada/memtrace-bad1.zst").returncode == 1


def test_since_and_job_choose_whole_jobs(tmp_path):
    paths = save(tmp_path, step(1, 100).exit(), step(2, 100, step="0").exit(), step(2, 100).exit())
    for path, days in zip(paths, (8, 8, 6), strict=True):
        os.utime(path, (time.time() - days * 24 * HOUR,) * 2)
    for arguments in ["--since", "7d"], ["--job", "2"], ["--since=7d", tmp_path]:
        assert [(row["id"], row["trace_count"]) for row in summary(*arguments, tmp_path)["jobs"]] == [("2", 2)]
    assert report_text("--summary", "--since", "12h", tmp_path) == "0 jobs in 0 traces.\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--summary", 2, "--summary needs a folder"),
        ("--summary nowhere", 1, "nowhere cannot be opened"),
        ("--summary --html page.html .", 2, "--html cannot be combined with --summary"),
        ("--summary --limit 1G .", 2, "--limit cannot be combined"),
        ("--summary --since 7 .", 2, "'7' is not an age"),
        ("--format prometheus .", 2, "needs --summary"),
        ("--since 7d .", 2, "--since needs --summary"),
    ],
)
def test_mistakes(tmp_path, arguments, status, message):
    result = run(REPORT, *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


def test_progress_shows_on_a_terminal_alone(tmp_path):
    """The command is stopped for longer than progress takes to appear."""
    save(tmp_path, *(step(number, 100).exit() for number in range(1, 1000)))
    terminal = OnTerminal(REPORT, "--summary", "--top", "1", tmp_path)
    while terminal.process.poll() is None and b"traces:" not in terminal.screen:
        time.sleep(0.02)
        terminal.process.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        terminal.process.send_signal(signal.SIGCONT)
        if select.select([terminal.master], [], [], 0)[0]:
            terminal.read()
    assert terminal.finish() == 0 and re.search(rb"the traces: +\d+ of 999\r +\r", terminal.screen)
    assert run(REPORT, "--summary", tmp_path).stderr == ""
