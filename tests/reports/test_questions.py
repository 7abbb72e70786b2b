"""Questions after the fact, and the command line."""

import json
import os
import subprocess
import time

import pytest

from support.forge import Forge
from support.paths import REPORT
from support.runs import MIB, report_json, report_text, run
from support.terminals import OnTerminal


def diff(*arguments):
    return json.loads(report_text("--json", "--diff", *arguments))


def test_a_smaller_limit_leaves_the_advice_of_a_kill_as_it_is(trace, jobs):
    job = trace(jobs, "spike", limit=256)
    assert report_json("--limit", "200M", job.trace)["advice"] == pytest.approx(job.report["advice"], rel=0.02)


def test_limit_finds_what_would_have_crossed_and_when(staged):
    report = report_json("--limit", "150M", staged)
    assert report["limit"] == {"bytes": 150 * MIB, "source": "option"}
    assert report.crossed("sort") and report["crossing"]["time_s"] == 30
    assert min(point["headroom_bytes"] for point in report["headroom"]) == -30 * MIB
    assert report_json("--limit", "50", staged).crossed("load")
    assert report_json("--limit", "1G", staged)["crossing"] is None
    assert "What would cross 150 MiB, after 30 s" in report_text("--limit", "150M", staged)


def test_limit_on_a_real_job(trace, build):
    job = trace(build("rebuilt.c"))
    assert report_json("--limit", "12M", job.trace).crossed("load_table")
    assert report_json("--limit", "34M", job.trace).crossed("build_index")


@pytest.mark.parametrize(("time", "sorting"), [("20", 0), ("30s", 80), ("0:49", 80), ("1m", 0), ("29999ms", 0)])
def test_at_shows_the_holders_then(staged, time, sorting):
    report = report_json("--at", time, staged)
    assert (report.held("load", "at"), report.held("sort", "at"), report.held("sort")) == (100, sorting, 80)
    assert ("80 MiB" in report_text("--at", time, staged).split("Who held")[1].split("\n\n")[0]) == bool(sorting)


def test_pid_shows_one_process(trace, build):
    first, second = build("rebuilt.c"), build("rebuilt.c", "-DLATER", output="later")
    job = trace("sh", "-c", f"(sleep 1; {second}; true) | {first} wait")
    pids = {process["command"]: process["pid"] for process in job.report["processes"]}
    report = report_json("--pid", pids[str(second)], job.trace)
    assert report.held("load_table", "at") == pytest.approx(24, abs=1)
    assert report.held("load_table") == pytest.approx(48, abs=2)
    assert f"in pid {pids[str(second)]}" in report_text("--pid", pids[str(second)], job.trace)


def test_pid_shows_a_process_that_missed_the_jobs_peak_at_its_own(trace, build):
    first, second = build("rebuilt.c"), build("rebuilt.c", "-DLATER", output="later")
    job = trace("sh", "-c", f"{first}; {second}; true")
    pid = next(process["pid"] for process in job.report["processes"] if process["command"] == str(first))
    report = report_json("--pid", pid, job.trace)
    assert report.held("build_index", "at") == pytest.approx(16, abs=1)
    assert report.held("build_index") == pytest.approx(48, abs=1)


def test_pid_says_so_when_the_process_was_never_measured(tmp_path):
    forge = Forge().snapshot(1, {"load": 100}).record("process", id=2, pid=101, parent=1, flags=1, command="brief")
    path = forge.record("end", process=2, kind=1, peak_rss_bytes=50 * MIB).exit().save(tmp_path / "trace")
    assert "Nothing was measured" in report_text("--pid", 101, path)
    assert "Nothing was measured" not in report_text("--pid", 100, path)


def test_pid_finds_its_node(nodes):
    assert report_json("--pid", "203", nodes)["host"] == "node3"


def test_top_sets_the_rows(staged):
    one = report_text("--top", "1", staged)
    assert "load" in one and "job.py:20" not in one and "2 smaller holders" in one
    assert "smaller holder" not in report_text("--top", "3", staged)


def test_dump_prints_timestamped_records(staged):
    lines = report_text("--dump", staged).splitlines()
    assert lines[0].startswith("0.000000 header ") and lines[-1].startswith("60.000000 end process=1")
    assert f"30.000000 reading own_bytes={180 * MIB} used_bytes={184 * MIB}" in "\n".join(lines)
    staged.write_bytes(staged.read_bytes()[:-2])
    assert report_text("--dump", staged).endswith("# the trace is cut off here\n")


def test_diff_survives_a_rebuild(trace, build):
    old, new = trace(build("rebuilt.c")), trace(build("rebuilt.c", "-DLATER", output="later"))
    result = diff(old.trace, new.trace)
    rows = {row["function"]: row for row in result["holders"]}
    assert result["holders"][0] is rows["reserve_nodes"]
    assert rows["reserve_nodes"]["change_bytes"] / MIB == pytest.approx(32, abs=1)
    assert rows["load_table"]["change_bytes"] / MIB == pytest.approx(0, abs=1)
    for side, job in (("old", old), ("new", new)):
        held = sum(row[f"{side}_bytes"] for row in result["holders"])
        assert held + result[side]["unexplained_bytes"] == result[side]["bytes"] == job.report["peak"]["bytes"]
    text = report_text("--diff", old.trace, new.trace)
    assert text.startswith("MORE MEMORY") and "reserve_nodes grew most, by 32 MiB" in text
    assert report_text("--diff", new.trace, old.trace).startswith("LESS MEMORY")
    assert report_text("--diff", old.trace, old.trace).startswith("NO CHANGE")


def test_diff_follows_a_function_to_another_file_and_keeps_namesakes_apart(tmp_path):
    def save(name, holders):
        forge = Forge()
        for number, (file, function) in enumerate(holders, 1):
            forge.sites[file, function] = number
            forge.record("code", id=number, process=1, function=function, file=file)
            forge.record("frame", id=number, language=1, owner=number, position=len(name) + number)
            forge.record("site", id=number, role=1, stack=number)
        return forge.snapshot(1, holders).exit().save(tmp_path / name)

    old = save("old", {("a.py", "run"): 10, ("b.py", "run"): 20, ("a.py", "moved"): 30, ("a.py", "gone"): 40})
    new = save("newer", {("a.py", "run"): 10, ("b.py", "run"): 70, ("c.py", "moved"): 35, ("c.py", "added"): 8})
    changes = [(row["label"], row["change_bytes"] / MIB) for row in diff(old, new)["holders"]]
    assert changes == [("b.py run", 50), ("c.py added", 8), ("c.py moved", 5), ("a.py run", 0), ("a.py gone", -40)]
    text = report_text("--diff", "--top", "2", old, new)
    assert "only in the old run" in text and "3 other holders" in text and "moved" not in text


def test_diff_says_that_a_killed_run_may_need_more(staged, killed):
    assert "may need more" in report_text("--diff", staged, killed.trace)
    assert run(REPORT, "--diff", staged, "absent.zst").returncode == 1


def test_no_argument_means_the_newest_trace(tmp_path):
    result = run(REPORT, cwd=tmp_path)
    assert result.returncode == 1 and "there is no trace in this folder" in result.stderr
    for name, age in (("a", 30), ("b", 20), ("c", 40)):
        path = Forge(command=f"job-{name}").snapshot(1, {"load": 10}).exit().save(tmp_path / name)
        os.utime(path, (0, time.time() - age))
    (tmp_path / "notes.zst").write_text("newer, and no trace")
    assert "job-b finished" in report_text(cwd=tmp_path)


@pytest.mark.parametrize("options", ["", "--json", "--dump", "--format csv", "--format pprof", "--html -", "--help"])
def test_a_closed_pipe_is_quiet(staged, options):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([REPORT, *options.split(), staged], stdout=writing, stderr=subprocess.PIPE, timeout=60)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_full_disk_is_an_error(staged):
    result = run("sh", "-c", '"$0" "$1" >/dev/full', REPORT, staged)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_help_leads_with_examples():
    text = report_text("--help")
    assert text.splitlines()[2].startswith("  memtrace-report") and text.index("--html job.html") < text.index("usage:")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--limit lots", "'lots' is not a size"),
        ("--at noon", "'noon' is not a time"),
        ("--at 2h", "past the end"),
        ("--pid 7", "has no process 7"),
        ("--top 0", "above 0"),
        ("--format svg", "Choose folded, pprof, perfetto or csv"),
        ("--format html", "--html FILE"),
        ("--html --json", "needs the name of the page"),
        ("--json --format csv", "--format csv cannot be combined with --json"),
        ("--format csv --at 5", "--at cannot be combined with --format csv"),
        ("--dump --limit 1G", "--limit cannot be combined with --dump"),
        ("--follow --format folded", "--follow cannot be combined"),
        ("--diff", "needs two traces"),
        ("--store-symbols=all", "--store-symbols=quick"),
        ("--colour", "unknown option --colour"),
    ],
)
def test_usage_errors_name_their_cause(staged, options, cause):
    result = run(REPORT, *options.split(), staged)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def test_a_profile_is_not_written_to_a_terminal(staged):
    terminal = OnTerminal(REPORT, "--format", "pprof", staged)
    assert terminal.finish() == 2 and b"Send it to a file" in terminal.screen


def test_a_long_analysis_shows_progress_only_on_a_terminal(staged):
    # More than a pipe holds, so that the report is known to be reading when the pause begins.
    slow = ["sh", "-c", '(cat "$1"; sleep 0.7) | "$0" -', REPORT, staged]
    filler = Forge(limit=None)
    filler.data.clear()
    staged.write_bytes(staged.read_bytes() + filler.record("totals", site=1).data * 50_000)
    terminal = OnTerminal(*slow, streams=["stderr"], stdout=subprocess.DEVNULL)
    quiet = run(*slow)
    assert terminal.finish() == 0 and terminal.screen.startswith(b"\rReading the trace: ")
    assert terminal.screen.endswith(b" \r") and (quiet.stderr, quiet.stdout[:9]) == ("", "COMPLETED")
