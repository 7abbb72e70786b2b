"""Reports on a job that is still running."""

import fcntl
import json
import os
import select
import subprocess
import time

import pytest

from support.forge import Forge
from support.paths import REPORT
from support.runs import report_json, report_text, run
from support.terminals import OnTerminal, wait_for


def following(*arguments):
    return subprocess.Popen([REPORT, "--follow", *arguments], stdout=subprocess.PIPE, text=True)


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("rate", "outlook"),
    [(2, "leaves 136 MiB of headroom. At the present rate it reaches the limit in 68 s."), (0, "is not rising")],
)
def test_the_verdict_gives_the_headroom_and_the_time_left(tmp_path, rate, outlook):
    forge = Forge()
    for second in range(51):
        forge.snapshot(second, {"load": 20, "leak": (rate * second, rate * second, second)})
    path = forge.save(tmp_path / "growing.trace")
    with path.open() as recorder:
        fcntl.flock(recorder, fcntl.LOCK_EX)
        text, report = words(report_text(path)), report_json(path)
    assert text.startswith("RUNNING") and outlook in text
    assert report["running"] and report["outcome"] == "unknown"
    assert report["time_to_limit_s"] == (68 if rate else None)
    assert report_text(path).startswith("INCOMPLETE")


def test_a_job_on_another_node_is_running_though_its_lock_is_not_seen(tmp_path, build):
    shim = build("cluster_storage.c", "-shared", "-fPIC")

    def is_running(silence, **options):
        forge = Forge(host="another-node", start=time.time() - 100 - silence).snapshot(100, {"load": 20})
        return json.loads(report_text("--json", forge.save(tmp_path / "far.trace"), **options))["running"]

    on_gpfs = {"LD_PRELOAD": shim, "ASAN_OPTIONS": "verify_asan_link_order=0"}
    assert is_running(0, env=on_gpfs) and not is_running(90, env=on_gpfs) and not is_running(0)


def test_follow_logs_until_the_job_ends(running):
    assert words(report_text(running.trace)).startswith("RUNNING rebuilt wait is still running")
    with following(running.trace) as log, following("--json", running.trace) as objects:
        assert log.stdout.readline().startswith("RUNNING") and json.loads(objects.stdout.readline())["running"]
        running.stdin.write(b"\n" * 15)
        assert any("cache_result (30 MiB)" in line for line in iter(log.stdout.readline, ""))
        running.stdin.close()
        last = json.loads(objects.stdout.readlines()[-1])
        assert "\nCOMPLETED" in "\n" + log.stdout.read()
    assert (log.returncode, objects.returncode, last["outcome"], last["running"]) == (0, 0, "completed", False)


def test_follow_redraws_a_terminal_and_rewrites_a_page(running, tmp_path):
    page = tmp_path / "job.html"
    terminal = OnTerminal(REPORT, "--follow", rows=8, cwd=tmp_path)
    with following("--html", page, running.trace) as writer:
        terminal.read_until(b"\x1b[2J", count=2)
        first = terminal.screen.split(b"\x1b[2J")[1]
        assert b"RUNNING" in first and first.count(b"\n") == 7
        wait_for(page.exists)
        assert 'http-equiv="refresh"' in page.read_text()
        running.stdin.close()
        assert terminal.finish() == 0 and b"COMPLETED" in terminal.screen.split(b"\x1b[2J")[-1]
        writer.wait(60)
    assert writer.returncode == 0 and "<h1>COMPLETED" in page.read_text() and '"refresh"' not in page.read_text()


def test_follow_ends_with_its_reader(running):
    with following(running.trace) as log:
        log.stdout.readline()
        log.stdout.close()
        assert log.wait(60) == 0 and running.poll() is None


def test_follow_on_a_finished_trace_is_the_usual_report(staged):
    assert report_text("--follow", staged) == report_text(staged)


def test_one_warning_names_the_growing_holder(running):
    for _ in range(60):
        running.stdin.write(b"\n")
        time.sleep(0.1)
        if select.select([running.stderr], [], [], 0)[0]:
            break
    running.stdin.write(b"\n\n")
    running.stdin.close()
    warnings = [line for line in running.stderr.read().decode().splitlines() if "memtrace: warning" in line]
    assert len(warnings) == 1 and "headroom is down to" in warnings[0] and "cache_result is growing" in warnings[0]


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="a sanitized report does not limit its memory")
def test_a_warning_that_needs_too_much_memory_has_the_figures_and_the_line(tmp_path):
    forge = Forge()
    forge.record("code", id=1, process=1, function="fit", file="/home/ada/train.py")
    for number in range(2, 4001):
        forge.record("code", id=number, process=1, function=f"{number:08000}", file="/env/site-packages/library.py")
    forge.record("frame", id=1, language=1, owner=1, position=7).record("frame", id=2, caller=1, language=1, owner=2)
    forge.record("executing", process=1, thread=100, stack=2, state=1)
    path = forge.snapshot(1, {}, extra=240).save(tmp_path / "wordy.trace")
    result = run(REPORT, "--warning=16 MiB are left", path)
    expected = f"memtrace: warning: 16 MiB are left: the job is at train.py:7 fit. Details: memtrace-report {path}\n"
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize(("is_listed", "threads"), [(True, {100, 101}), (False, {100})], ids=["no time", "it ended"])
def test_a_thread_that_the_last_look_did_not_read(read, is_listed, threads):
    forge = Forge().snapshot(1, {"load": 200}).executing("wait")
    forge.record("executing", process=1, thread=101, stack=forge.site("load"), state=1)
    forge.snapshot(2, {"load": 250}).executing("wait")
    if is_listed:
        forge.record("executing", process=1, thread=101)
    assert {thread["thread"] for thread in read(forge.snapshot(3, {"load": 255}).kill())["executing"]} == threads


@pytest.mark.parametrize(("size", "words"), [(2, "load holds the most, 200 MiB"), (30, "log is growing, and holds 30")])
def test_a_warning_blames_no_small_holder(tmp_path, size, words):
    forge = Forge()
    for step in 1, 2, 3:
        forge.snapshot(step, {"load": 200, "log": (size * step / 3, 2 * size, 1)})
    with forge.save(tmp_path / "small.trace").open("rb") as recorder:
        fcntl.flock(recorder, fcntl.LOCK_EX)
        assert words in report_text("--warning", recorder.name)


def test_the_binaries_that_a_warning_reads_do_not_count_against_it(trace, build):
    program = build("jobs.c", output="padded")
    with program.open("ab") as file:
        file.truncate(64 << 20)
    job = trace(program, "leak", limit=100)
    assert "remember_row is growing" in report_text("--warning", job.trace)
