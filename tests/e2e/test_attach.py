"""--attach, to jobs that were started without memtrace."""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support.forge import Forge
from support.live import read_line, started, state_of, wait_for_trace, wait_until
from support.paths import MEMTRACE, PREFIX, PROGRAMS, REPORT, need
from support.pythons import NAMES, need_python
from support.recorder import find_recorder
from support.runs import MIB, limited, report_json, report_text, run
from support.scheduler import slurm_job

WATCHED = PROGRAMS / "python/watched.py"
TELL_PID = ["sh", "-c", 'echo $$; exec "$@"', "sh"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
PROCESS_WATCHED_COMMAND, ROLE_WATCHED = 18, 13
NOTE_ATTACHED, NOTE_DETACHED, NOTE_GAP = 17, 18, 19


@contextlib.contextmanager
def job(*command, limit=None, **options):
    """Gives the pid that the command prints first."""
    with started(*(limited(limit) if limit else []), *command, **options) as process:
        pid = int(read_line(process.stdout))
        try:
            yield pid
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGTERM)  # with-limit then removes its cgroup
                process.wait()


@contextlib.contextmanager
def attached(pid, trace, *flags, before=(), program=MEMTRACE, **options):
    with started(*before, program, "--attach", pid, "-o", trace, *flags, **options) as watcher:
        assert "memtrace: watching" in read_line(watcher.stderr)
        yield watcher


def finish(watcher, sent=None):
    if sent:
        watcher.send_signal(sent)
    stdout, stderr = watcher.communicate(timeout=120)
    assert (watcher.returncode, stdout) == (0, b"")
    return " ".join(stderr.decode().split())


def has_run_for(trace, seconds):
    return run(REPORT, trace).returncode == 0 and report_json(trace)["duration_s"] > seconds


def test_sigint_gives_the_present_and_leaves_the_job_as_it_was(tmp_path):
    trace = tmp_path / "trace.zst"
    with job(
        sys.executable, WATCHED, "plain", limit=2000, env=slurm_job(SLURM_STEP_ID=3, SLURM_MEM_PER_NODE=2000)
    ) as pid:
        with attached(pid, trace, env=slurm_job(SLURM_STEP_ID=9, MEMTRACE_SIGNAL="KILL@1%")) as watcher:
            wait_until(lambda: has_run_for(trace, 3))
            assert report_json(trace)["running"] and "TracerPid:\t0" in Path(f"/proc/{pid}/status").read_text()
            text = finish(watcher, signal.SIGINT)
        assert state_of(pid) in "RSD" and "memtrace" not in Path(f"/proc/{pid}/maps").read_text()
    report = report_json(trace)
    assert "was still running when memtrace let go" in text and "reaches the limit in" in text
    assert (report["verdict"], report["running"], report["step"]) == ("running", False, "3")
    assert report["limit"]["bytes"] == 2000 * MIB and report["time_to_limit_s"] > 0 and report["attached_after_s"] > 0
    assert report.explained == pytest.approx(1, abs=0.05) and "untraced" not in report.findings
    assert report.held("remember") > 10 and report.held("think") < 5
    assert report.peak - report.held("remember") > 38, "what it held before belongs to no line"
    assert "kept by `kept`" in report.findings["steady-growth"]
    assert run(REPORT, "--follow", trace).returncode == 0
    assert [(row["running"], row["requested_gib_hours"]) for row in report_json("--summary", tmp_path)["jobs"]] == [
        (False, None)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_a_kill_is_seen_in_every_python(tmp_path, name):
    trace = tmp_path / "trace.zst"
    with job(need_python(name), WATCHED, "plain", limit=150) as pid, attached(pid, trace) as watcher:
        text = finish(watcher)
    report = report_json(trace)
    assert text.count("OUT OF MEMORY") == 1 and report["processes"][0]["oom_killed"]
    if name == "3.6":
        assert "lines cannot be read by attaching" in text
    else:
        assert report["executing"][0]["thread"] == pid and report.held("remember") > 0


def test_a_temporarys_line_is_not_left_with_the_leak(tmp_path):
    trace = tmp_path / "trace.zst"
    with job(sys.executable, WATCHED, "beside_a_temporary", limit=220) as pid, attached(pid, trace) as watcher:
        finish(watcher)
    scratch = WATCHED.read_text().splitlines().index('        scratch = b"y" * 40_000_000') + 1
    assert report_json(trace).held(f"watched.py:{scratch}") < 60  # 38 MiB are its own; the leak is 130


def test_workers_are_followed_and_their_shared_pages_count_once(tmp_path):
    trace = tmp_path / "trace.zst"
    with job(sys.executable, WATCHED, "workers", limit=2000) as pid, attached(pid, trace) as watcher:
        wait_until(lambda: has_run_for(trace, 3))
        finish(watcher, signal.SIGTERM)
    report = report_json(trace)
    assert [process["parent_pid"] for process in report["processes"]] == [None, pid, pid]
    assert report.explained == pytest.approx(1, abs=0.05) and report.held("kind=thread_stacks") < 12
    assert report.held("remember") > 10


def test_a_kill_whose_cgroup_is_removed_before_its_count_is_read(tmp_path):
    trace = tmp_path / "trace.zst"
    script = "import os; print(os.getpid(), flush=True); a = b'x' * (132 << 20); input(); b = b'y' * (100 << 20)"
    command = [*limited(150), sys.executable, "-c", script]
    with started(*command) as process, attached(int(read_line(process.stdout)), trace) as watcher:
        wait_until(lambda: has_run_for(trace, 0) and report_json(trace).peak > 135)
        recorder = int(find_recorder(trace).name)
        os.kill(recorder, signal.SIGSTOP)
        try:
            process.communicate(b"\n", timeout=120)
        finally:
            os.kill(recorder, signal.SIGCONT)
        text = finish(watcher)
    report = report_json(trace)
    assert report["verdict"] == "probably_killed" and report["crossing"] and "cgroup was removed" in text, text


def test_native_growth_has_its_writer(tmp_path, build):
    trace = tmp_path / "trace.zst"
    program = build("checkpoints.c")
    with job(*TELL_PID, program, "job", 500, 25, limit=150) as pid, attached(pid, trace) as watcher:
        text = finish(watcher)
    report = report_json(trace)
    assert report["crossing"]["label"] == "anonymous mappings of checkpoints" and "steady-growth" in report.findings
    if "perf_event_open" in text:
        pytest.skip("page faults cannot be sampled here")
    assert "main" in [frame["function"] for frame in report["growth"]["written_by"]] and "being filled by" in text


@pytest.mark.parametrize("code, outcome", [(0, "completed"), (3, "failed")])
def test_it_ends_with_the_process(tmp_path, code, outcome):
    trace = tmp_path / "trace.zst"
    with started("sh", "-c", f"read line; exit {code}") as process, attached(process.pid, trace) as watcher:
        process.stdin.close()  # and it is not waited for, so any kernel shows its status
        finish(watcher)
    report = report_json(trace)
    assert (report["outcome"], report["processes"][0]["exit_code"]) == (outcome, code)
    assert report["advice"]["is_lower_bound"]


def test_it_signals_only_if_asked_to(tmp_path, build):
    trace = tmp_path / "trace.zst"
    with job(*TELL_PID, build("checkpoints.c"), "job", 500, 20, 85, limit=150) as pid:
        run(MEMTRACE, "--attach", pid, "--signal", "USR1@60%", "-o", trace)
    assert [sent["pid"] for sent in report_json(trace)["early_signal"]["sent"]] == [pid]


def test_the_recorder_does_not_outlast_a_killed_launcher(tmp_path):
    trace = tmp_path / "trace.zst"
    with started("cat") as process, attached(process.pid, trace) as watcher:
        watcher.kill()
        wait_for_trace(trace)
        assert process.poll() is None and report_json(trace)["verdict"] == "incomplete"


@pytest.fixture
def open_prefix():
    """An installation and a folder that another user can use."""
    if os.geteuid():
        pytest.skip("it takes root to be two users")
    need("setpriv")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(shutil.copytree(PREFIX, f"{folder}/prefix"))


def test_another_users_process_is_refused(open_prefix):
    with started("cat") as process:
        result = run(*NOBODY, open_prefix / "bin/memtrace", "--attach", process.pid, cwd=open_prefix.parent)
    assert result.returncode == 1 and f"process {process.pid} belongs to another user (root)" in result.stderr
    assert not list(open_prefix.parent.glob("*.zst"))


def test_a_process_that_is_not_dumpable_has_its_size_and_a_note(open_prefix):
    code = (
        "import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); a = b'x' * 50_000_000; print(os.getpid()); input()"
    )
    trace, options = open_prefix.parent / "trace.zst", {"cwd": open_prefix.parent}
    with (
        job(*NOBODY, "/usr/bin/python3", "-uc", code, **options) as pid,
        attached(pid, trace, before=NOBODY, program=open_prefix / "bin/memtrace", **options) as watcher,
    ):
        wait_until(lambda: has_run_for(trace, 0.5))
        assert "is not dumpable" in finish(watcher, signal.SIGINT)
    assert report_json(trace).held("kind=other_processes") > 47


def test_what_cannot_be_attached_to(tmp_path):
    with started("true") as ended:
        wait_until(lambda: state_of(ended.pid) == "Z")
        cases = [
            ([ended.pid], 1, "has already ended"),
            ([2**22 + 1], 1, "there is no process 4194305"),
            *(([text], 2, "is not one process id") for text in ("", "0", "-1", "python", "12 13", "9" * 30)),
            ([os.getpid(), "ls"], 2, "no command"),
            ([os.getpid(), "--sample", "0"], 2, "sees no allocations"),
        ]
        for words, status, cause in cases:
            result = run(MEMTRACE, "--attach", *words, cwd=tmp_path)
            assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_end_that_was_not_seen_is_neither_a_success_nor_a_kill(tmp_path):
    forge = Forge(job={"step": "0"}).record("note", code=NOTE_ATTACHED, count=7200 * 10**6)
    forge.record("process", id=2, pid=100, replaces=1, flags=PROCESS_WATCHED_COMMAND, command="python job.py")
    forge.record("note", code=NOTE_GAP, count=2)
    for second in range(1, 6):
        forge.record("reading", time_us=second * 10**6, used_bytes=50 * second * MIB)
    path = forge.record("end", time_us=5_100_000, process=2, kind=2).save(tmp_path / "trace")
    report, text = report_json(path), " ".join(report_text(path).split())
    assert (report["outcome"], report["verdict"], report["findings"]) == ("unknown", "ended", [])
    assert text.startswith("ENDED") and "had run for 2 h" in text and "ptrace_scope" in text


def test_a_leak_that_was_caught_for_only_a_while_is_still_one_leak(read):
    forge = Forge(limit=2000).record("note", code=NOTE_ATTACHED, count=10**6)
    for step in range(1, 41):
        forge.site("remember", ROLE_WATCHED)
        forge.sites["mappings"] = 2
        if step == 1:
            forge.record("site", id=2, role=ROLE_WATCHED, label="anonymous mappings of python")
        sizes = {"remember": 5 * min(step, 32), "mappings": 40 + 5 * max(step - 32, 0)}
        forge.snapshot(step, {name: (size, 0, 0) for name, size in sizes.items()})
        forge.record("usage", process=1, anonymous_bytes=5 * step * MIB, data_bytes=5 * step * MIB)
    report = read(forge.record("note", code=NOTE_DETACHED))
    assert "remember grew by 5 MiB a second" in report.findings["steady-growth"]
