"""When tracing cannot start or go on, the job runs as it would have."""

import os
import select
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from support.live import PATIENCE_S, read_line, recorder_pid, started, state_of, wait_for_trace, wait_until
from support.paths import LIBRARY, MEMTRACE, PREFIX, need
from support.runs import report_json, run

PYTHON = "/usr/bin/python3"

# So many processes that waiting for the recorder in each would outlast the test's patience.
CROWD = "for n in $(seq 150); do dd if=/dev/zero of=/dev/null bs=6M count=1 status=none; done"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_one_warning(result, cause):
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert result.stderr.startswith("memtrace: warning: ") and result.stderr.count("\n") == 1, result.stderr
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("output", "cause"),
    [("/dev/null/t.zst", "Not a directory"), ("/proc/t.zst", "cannot create"), ("/dev/full", "No space")],
)
def test_a_trace_that_cannot_be_written(hazard, output, cause):
    assert_one_warning(run(MEMTRACE, "-o", output, hazard("children.c"), "fork_among_threads"), cause)
    assert run(MEMTRACE, "-q", "-o", output, "true").stderr == ""


def test_storage_that_fills_leaves_a_trace_of_the_start(hazard):
    command = [MEMTRACE, "--sample", "0", "-o", "t.zst", "sh", "-c"]
    script = f"ulimit -S -f unlimited; sleep 0.3; ls -lR /usr/include >/dev/null; {hazard('calls.c', '-lm')} many_small"
    assert_one_warning(run("bash", "-c", 'ulimit -S -f 8; exec "$@"', "bash", *command, script), "File too large")
    assert report_json("t.zst")["outcome"] == "unknown"


def test_an_installation_without_its_library(tmp_path):
    (tmp_path / "bin").mkdir()
    assert_one_warning(run(shutil.copy(MEMTRACE, "bin"), "echo", "done"), "libmemtrace.so")


@pytest.mark.parametrize(
    "limit", ["-v 4000", "-v 7000", "-v 12000", "-n 4", "-n 12", "-n 32", "-f 0", "-f 20", "-s 64", "-d 2000"]
)
@pytest.mark.parametrize("is_inside", [False, True], ids=["on-memtrace", "on-the-job"])
def test_tight_limits(limit, is_inside):
    limiter = ["bash", "-c", f'ulimit {limit}; exec "$@"', "bash"]
    job = ["sh", "-c", "/bin/echo done; exit 7"]
    result = run(*([MEMTRACE, *limiter] if is_inside else [*limiter, MEMTRACE]), *job)
    assert (result.returncode, result.stdout) == (7, "done\n"), result.stderr
    assert result.stderr.count("warning") <= 1 and "error while loading" not in result.stderr, result.stderr


def test_more_processes_than_the_recorder_has_descriptors(hazard):
    script = (
        f'for n in $(seq 60); do sleep 600 & all="$all $!"; done; {hazard("children.c")} has_no_children; kill $all'
    )
    result = run("bash", "-c", 'ulimit -n 48; exec "$@"', "bash", MEMTRACE, "-q", "-o", "t.zst", "sh", "-c", script)
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert report_json("t.zst").held("hold") == pytest.approx(32, abs=1)


def paused_job(script, *flags):
    """A job that prints its recorder's name, and waits for a line before the script and another after it."""
    return started(MEMTRACE, *flags, "sh", "-c", f"echo $MEMTRACE_RECORDER; read go; {script}; echo done; read go")


def test_a_recorder_that_is_killed(hazard):
    with paused_job(f"{CROWD}; {hazard('children.c')} fork_among_threads", "-o", "t.zst") as job:
        recorder = recorder_pid(read_line(job.stdout))
        wait_until(lambda: os.path.exists("t.zst") and os.path.getsize("t.zst"))
        os.kill(recorder, signal.SIGKILL)
        output, errors = job.communicate(b"\n\n", timeout=PATIENCE_S)
    assert (job.returncode, output, errors.count(b"\n")) == (0, b"done\ndone\n", 1) and b"recorder has gone" in errors
    assert report_json("t.zst")["outcome"] == "unknown"


def test_a_recorder_that_is_stopped_for_a_while(hazard):
    with paused_job(f"{CROWD}; {hazard('calls.c', '-lm')} untouched_state >/dev/null", "-o", "t.zst") as job:
        recorder = recorder_pid(read_line(job.stdout))
        os.kill(recorder, signal.SIGSTOP)
        try:
            wait_until(lambda: state_of(recorder) == "T")
            job.stdin.write(b"\n")
            assert read_line(job.stdout) == "done"
        finally:
            os.kill(recorder, signal.SIGCONT)
        job.communicate(b"\n", timeout=PATIENCE_S)
    wait_for_trace(Path("t.zst"))
    report = report_json("t.zst")
    assert (job.returncode, report["outcome"]) == (0, "completed") and "calls were lost" in report.findings["untraced"]


def test_storage_that_stalls(hazard):
    os.mkfifo("t.zst")  # nothing reads it, so the recorder's first write hangs
    with paused_job(CROWD, "-o", "t.zst", "--limit", "8M") as job:
        read_line(job.stdout)
        job.stdin.write(b"\n")
        try:
            assert read_line(job.stdout) == "done"
        finally:
            reader = os.open("t.zst", os.O_RDONLY | os.O_NONBLOCK)
        os.set_blocking(reader, True)
        job.stdin.write(b"\n")
        wait_until(lambda: select.select([reader], [], [], 0)[0])
        with open(reader, "rb") as stream:
            Path("copy.zst").write_bytes(stream.read())
        assert job.wait(PATIENCE_S) == 0
    assert report_json("copy.zst")["outcome"] == "completed"


@pytest.mark.parametrize("make_link", [os.symlink, os.link])
def test_a_link_in_the_place_of_the_trace_is_not_followed(tmp_path, make_link):
    (tmp_path / "thesis").write_text("precious")
    make_link("thesis", "t.zst")
    result = run(MEMTRACE, "-o", "t.zst", "true")
    assert (result.returncode, (tmp_path / "thesis").read_text()) == (0, "precious")
    assert "t-2.zst" in result.stderr and report_json("t-2.zst")["outcome"] == "completed"


def test_a_link_to_nowhere_creates_nothing(tmp_path):
    os.symlink("profile", "t.zst")
    assert run(MEMTRACE, "-o", "t.zst", "true").returncode == 0 and not (tmp_path / "profile").exists()


@pytest.fixture
def as_other_user():
    """The words that run a command under a user id that nothing else has."""
    user = 2_000_000 + os.getpid()
    words = [need("setpriv"), f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return words if run(*words, "true").returncode == 0 else pytest.skip("only root can act as another user")


@pytest.fixture
def public_copy():
    """An installation that every user can read, in a folder that every user can write to."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:  # a recorder may start late
        for part in ("bin", "lib"):
            shutil.copytree(PREFIX / part, Path(folder, part))
        run("chmod", "-R", "a+rX", folder)
        Path(folder).chmod(0o1777)
        yield Path(folder)


@pytest.mark.parametrize("processes", [1, 2, 3, 4, 5])
def test_a_tight_limit_on_processes(as_other_user, public_copy, processes):
    limiter = [need("prlimit"), f"--nproc={processes}"]
    user = as_other_user[1].partition("=")[2]
    words = [word.replace(user, str(int(user) * 8 + processes)) for word in as_other_user]  # zombies count too
    result = run(*words, *limiter, public_copy / "bin/memtrace", "echo", "done", cwd=public_copy)
    assert (result.returncode, result.stdout) == (0, "done\n") and result.stderr.count("\n") <= 1


def test_a_change_to_a_user_who_cannot_read_the_library(trace, as_other_user):
    if run(*as_other_user, "test", "-r", LIBRARY).returncode == 0:
        shutil.copytree(PREFIX, "private")
        os.chmod("private", 0o700)
    memtrace = "private/bin/memtrace" if os.path.exists("private") else MEMTRACE
    result = run(memtrace, "-q", *as_other_user, "sh", "-c", "/bin/echo done")
    assert (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")


JOIN = """
import socket, struct, sys
connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
connection.connect("\\0memtrace-" + sys.argv[1])
try:
    connection.send(struct.pack("I", 2).ljust(16 + 4352 + 4096, b"\\0"))
    print("answered" if connection.recv(1) else "refused")
except ConnectionError:
    print("refused")
"""

LISTEN = """
import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
listener.bind("\\0memtrace-" + sys.argv[1])
listener.listen()
print("listening", flush=True)
for _ in range(2):
    print(len(listener.accept()[0].recv(65536)), "bytes", flush=True)
"""


def test_another_user_cannot_feed_a_recorder(as_other_user):
    with paused_job(":") as job:
        name = read_line(job.stdout)
        assert run(*as_other_user, PYTHON, "-c", JOIN, name, cwd="/").stdout == "refused\n"
        assert run(PYTHON, "-c", JOIN, name).stdout == "answered\n"
        job.communicate(b"\n\n", timeout=PATIENCE_S)
    assert job.returncode == 0


def test_another_user_cannot_pose_as_a_recorder(as_other_user, tmp_path):
    in_job = {"SLURM_JOB_ID": 9_000_000 + os.getpid(), "MEMTRACE_OUTPUT": tmp_path / "t.zst"}  # so the name is known
    name = run(MEMTRACE, "printenv", "MEMTRACE_RECORDER", env=in_job).stdout.strip()
    wait_for_trace(tmp_path / "t.zst")
    with started(*as_other_user, PYTHON, "-c", LISTEN, name, cwd="/") as impostor:
        assert read_line(impostor.stdout) == "listening"
        assert_one_warning(run(MEMTRACE, "echo", "done", env=in_job), "another user")
        assert run("echo", "done", env=in_job | {"LD_PRELOAD": LIBRARY}).stdout == "done\n"
        assert [read_line(impostor.stdout), read_line(impostor.stdout)] == ["0 bytes", "0 bytes"]
