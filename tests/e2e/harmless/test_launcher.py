"""memtrace stands in for the command: its streams, descriptors, status and options."""

import fcntl
import os
import signal
import stat

import pytest

from support.forge import Forge
from support.live import PATIENCE_S, read_line, started, state_of, wait_until
from support.paths import MEMTRACE, need
from support.runs import MIB, report_json, report_text, run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_streams_and_arguments_pass_through(trace):
    words = ["", "two words", "-q", "--", "\udcff*"]
    job = trace("sh", "-c", 'cat; printf "[%s]" "$@"; echo warned >&2', "sh", *words, input="typed\n")
    assert job.stdout == "typed\n" + "".join(f"[{word}]" for word in words)
    assert job.stderr.startswith("warned\nmemtrace: peak ") and job.stderr.count("\n") == 2


def test_options_end_at_the_command():
    assert run(MEMTRACE, "-q", "echo", "-o", "--help").stdout == "-o --help\n"


def test_only_the_variables_of_tracing_are_added(trace):
    plain, traced = (set(job.stdout.split("\0")) for job in (run("env", "-0"), trace("env", "-0")))
    search_path = {"LD_LIBRARY_PATH"} if " " in str(MEMTRACE) else set()
    assert {entry.partition("=")[0] for entry in plain ^ traced} == search_path | {
        "LD_PRELOAD",
        "PYTHONPATH",
        "MEMTRACE_OUTPUT",
        "MEMTRACE_RECORDER",
    }


@pytest.mark.parametrize(
    ("closing", "expected"),
    [("", "0 1 2 7 "), ("<&-", "1 2 7 "), (">&-", "0 2 7 "), ("2>&-", "0 1 7 "), ("<&- >&- 2>&-", "7 ")],
)
def test_descriptors_are_open_or_closed_as_they_were(hazard, tmp_path, closing, expected):
    result = run("sh", "-c", f"'{MEMTRACE}' -o trace.zst {hazard('descriptors.c')} list_open 7 7>list {closing}")
    assert (result.returncode, result.stdout, (tmp_path / "list").read_text()) == (0, "", expected)
    assert report_json("trace.zst")["outcome"] == "completed"


@pytest.mark.parametrize("flags", [[], ["-q"]])
def test_a_pipe_ends_when_the_job_closes_it(flags):
    reader, writer = os.pipe()
    script = f"exec >&- 2>&- {writer}>&-; read line"
    with started(MEMTRACE, *flags, "bash", "-c", script, pass_fds=[writer]) as job:
        os.close(writer)
        assert [read_line(end) for end in [job.stdout, reader, *([job.stderr] if flags else [])]] == ["", "", ""][
            : 2 + len(flags)
        ]
        job.stdin.write(b"\n")
        assert job.wait(PATIENCE_S) == 0
    os.close(reader)


def test_a_writer_learns_that_the_job_has_closed_its_input():
    with started(MEMTRACE, "sh", "-c", "exec <&-; exec sleep 600") as job, pytest.raises(BrokenPipeError):
        job.stdin.write(bytes(MIB))
        job.stdin.write(bytes(MIB))


def test_a_reader_that_leaves_ends_the_job_quietly():
    result = run("bash", "-c", f"'{MEMTRACE}' yes 2>&1 | head -n 1; echo ${{PIPESTATUS[0]}}")
    assert (result.stdout, result.stderr) == ("y\n141\n", "")


def test_a_full_stderr_does_not_hold_up_the_end():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    with started(MEMTRACE, "true", stderr=writer) as job:
        assert job.wait(PATIENCE_S) == 0
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("code", [0, 1, 126, 137, 255])
def test_the_exit_code(code):
    result = run(MEMTRACE, "-q", "-o", "trace.zst", "sh", "-c", f"exit {code}")
    assert (result.returncode, result.stdout, result.stderr) == (code, "", "")
    assert report_json("trace.zst")["outcome"] == ("failed" if code else "completed")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGKILL, signal.SIGPIPE, signal.SIGRTMAX])
def test_death_by_a_signal(number):
    result = run(
        "env", "--default-signal", MEMTRACE, "-o", "trace.zst", "sh", "-c", f"ulimit -c 0; kill -{number:d} $$"
    )
    assert (result.returncode, result.stdout, report_json("trace.zst")["outcome"]) == (-number, "", "signaled")


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("no-such-command", 127, "command not found"),
        ("./missing", 127, "No such file"),
        ("./text", 126, "Permission denied"),
        ("/", 126, "Permission denied"),
    ],
)
def test_a_command_that_cannot_run(tmp_path, command, code, cause):
    (tmp_path / "text").write_text("exit 0")
    result = run(MEMTRACE, command)
    assert (result.returncode, result.stdout) == (code, "") and run("sh", "-c", command).returncode == code
    assert result.stderr.startswith(f"memtrace: {command}: {cause}") and result.stderr.count("\n") == 1


def test_a_closed_folder_on_the_path_does_not_make_a_command_exist(tmp_path):
    (tmp_path / "closed").mkdir(mode=0)
    as_a_user = [need("setpriv"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    result = run(*as_a_user, MEMTRACE, "no-such-command", env={"PATH": tmp_path / "closed"})
    (tmp_path / "closed").rmdir()
    assert (result.returncode, result.stderr) == (127, "memtrace: no-such-command: command not found\n")


def test_a_run_that_no_reading_saw_is_not_said_to_have_used_nothing(tmp_path):
    path = Forge(limit=None).exit().save(tmp_path / "trace")
    assert "Its peak was too brief to be measured" in " ".join(report_text(path).split())
    assert "peak 0 B" not in run(MEMTRACE, "true").stderr


def test_a_script_without_a_first_line_runs_in_the_shell(tmp_path):
    (tmp_path / "script").write_text("exit 9")
    (tmp_path / "script").chmod(0o700)
    assert run(MEMTRACE, "./script").returncode == 9


def test_killing_memtrace_kills_the_command():
    with started(MEMTRACE, "sh", "-c", "echo $$; exec sleep 600") as job:
        command = int(read_line(job.stdout))
        job.kill()
        wait_until(lambda: state_of(command) == "Z")


@pytest.mark.parametrize(
    ("size", "mebibytes"),
    [("2G", 2048), ("2GB", 2048), ("2GiB", 2048), ("2g", 2048), ("1.5G", 1536), ("300", 300), ("65536K", 64)],
)
def test_sizes_as_people_type_them(trace, size, mebibytes):
    job = trace("true", flags=["--limit", size])  # the report would name a tighter limit around the tests
    assert f"option_limit_bytes={mebibytes * MIB} " in report_text("--dump", job.trace)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        *[
            (["--limit", size, "touch", "ran"], "16G")
            for size in ("", "0", "-1", "lots", "16X", "1,5G", "1e9", "9" * 30)
        ],
        (["--sample", "2G", "touch", "ran"], "512K"),
        (["--bogus", "touch", "ran"], "unknown option --bogus"),
        (["-o", "", "touch", "ran"], "-o needs a name"),
        (["-o"], "-o needs a value"),
        (["--"], "no command"),
        ([], "no command"),
    ],
)
def test_usage_errors(tmp_path, words, hint):
    result = run(MEMTRACE, *words)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert hint in result.stderr and result.stderr.count("\n") == 1


def test_default_names_are_private_and_never_overwrite(tmp_path):
    run("sh", "-c", f"umask 0; for n in 1 2 3 4; do '{MEMTRACE}' echo $n & done; wait; '{MEMTRACE}' echo 5")
    traces = list(tmp_path.iterdir())
    assert sorted(report_json(path)["processes"][0]["command"] for path in traces) == [f"echo {n}" for n in range(1, 6)]
    assert {stat.S_IMODE(path.stat().st_mode) for path in traces} == {0o600}


def test_the_trace_holds_no_environment(trace):
    job = trace("true", env={"TOKEN": "very-secret-value"})
    content = run(need("zstd"), "-dc", job.trace).stdout
    assert "MEMTRACE" in content and "very-secret-value" not in content


def test_a_second_run_replaces_the_trace_of_the_first(tmp_path):
    run("sh", "-c", f"for n in $(seq 10); do '{MEMTRACE}' -o trace.zst echo $n; done")
    assert [path.name for path in tmp_path.iterdir()] == ["trace.zst"]
    assert report_json("trace.zst")["command"] == "echo 10"


def test_as_the_first_process_of_a_container_it_reaps_orphans():
    container = [need("unshare"), "-rpf", "--mount-proc", "--kill-child"]
    if run(*container, "true").returncode:
        pytest.skip("no pid namespace can be made here")
    script = "orphan=$(sh -c 'sleep 0.1 >/dev/null & echo $!'); while kill -0 $orphan; do sleep 0.05; done; exit 5"
    assert run(*container, MEMTRACE, "sh", "-c", script, timeout=PATIENCE_S).returncode == 5
