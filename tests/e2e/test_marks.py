"""Marks from Python, C and a shell, and what the report makes of them."""

import os
import re
import sys

import pytest

from support.exports import csv_rows, perfetto_events
from support.forge import Forge
from support.paths import LIBRARY, MEMTRACE, PREFIX
from support.pythons import NAMES, need_python
from support.runs import MIB, report_json, report_text, run
from support.scheduler import finished_report, slurm_job

MODULE = PREFIX.resolve() / "share/memtrace/python"


def texts(report):
    return [mark["text"] for mark in report["marks"]]


def sentence(text):
    found = re.search(r"(It was killed|It was|It is|Its peak came) in .*", text)
    return found and found[0]


def test_a_kill_is_placed_in_its_epoch(trace, build):
    job = trace(build("marks.c"), "epochs", limit=280)
    assert texts(job.report) == ["start", *(f"epoch {number}" for number in range(7))]
    assert re.fullmatch(r"It was killed in epoch 6; each epoch gained 4[012] MiB\.", sentence(job.text))
    assert sentence(job.stderr) == sentence(job.text) and re.search(r"marks +\|start", job.text)
    assert job.report["progress"]["gained_bytes_per_round"] == pytest.approx(41 * MIB, abs=MIB)
    assert "steady-growth" in job.report.findings, "seven blocks are rounds only by the marks"
    slices = [event for event in perfetto_events(job.trace) if "mark" in event.get("args", {})]
    assert sorted((event["ts"], event["name"]) for event in slices) == [
        (round(mark["time_s"] * 1e6), mark["text"]) for mark in job.report["marks"]
    ]
    assert max(csv_rows(job.trace), key=lambda row: int(row["used_bytes"]))["mark"] == "epoch 6"


@pytest.mark.parametrize(
    "compiler, flags",
    [("cc", "-std=c89 -pedantic -fno-pie -no-pie"), ("c++", "-xc++ -std=c++98"), ("clang", "-std=c17 -O0")],
)
def test_the_header_needs_no_linking(trace, build, compiler, flags):
    program = build("marks.c", "-Wall", "-Wextra", "-Werror", *flags.split(), compiler=compiler)
    assert run(program).returncode == 0
    job = trace(program)
    assert job.status == 0 and texts(job.report) == ["start"]
    assert job.report["marks"][0]["pid"] == job.report["processes"][0]["pid"]
    assert (PREFIX / "include/memtrace.h").exists()


def test_a_hot_loop_is_bounded_and_loses_neither_a_rare_mark_nor_the_last(trace, build):
    job = trace(build("marks.c"), "hot")
    marks = texts(job.report)
    assert len(marks) < 1020 + 2 * job.report["duration_s"] and job.trace.stat().st_size < 50_000
    assert "rare" in marks and marks[-1] == job.report["progress"]["mark"] == "step 1000000"
    assert len(marks) + job.report["omitted_marks"] == pytest.approx(2_000_005, abs=1000)


@pytest.mark.parametrize("name", NAMES)
def test_python_marks_of_any_text(trace, name):
    code = r"""if 1:
        import os
        from memtrace import mark
        for text in "epoch 3", 7, b"\xff", "a\0b", "\udc80", "", "\u6f22" * 10**7:
            mark(text)
        if not os.fork():
            mark("child")
            os._exit(0)
        os.wait()"""
    job = trace(need_python(name), "-c", code)
    assert texts(job.report) == ["epoch 3", "7", "\ufffd", "a b", "\\udc80", "", "\u6f22" * 84 + "...", "child"]
    assert len({mark["pid"] for mark in job.report["marks"]}) == 2


def test_untraced_marks_do_nothing(tmp_path):
    code = "from memtrace import mark; mark('a'); mark('b'); print('went on')"
    direct = run(sys.executable, "-c", code, env={"PYTHONPATH": MODULE}, cwd=tmp_path)
    disabled = run(MEMTRACE, sys.executable, "-c", code, env={"MEMTRACE_DISABLE": 1}, cwd=tmp_path)
    shell = run(MEMTRACE, "--mark", "a", cwd=tmp_path)
    assert [(result.returncode, result.stdout, result.stderr) for result in (direct, disabled, shell)] == [
        (0, "went on\n", ""),
        (0, "went on\n", ""),
        (0, "", ""),
    ]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("own, expected", [("", "{}"), ("/a:/b", "/a:/b:{}"), ("{}:/a", "{}:/a")])
def test_the_jobs_own_pythonpath_comes_first(trace, own, expected):
    job = trace("printenv", "PYTHONPATH", env={"PYTHONPATH": own.format(MODULE)})
    assert job.stdout.strip() == expected.format(MODULE)
    assert set(os.listdir(MODULE)) - {"__pycache__"} == {"memtrace.py"}


def test_a_shells_marks_are_the_shells(trace, jobs):
    script = f"echo $$; {MEMTRACE} --mark -q --help; {MEMTRACE} --mark=sample liver; {jobs} spike; exit"
    job = trace("sh", "-c", script, limit=256)
    assert [(mark["pid"], mark["text"]) for mark in job.report["marks"]] == [
        (int(job.stdout), "-q --help"),
        (int(job.stdout), "sample liver"),
    ]
    assert sentence(job.text) == "It was killed in sample liver."


def test_a_batch_script_under_auto_makes_marks(tmp_path, jobs):
    script = f"export LD_PRELOAD={LIBRARY} MEMTRACE_AUTO=1 SLURM_TASK_PID=$$; {MEMTRACE} --mark one; {jobs} fits; exit"
    run("sh", "-c", script, cwd=tmp_path, env=slurm_job(SLURM_SUBMIT_DIR=tmp_path))
    assert finished_report(tmp_path)["progress"]["mark"] == "one"


def marked(rounds, marks_at, mib_at=lambda number: 20 * number, one_call=False):
    """A round every 10 s, in a heap that shows no blocks."""
    forge = Forge(limit=mib_at(rounds) + 1)
    for number in range(1, rounds + 1):
        for text in marks_at(number):
            forge.record("mark", time_us=number * 10_000_000, pid=100, text=text)
        if one_call:
            forge.executing("fit", unchanged=number > 1)
        forge.snapshot(number * 10 + 1, {"fit": (mib_at(number), mib_at(number), number)})
    return forge


@pytest.mark.parametrize(
    "marks_at, expected",
    [
        (lambda n: [f"epoch {n}", "step 1", "step 2", "check"], "epoch 12, at check; each epoch gained 20 MiB"),
        (lambda n: [f"step {n * 10}"], "step 120; each step gained 2 MiB"),
        (lambda n: [f"Epoch {n} batch {b}" for b in (0, 1)], '"Epoch 12 batch 1"; each Epoch gained 20 MiB'),
        (lambda n: [f"run SRR{n * n}"], "run SRR144; each round gained 20 MiB"),
        (lambda n: [f"loss 0.{n}"], '"loss 0.12"; each round gained 20 MiB'),
        (lambda n: [f"epoch {n}"] if n < 4 else ["test"] if n == 4 else [], "test"),
    ],
)
def test_which_marks_are_the_rounds(tmp_path, marks_at, expected):
    path = marked(12, marks_at).kill().save(tmp_path / "trace")
    assert sentence(report_text(path)) == f"It was killed in {expected}."


@pytest.mark.parametrize(
    "mib_at, expected",
    [
        (lambda n: 200, ""),
        (lambda n: 50 + 150 * (n > 6), ""),
        (lambda n: 20 * max(n - 11, 1), "; from epoch 1[23] on.*"),
    ],
)
def test_a_gain_is_given_only_where_it_is_steady(tmp_path, mib_at, expected):
    path = marked(20, lambda n: [f"epoch {n}"], mib_at).kill().save(tmp_path / "trace")
    assert re.fullmatch(rf"It was killed in epoch 20{expected}\.", sentence(report_text(path)))


@pytest.mark.parametrize(
    "text, finding", [(None, "too-big"), ("epoch {}", "steady-growth"), ("shard {}/12", "too-big")]
)
def test_marks_decide_between_leak_and_load(read, text, finding):
    report = read(marked(10, lambda n: [text.format(n)] if text else [], one_call=True).kill())
    assert finding in report.findings and (report["advice"] is None) == (finding == "steady-growth")


@pytest.mark.parametrize(
    "kept_at, finding",
    [(lambda n: 15 * n, "steady-growth"), (lambda n: 15, "too-big"), (lambda n: 0, "unclear-growth")],
)
def test_under_marks_a_collected_heap_leaks_only_what_survives(read, kept_at, finding):
    forge = Forge(limit=241)
    for number in range(1, 13):
        forge.record("mark", time_us=number * 10_000_000, pid=100, text=f"epoch {number}")
        forge.record("heap", time_us=number * 10_000_000, process=1, kept_bytes=kept_at(number) << 20)
        forge.snapshot(number * 10 + 1, {"x_cgo_mmap": (20 * number, 20 * number, number)})
    assert list(read(forge.kill()).findings) == [finding]


def test_an_earlier_commands_mark_does_not_place_a_later_kill(read):
    forge = Forge().record("process", id=2, pid=200, parent=1, flags=1, command="prepare")
    forge.record("mark", pid=200, text="epoch 9").snapshot(1, {"load": 10}).record("end", process=2, kind=1)
    report = read(forge.snapshot(5, {"load": 250}).kill())
    assert texts(report) == ["epoch 9"] and report["progress"] is None


def test_a_great_many_marks_are_thinned_by_kind(tmp_path):
    forge = Forge()
    for number in range(100_000):
        forge.record("mark", time_us=number, pid=100, text=f"step {number}" if number % 1000 else f"epoch {number}")
    report = report_json(forge.snapshot(1, {"load": 250}).kill().save(tmp_path / "trace"))
    assert sum(text.startswith("epoch") for text in texts(report)) == 100 and texts(report)[-1] == "step 99999"
    assert len(report["marks"]) <= 32768 and len(report["marks"]) + report["omitted_marks"] == 100_000
