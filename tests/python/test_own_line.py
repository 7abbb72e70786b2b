"""The user's line for memory that something else allocated, and leak or load, on real interpreters and real kills."""

import json
import re
import textwrap

import pytest

from support.forge import Forge
from support.paths import MEMTRACE
from support.runs import MIB, limited, report_json, report_text, run
from support.writers import need_sampling

PYTHON = "/usr/bin/python3"
THREAD_SLEEPING = 3


@pytest.fixture
def script(tmp_path, trace, build):
    """script(SOURCE) runs that as job.py into a limit. Its first line loads the stand-in library as `library`."""

    def run_script(source, limit=160):
        library = build("pool_library.c", "-shared", "-fPIC", "-g0", output="libpool.so")
        head = f"import ctypes, time; library = ctypes.CDLL('{library}'); library.mi_reserve()"
        (tmp_path / "job.py").write_text(head + textwrap.dedent(source))
        return trace(PYTHON, "job.py", limit=limit)

    return run_script


def test_a_pool_counts_for_the_lines_that_filled_it(script):
    job = script("""
        library.take_from_pool(50)
        library.take_from_pool(400)
    """)
    report = job.report
    assert report.crossed("job.py:3") and report["crossing"]["pool"] == "the allocator in libpool.so", job.text
    assert report["crossing"]["executing_frames"] == 1 and report["crossing"]["stack"][0]["function"] == "mi_reserve"
    assert 30 < report.held("job.py:2") < 70 < report.held("job.py:3") and report.held("job.py:1") < 15, job.text
    assert "while it ran" in job.text and "Not a cause" not in job.text and "job.py:3" in job.stderr
    assert "One call" in report.findings["too-big"] and "steady-growth" not in report.findings
    assert [thread["stack"][0]["line"] for thread in report["executing"]] == [3]

    events = json.loads(report_text("--format", "perfetto", job.trace))["traceEvents"]
    assert {"job.py:2 <module>", "job.py:3 <module>"} <= {event["name"] for event in events if event["ph"] == "X"}
    assert "was last seen running at" in report_text("--html", "-", job.trace)
    assert report_json("--at", "0.01", job.trace)["crossing"] == report["crossing"]


def test_a_library_s_thread_counts_for_the_line_that_waits_for_it(script):
    job = script("""
        def load():
            library.work_on_thread(400, 1)
        load()
    """)
    assert job.report.crossed("job.py:3") and job.report.crossed("decode") and job.report.held("load") > 130, job.text
    assert list(job.report.findings) == ["too-big"] and job.report["advice"]["mem_bytes"] == 350 * MIB


def test_a_line_that_only_sleeps_is_not_blamed(script):
    job = script("""
        library.work_on_thread(400, 0)
        time.sleep(60)
    """)
    assert job.report.crossed("decode") and job.report.held("job.py:3") == 0, job.text
    assert "last seen asleep in" in job.text and "decode grew" in job.report.findings["steady-growth"]


def test_what_grew_beside_the_crossing_is_shown_with_the_line_that_ran_meanwhile(tmp_path):
    forge = Forge()
    forge.site("receive", file="/usr/lib/python3.11/multiprocessing/connection.py")
    for step in range(1, 41):
        forge.record("executing", process=1, thread=100, stack=forge.site("consume"), state=THREAD_SLEEPING)
        forge.snapshot(step, {"receive": (6.2 * step, 6.2 * step, 100 * step)})
    forge.record("block", id=1, time_us=41_000_000, process=1, site=forge.site("straw"), size=10 * MIB)
    text = " ".join(report_text(forge.kill().save(tmp_path / "trace")).split())
    assert re.search(r"crossed the limit \S+ straw .* kept growing \S+ receive .* asleep in \S+ consume", text), text


def test_a_loop_that_fills_a_pool_is_steady_growth(script):
    job = script("""
        for step in range(1000):
            library.take_from_pool(2)
    """)
    assert "job.py:3 <module> grew" in job.report.findings["steady-growth"], job.text


def test_workers_count_for_the_line_of_their_parent(script):
    job = script("""
        import multiprocessing, os
        def spread():
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                pool.map_async(os.urandom, [200 * 2**20] * 2).wait(3)
        if __name__ == "__main__":
            spread()
    """)
    assert job.report.crossed("job.py:5") and job.report["crossing"]["executing_frames"], job.text


HELPER = """
    def convert(size):
        return b"x" * size
    def load():
        return [convert(2**21) for _ in range(LOADED)]
    def update(kept):
        kept.append(convert(2**21))
    table, kept = load(), []
    for step in range(1000):
        update(kept)
        time.sleep(0.005)
"""


def test_a_helper_s_row_is_split_by_its_callers(script):
    job = script(HELPER.replace("LOADED", "40"))
    assert job.report.findings["steady-growth"].startswith("job.py:3 convert (from job.py:7) grew"), job.text
    assert "from job.py:5" in job.text


def test_a_helper_with_one_large_caller_is_one_row(script):
    job = script(HELPER.replace("LOADED", "1"))
    assert job.report.findings["steady-growth"].startswith("job.py:3 convert grew") and "from job" not in job.text


def test_reading_a_file_line_by_line_is_projected(script, tmp_path):
    (tmp_path / "rows.txt").write_bytes((b"x" * 999 + b"\n") * 60_000)
    job = script("""
        rows = []
        for line in open("rows.txt"):
            rows.append(line * 8)
    """)
    advice = job.report["advice"]
    assert "steady-growth" not in job.report.findings and advice["basis"] == "projection", job.text
    assert advice["need_bytes"] / MIB == pytest.approx(60_000 * 8064 / MIB + 10, rel=0.15)


@pytest.mark.parametrize(("factors", "fires"), [("1, 1, 1, 1", True), ("0.3, 0.7, 1.5, 3", False)], ids=["like", "not"])
def test_copies_of_one_table(script, factors, fires):
    lines = (f"table{n} = b'x' * int({factor} * 45 * 2**20)" for n, factor in enumerate(factors.split(",")))
    assert ("table-copies" in script("\n" + "\n".join(lines)).report.findings) == fires


def test_the_line_that_fills_an_old_block(trace, build):
    need_sampling(build)
    job = trace(build("writers.c"), "late", 110, limit=128)
    assert job.report["crossing"]["written_by"][0]["function"] == "fill", job.text
    assert "It was allocated there, and was being filled by" in job.text
    assert "allocated there, and being filled by writers.c" in " ".join(job.stderr.split())


def test_where_faults_cannot_be_sampled_python_still_has_its_line(tmp_path, build):
    (tmp_path / "job.py").write_text(
        "import ctypes, mmap\nblock = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE)\nwhile True: block.write(bytes(4096))\n"
    )
    path = tmp_path / "trace.zst"
    forbid = [build("writers.c"), "forbid", "errno"]
    result = run(*limited(128), *forbid, MEMTRACE, "-o", path, PYTHON, "job.py", cwd=tmp_path)
    report, text = report_json(path), report_text(path)
    assert report.crossed("job.py:2") and report["crossing"]["written_by"] is None
    assert "Your code was last seen at" in text and "job.py:3" in text
    assert any("perf_event_open" in note for note in report["notes"]) and "perf_event" not in result.stderr


BUFFER = """
    import numpy as np
    class Buffer:
        def __init__(self):
            self.rows = np.zeros((400, 2**20), "u1")
        def add(self, at):
            self.rows[at] = 1
        def clear(self, at):
            OTHER
    buffer, rows = Buffer(), {}
    for at in range(400):
        rows[at] = buffer.add(at)
"""


@pytest.mark.parametrize(("other", "is_named"), [("self.rows[at] == 0", True), ("self.rows[at] *= 0", False)])
def test_the_one_line_that_writes_into_an_array_is_named(script, other, is_named):
    job = script(BUFFER.replace("OTHER", other))
    assert job.report.crossed("job.py:5"), job.text
    assert bool(re.search(r"writes to rows\[...\] is\s+job.py:7 +add", job.text)) == is_named, job.text
    assert ("written to at job.py:7 add" in " ".join(job.stderr.split())) == is_named
