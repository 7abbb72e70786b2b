"""What memtrace-report does with files that are no traces, and with traces that have been through other hands."""

import gzip
import os
import re

import pytest

from support.forge import FIELDS, Forge, encode
from support.paths import MEMTRACE, REPORT, ROOT, need
from support.records import MAGIC, decode, plain_bytes, zstd
from support.runs import report_json, report_text, run

SAMPLE = ROOT / "tests/fixtures/c-kill.zst"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
CALLS = list(FIELDS).index("calls") + 1


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "input.zst").write_bytes(data)
        return tmp_path / "input.zst"

    return write


def answers(report):
    return {key: report[key] for key in ("outcome", "limit", "peak", "crossing", "headroom", "processes", "advice")}


def assert_refused(result, *words):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
    assert all(str(word) in result.stderr for word in words), result.stderr


def assert_reads_as_the_sample(path):
    assert answers(report_json(path)) == answers(report_json(SAMPLE))
    assert "The trace is" not in report_text(path)


NO_TRACES = {
    "empty": (lambda: b"", "is empty"),
    "text": (lambda: b"slurmstepd: error: Detected 1 oom-kill event\n", "is not a memtrace trace"),
    "zeroes": (lambda: bytes(4096), "is not a memtrace trace"),
    "other zstd": (lambda: zstd(b"some other data" * 100), "is not a memtrace trace"),
    "empty zstd": (lambda: zstd(b""), "is not a memtrace trace"),
    "gzip": (lambda: gzip.compress(SAMPLE.read_bytes()), "gunzip"),
    "newer": (lambda: zstd(b"MEMTRACE\2" + bytes(50)), "format 2, and this memtrace reads up to 1"),
    "newer, decompressed": (lambda: b"MEMTRACE\xff", "format 255"),
    "only the magic": (lambda: MAGIC, "is cut off before its first record"),
    "half a frame": (lambda: SAMPLE.read_bytes()[:20], "is cut off before its first record"),
    "no header": (lambda: MAGIC + encode(13, [1]), "is damaged before its first record"),
}


@pytest.mark.parametrize("name", NO_TRACES)
def test_a_file_that_is_no_trace_gets_one_line(name, save):
    make, words = NO_TRACES[name]
    path = save(make())
    for flags in ([], ["--json"]):
        assert_refused(run(REPORT, *flags, path), path, words)


def test_paths_that_lead_to_no_trace(tmp_path):
    assert_refused(run(REPORT, tmp_path / "absent.zst"), "absent.zst", "No such file")
    assert_refused(run(REPORT, tmp_path), "no trace in", tmp_path)
    assert_refused(run(REPORT, "/dev/zero"), "is not a memtrace trace")
    assert_refused(run(REPORT, "/dev/null"), "is empty")


def test_an_unreadable_file(save):
    path = save(SAMPLE.read_bytes())
    path.chmod(0)
    as_user = [need("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    assert_refused(run(*as_user, REPORT, path), path, "Permission denied")


@pytest.mark.parametrize("flags", [None, ["-19"], ["--long"], ["--no-check"]], ids=str)
def test_a_decompressed_or_recompressed_trace(flags, save):
    assert_reads_as_the_sample(save(zstd(plain_bytes(SAMPLE), *flags) if flags else plain_bytes(SAMPLE)))


def test_frames_may_end_anywhere_and_skippable_ones_are_skipped(save):
    plain, skippable = plain_bytes(SAMPLE), b"\x50\x2a\x4d\x18\x03\0\0\0abc"
    pieces = [plain[:3], b"", plain[3:1001], plain[1001:]]
    assert_reads_as_the_sample(save(b"".join(skippable + zstd(piece) for piece in pieces)))


@pytest.mark.parametrize(
    "script", ['cat "$1" | "$0" -', 'zstd -dc "$1" | "$0" /dev/stdin', '"$0" - <"$1"', '"$0" <(cat "$1") <(cat "$1")']
)
def test_a_trace_from_a_pipe(script):
    result = run("bash", "-c", script, REPORT, SAMPLE)
    assert (result.returncode, result.stderr) == (0, "") and "jobs.c:43   format_report" in result.stdout


def test_unknown_records_and_fields_are_passed_over(save):
    data = bytearray(MAGIC)
    for kind, numbers, strings in decode(plain_bytes(SAMPLE)):
        padding = [0] * (40 - len(numbers)) + [2**64 - 1] if kind != CALLS else []
        data += encode(kind, numbers + padding, strings + [""] * (15 - len(strings)) + ["new"])
        data += encode(1000 + kind, [7] * kind, ["from a later release"]) + encode(2**64 - 1, [])
    assert_reads_as_the_sample(save(data))


@pytest.mark.parametrize("word", ["cut off", "damaged"])
def test_a_report_goes_up_to_the_last_good_frame_and_says_so(word, save):
    data = SAMPLE.read_bytes()
    starts = [match.start() for match in re.finditer(re.escape(ZSTD_MAGIC), data)]
    good_size = starts[len(starts) // 2]
    expected = answers(report_json(save(data[:good_size])))
    assert expected["outcome"] == "unknown" and 0 < expected["peak"]["bytes"] < report_json(SAMPLE)["peak"]["bytes"]

    at = good_size + 40
    path = save(data[:at] if word == "cut off" else data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    assert answers(report_json(path)) == expected
    assert f"The trace is {word} after" in report_text(path) and word in report_text("--json", path)


def test_a_tail_of_zeroes_from_a_crashed_node_loses_nothing(save):
    path = save(SAMPLE.read_bytes() + bytes(4096))
    assert answers(report_json(path)) == answers(report_json(SAMPLE)) and "damaged" in report_text(path)


def test_a_trace_is_private_ordinary_zstd_without_the_environment(trace, jobs):
    secrets = {"API_TOKEN": "hush-1", "SLURM_JWT": "hush-2", "MEMTRACE_OTHER": "hush-3", "SLURM_JOB_ID": "4711"}
    job = trace("sh", "-c", f"env -i /bin/true; {jobs} fits", env=secrets, flags=["--sample", "0"])
    assert job.status == 0 and run(need("zstd"), "-t", job.trace).returncode == 0
    assert job.trace.stat().st_mode & 0o777 == 0o600
    strings = {string for _, _, strings in decode(plain_bytes(job.trace)) for string in strings}
    assert "4711" in strings and not any("hush" in string or os.environ["PATH"] in string for string in strings)


@pytest.mark.parametrize("unpack", [bytes, lambda data: zstd(data, "-d")], ids=["compressed", "decompressed"])
def test_traces_that_were_joined_with_cat_are_all_read(unpack, save):
    other = SAMPLE.with_name("python-kill.zst")
    path = save(unpack(SAMPLE.read_bytes() + other.read_bytes()))
    text = report_text(path)
    assert "2 traces" in text and "damaged" not in text
    apart = [report_text("--dump", one) for one in (SAMPLE, other)]
    assert report_text("--dump", path) == "# another trace begins here\n".join(apart)
    assert "several traces" in run(REPORT, "--store-symbols", path).stderr


def test_a_report_under_a_login_node_s_ulimit(trace):
    job = trace("/usr/bin/python3", "-c", "import numpy; table = numpy.ones(10**7)")
    tight = run(need("prlimit"), f"--as={100 * 10**6}", REPORT, job.trace)
    assert tight.returncode == 0 and "numpy.ones" in tight.stdout, tight.stderr


def test_a_report_that_does_not_fit_the_ulimit_says_so(save):
    names = (encode(list(FIELDS).index("code") + 1, [n], [f"{n}" * 1000, "job.py"]) for n in range(1, 15_000))
    result = run(need("prlimit"), f"--as={40 * 10**6}", REPORT, save(Forge().data + b"".join(names)))
    assert result.returncode == 1 and "38 MiB that ulimit -v allows" in result.stderr


def test_a_trace_is_not_written_to_the_job_s_own_output():
    result = run(MEMTRACE, "-o", "/dev/stdout", "echo", "done")
    assert (result.returncode, result.stdout) == (0, "done\n") and not os.path.exists("/dev/stdout-2")
    assert "cannot write the trace to /dev/stdout" in result.stderr
