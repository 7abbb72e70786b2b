"""--prune deletes old, finished traces, and nothing else."""

import fcntl
import os
import shutil
import socket
import time

import pytest

from support.forge import Forge
from support.paths import REPORT, ROOT, need
from support.runs import run

DAY = 86400
FIXTURE = ROOT / "tests/fixtures/c-kill.zst"


def aged(path, days=40):
    os.utime(path, (time.time() - days * DAY,) * 2, follow_symlinks=False)
    return path


def unfinished(days=40, **options):
    return Forge(start=time.time() - days * DAY, **options).snapshot(1, {"load": 10})


def old_trace(path, days=40):
    path.parent.mkdir(parents=True, exist_ok=True)
    return aged(unfinished(days).exit().save(path), days)


def prune(*arguments, age="30d"):
    return run(REPORT, "--prune", age, *arguments)


def test_old_traces_are_listed_and_then_deleted(tmp_path):
    old = [old_trace(tmp_path / name) for name in ("ada/1/memtrace-1.0.n1.zst", "run.zst")]
    young = old_trace(tmp_path / "ada/memtrace-2.0.n1.zst", 29)
    listed = prune("--dry-run", tmp_path)
    assert listed.stdout.split() == list(map(str, old)) and "would delete 2 traces" in listed.stderr
    assert all(path.exists() for path in old)
    done = prune(tmp_path)
    assert (done.returncode, done.stdout) == (0, listed.stdout) and "deleted 2 traces" in done.stderr
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "ada", tmp_path / "ada/1", young]


def test_a_compressed_trace_is_deleted(tmp_path):
    plain = old_trace(tmp_path / "memtrace-1")
    run(need("zstd"), "-q", "--rm", plain)
    assert prune(tmp_path).stdout == f"{plain}.zst\n" and not list(tmp_path.iterdir())


def test_whatever_is_not_plainly_an_old_trace_stays(tmp_path):
    folder, elsewhere = tmp_path / "traces", old_trace(tmp_path / "elsewhere/memtrace-1.zst")
    whole = old_trace(folder / "memtrace-other-ending.zst.bak").read_bytes()
    old_trace(folder / ".snapshot/memtrace-hidden.zst")
    old_trace(folder / "memtrace-read-only.zst").chmod(0o400)
    aged(old_trace(folder / "memtrace-copied-lately.zst"), 1)
    aged(old_trace(folder / "memtrace-wrong-file-time.zst", 1))
    contents = {
        "empty": b"",
        "text": b"MEMTRACE notes\n",
        "magic": b"MEMTRACE\1",
        "newer-format": b"MEMTRACE\2" + whole[9:],
        "cut-off": whole[:-2],
        "with-more": FIXTURE.read_bytes() + b"results that someone appended",
        "data": b"\x28\xb5\x2f\xfd\x00\x58\x11\x00\x00hi",
    }
    for name, content in contents.items():
        (folder / f"memtrace-{name}.zst").write_bytes(content)
        aged(folder / f"memtrace-{name}.zst")
    for name, make in (
        ("link", lambda path: path.symlink_to(elsewhere)),
        ("link-to-folder", lambda path: path.symlink_to(elsewhere.parent)),
        ("folder", lambda path: path.mkdir()),
        ("pipe", os.mkfifo),
    ):
        make(folder / f"memtrace-{name}.zst")
        aged(folder / f"memtrace-{name}.zst")
    before = sorted(tmp_path.rglob("*"))
    result = prune(folder)
    assert (result.returncode, result.stdout) == (0, "") and sorted(tmp_path.rglob("*")) == before
    assert "deleted 0 traces" in result.stderr and "Left 12 old .zst files" in result.stderr


def test_a_trace_stays_while_its_recorder_holds_it(tmp_path):
    path = aged(unfinished(host=socket.gethostname()).save(tmp_path / "memtrace-1.zst"))
    with path.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert prune(tmp_path).stdout == ""
    assert prune(tmp_path).stdout == f"{path}\n"


@pytest.mark.parametrize(("days", "is_deleted"), [(2, False), (8, True)])
def test_a_trace_without_an_end_may_be_that_of_a_suspended_job_on_another_node(tmp_path, days, is_deleted):
    path = aged(unfinished(days, host="another").save(tmp_path / "memtrace-1.zst"), days)
    prune(tmp_path, age="1d")
    assert path.exists() != is_deleted


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_trace_that_cannot_be_deleted_is_reported(tmp_path):
    path = old_trace(tmp_path / "traces/memtrace-1.zst")
    tmp_path.chmod(0o755)
    shutil.copy(REPORT, tmp_path)
    result = run("./memtrace-report", "--prune", "30d", "traces", cwd=tmp_path, user=65534)
    assert result.returncode == 1 and "cannot be deleted: Permission denied" in result.stderr and path.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--prune 30d", "needs a folder"),
        ("--prune 30 .", "in days or hours"),
        ("--prune 3m .", "in days or hours"),
        ("--prune 0d .", "not an age"),
        ("--prune . 30d", "not an age"),
        ("--prune 30d . memtrace-1.zst", "not a folder, so nothing was deleted"),
        ("--prune 30d --job 2 .", "--job cannot be combined"),
        ("--prune 30d --summary .", "cannot be combined"),
        ("--dry-run .", "needs --prune"),
    ],
)
def test_a_mistake_deletes_nothing(tmp_path, arguments, message):
    path = old_trace(tmp_path / "memtrace-1.zst")
    result = run(REPORT, *arguments.split(), cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr and path.exists()
