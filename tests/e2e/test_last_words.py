"""What a failed program said of memory, where its output is a file."""

import os
import shutil
import sys

import pytest

from support.forge import Forge
from support.paths import MEMTRACE, need
from support.records import plain_bytes, records_of
from support.runs import MIB, report_json, run, run_logged

RAISE = "raise MemoryError"
SURVIVE = "import traceback\ntry: raise MemoryError\nexcept MemoryError: traceback.print_exc()\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "job.py", line 1\n    step()\n'
NANNY = "distributed.nanny.memory - WARNING - Worker tcp://node1 (pid=9) exceeded 95% memory budget. Restarting...\n"
KILLED_WORKER = TRACEBACK + "distributed.scheduler.KilledWorker: Attempted to run task f on 4 different workers\n"
GPU = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has a total capacity of 79 GiB\n"


def say(tmp_path, text, status=1):
    (tmp_path / "text").write_text(text)
    return run_logged(tmp_path, "sh", "-c", f"cat text >&2; exit {status}")


@pytest.mark.parametrize(
    ("text", "phrase", "verdict", "size"),
    [
        (TRACEBACK + GPU, "gpu-memory", "gpu_memory", 20 * MIB),
        (
            "".join(f"[rank1]: {line}\n" for line in (TRACEBACK + GPU).splitlines()),
            "gpu-memory",
            "gpu_memory",
            20 * MIB,
        ),
        (
            "_duckdb.OutOfMemoryException: Out of Memory Error: could not allocate block of size 256.0 KiB"
            " (479.9 MiB/480.0 MiB used)\n\nPossible solutions:\n* one\n* two\n* three\n\nSee also the guide\n",
            "duckdb-memory-limit",
            "own_limit",
            256 << 10,
        ),
        (NANNY + KILLED_WORKER, "dask-memory-limit", "own_limit", None),
        ("java.lang.OutOfMemoryError: Metaspace\n\tat Main.main\n", "java-metaspace", "own_limit", None),
        (
            "java.lang.OutOfMemoryError: Cannot reserve 8388608 bytes of direct buffer memory (limit: 2)\n",
            "java-direct-buffers",
            "own_limit",
            8 * MIB,
        ),
        (
            "numpy._core._exceptions._ArrayMemoryError: Unable to allocate 1.50 GiB for",
            "numpy-allocation",
            "reported",
            1536 * MIB,
        ),
        (
            "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes.\n",
            "torch-allocation",
            "reported",
            4096,
        ),
        (
            "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  x\n",
            "bad-alloc",
            "reported",
            None,
        ),
        (
            "Error in f(x) : \n  cannot allocate vector of size 0.5 Gb\nExecution halted\n",
            "r-allocation",
            "reported",
            512 * MIB,
        ),
        ("fatal error: runtime: out of memory\n\n" + "main.main()\n" * 50, "go-allocation", "reported", None),
        ("memory allocation of 1048576 bytes failed\n", "rust-allocation", "reported", MIB),
        ("ERROR: LoadError: OutOfMemoryError()\nStacktrace:\n [1] f\n", "julia-allocation", "reported", None),
        ("In file 'a.f90', around line 4: Error allocating 8000 bytes: no\n", "fortran-allocation", "reported", 8000),
        ("mesher: out of memory\n", "other-allocation", "reported", None),
        ("ERROR: Not enough memory for the index\n", "other-allocation", "reported", None),
        ("ggml_cuda_init: out of memory\n", "gpu-memory", "gpu_memory", None),
        ("convert: cache resources exhausted `1.jpg' @ error/cache.c\n", "imagemagick-cache", "own_limit", None),
        (TRACEBACK + "RuntimeError: can't start new thread\n", "thread-failed", "failed", None),
        (
            f"{TRACEBACK}MemoryError\n\nThe above exception was the direct cause of the following exception:\n\n"
            f"{TRACEBACK}RuntimeError: step 3 failed\n",
            "python-memory-error",
            "reported",
            None,
        ),
    ],
)
def test_phrases(tmp_path, text, phrase, verdict, size):
    report = say(tmp_path, text).report
    assert (report["outcome"], report["verdict"]) == ("failed", verdict) and "not-memory" not in report.findings
    assert (report["last_words"]["phrase"], report["last_words"]["size_bytes"]) == (phrase, size)
    assert report.findings


@pytest.mark.parametrize(
    "text",
    [
        KILLED_WORKER,
        NANNY + TRACEBACK + "ValueError: shapes differ\n",
        GPU + "".join(f"epoch {n}\n" for n in range(20)),
        TRACEBACK + "    raise MemoryError('CUDA out of memory')\nTypeError: no\n",
        "\0\xff{size} * Unable to allocate \r" * 5000,
        "usage: mesher [-s]\nPass -s if you run out of memory.\n",
        "Warning: Not enough memory for a table, so none is used\nmesher: no such file\n",
    ],
    ids=["another-death", "another-error", "went-on", "quoted-source", "binary", "advice", "warning"],
)
def test_near_misses(tmp_path, text):
    report = say(tmp_path, text).report
    assert (report["verdict"], report["last_words"]) == ("not_memory", None)


@pytest.mark.parametrize(
    ("command", "setting"),
    [("zstd --long=30 | zstd -d", "--long=31"), ("xz | xz -d --memlimit=1MiB", "Raise --memlimit")],
    ids=["zstd", "xz"],
)
def test_a_decompressor_stops_at_its_own_limit(tmp_path, command, setting):
    need(command.split()[0])
    job = run_logged(tmp_path, "sh", "-c", f"echo text | {command}")
    assert setting in job.report.findings["own-limit"], job.text


def test_the_gpus_memory_is_said_to_be(tmp_path):
    job = say(tmp_path, TRACEBACK + GPU)
    assert "OUT OF GPU MEMORY" in job.stderr and "--mem does not help" in job.stderr and "--mem=" not in job.text


def test_a_job_that_ends_well_is_not_read(tmp_path):
    job = say(tmp_path, TRACEBACK + GPU, status=0)
    assert job.report["verdict"] == "completed" and all(record.type != "words" for record in records_of(job.trace))


def test_only_the_name_of_the_phrase_is_stored(tmp_path):
    job = run_logged(tmp_path, sys.executable, "-c", f"{RAISE}('patient' + '4711')")
    assert job.report["verdict"] == "reported" and b"patient4711" not in plain_bytes(job.trace)


@pytest.mark.parametrize("end", ["1 / 0", "print(*range(9), sep='\\n', flush=True); raise SystemExit(3)"])
def test_an_error_that_the_program_survived(tmp_path, end):
    assert run_logged(tmp_path, sys.executable, "-c", SURVIVE + end).report["verdict"] == "not_memory"


def test_words_of_an_earlier_job_in_the_same_file(tmp_path):
    (tmp_path / "log").write_text(TRACEBACK + "MemoryError\n")
    assert run_logged(tmp_path, "false").report["verdict"] == "not_memory"


@pytest.mark.parametrize(
    ("rest", "verdict"),
    [
        ("; status=$?; date; exit $status", "reported"),
        ('; "$0" -c "$2"; exit 1', "not_memory"),
        (" 2>own; exit 1", "reported"),
    ],
)
def test_steps_of_a_script(tmp_path, rest, verdict):
    step = "import time; data = b'x' * (30 << 20); time.sleep(0.1)"
    job = run_logged(tmp_path, "sh", "-c", f'"$0" -c "$1"{rest}', sys.executable, f"{step}; {RAISE}", step)
    assert job.report["verdict"] == verdict


def test_a_program_that_runs_a_helper_to_clear_up(tmp_path):
    script = f"import atexit, os; atexit.register(os.system, 'rm -f scratch'); {RAISE}"
    assert run_logged(tmp_path, sys.executable, "-c", script).report["verdict"] == "reported"


def test_a_static_program(tmp_path, build):
    job = run_logged(tmp_path, build("shortages.c", "-static"), "say", "fatal error: runtime: out of memory")
    assert job.report["last_words"]["phrase"] == "go-allocation"


def test_a_refusal_counts_though_the_handling_of_the_error_took_memory(tmp_path):
    script = "try: bytearray(1 << 50)\nfinally: trace = bytearray(8 << 20)"
    report = run_logged(tmp_path, sys.executable, "-c", script).report
    assert report["verdict"] == "refused" and report["crossing"]["requested_bytes"] >= 1 << 50


def test_a_pipe_is_left_alone_and_the_report_says_so(trace):
    job = trace(sys.executable, "-c", RAISE)
    assert "MemoryError" in job.stderr and "not in a file" in job.report.findings["not-memory"]


def test_stdout_counts_where_stderr_is_no_file(tmp_path):
    (tmp_path / "text").write_text(GPU)
    run("sh", "-c", '"$0" -o trace sh -c "cat text; exit 1" >out', MEMTRACE, cwd=tmp_path)
    assert report_json(tmp_path / "trace")["verdict"] == "gpu_memory"


@pytest.mark.parametrize(("beside", "verdict"), [("", "gpu_memory"), ("| ./srun", "not_memory")])
def test_a_step_is_heard_through_the_only_srun_of_its_job(tmp_path, beside, verdict):
    shutil.copy(need("cat"), tmp_path / "srun")
    (tmp_path / "text").write_text(GPU)
    task = '{ sleep 0.2; "$0" -o trace sh -c "cat text; exit 1"; } 2>&1'
    step = {"SLURM_JOB_ID": os.getpid(), "SLURM_STEP_ID": 0}
    run("sh", "-c", f"{task} {beside} | ./srun >log 2>&1", MEMTRACE, cwd=tmp_path, env=step)
    assert report_json(tmp_path / "trace")["verdict"] == verdict


def test_java_whose_heap_a_variable_sets(tmp_path):
    (tmp_path / "Keep.java").write_text(
        "class Keep { public static void main(String[] a) { var k = new long[9000000]; } }"
    )
    options = {"_JAVA_OPTIONS": "-Dpassword=swordfish -Xmx32m", "API_TOKEN": "swordfish", "MALLOC_ARENA_MAX": "2"}
    job = run_logged(tmp_path, need("java"), "-Xmx900m", "Keep.java", env=options)
    assert job.report["verdict"] == "own_limit" and b"swordfish" not in plain_bytes(job.trace)
    assert "-Xmx32m in _JAVA_OPTIONS, which overrides the command's -Xmx900m" in job.report.findings["heap-full"]
    settings = {record.name: record.value for record in records_of(job.trace) if record.type == "setting"}
    assert settings["MALLOC_ARENA_MAX"] == "2" and {"RLIMIT_STACK", "vm.max_map_count"} <= set(settings)


def test_node_at_its_heap_limit(tmp_path):
    job = run_logged(
        tmp_path, need("node"), "-e", "for (const a = [];;) a.push({})", env={"NODE_OPTIONS": "--max-old-space-size=16"}
    )
    assert job.report["verdict"] == "own_limit" and "in NODE_OPTIONS" in job.report.findings["heap-full"]


@pytest.mark.parametrize(
    ("waited_s", "verdict"), [(1.0, "not_memory"), (1.02, "reported")], ids=["after it", "beside it"]
)
def test_a_step_that_starts_before_the_recorder_has_seen_the_last_one_end(read, waited_s, verdict):
    forge = Forge(command="sh job.sh").snapshot(0.5, {"shell": 1})
    forge.record("process", id=2, pid=102, parent=1, flags=1, command="first")
    forge.record("process", id=3, time_us=1_010_000, pid=103, parent=1, flags=1, command="second")
    forge.time_us = 1_030_000
    forge.record("words", process=2, is_last=1, kind=5, phrase="bad-alloc", said="std::bad_alloc")
    forge.record("end", process=2, kind=1, exit_code=1)
    forge.record("status", process=2, exit_code=1, waited_us=int(waited_s * 1e6))
    forge.time_us = 5_000_000
    assert read(forge.record("end", process=3, kind=1).exit(1))["verdict"] == verdict


def test_a_full_heap_is_no_cause_beside_another_error(read):
    forge = Forge(1024, "java -jar tool.jar").snapshot(1, {"heap": 300})
    assert list(read(forge.record("words", process=1, is_last=1, kind=7, phrase="other-error").exit(1)).findings) == [
        "not-memory"
    ]


@pytest.mark.parametrize(
    ("command", "is_found"), [("java -jar tool.jar", True), ("java -Xmx300m -jar tool.jar", False)]
)
def test_the_command_line_overrides_java_tool_options(read, command, is_found):
    forge = Forge(1024, command).record("setting", process=1, name="JAVA_TOOL_OPTIONS", value="-Xms1g -Xmx4g")
    message = read(forge.snapshot(1, {"heap": 1000}).kill()).findings.get("runtime-heap", "")
    assert ("-Xmx4g in JAVA_TOOL_OPTIONS" in message) == is_found


def test_a_phrase_of_a_later_release_is_ignored(read):
    forge = Forge().snapshot(1, {"table": 30}).record("words", process=1, is_last=1, phrase="unheard-of")
    assert read(forge.exit(1))["verdict"] == "not_memory"
