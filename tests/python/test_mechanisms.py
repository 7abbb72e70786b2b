"""Mistakes that the table of cures names, each beside a near miss, on real interpreters and real kills."""

import textwrap

import pytest

from support.runs import run

PYTHON = "/usr/bin/python3"


@pytest.fixture
def script(tmp_path, trace):
    def run_script(source, **options):
        if "numpy" in source and run(PYTHON, "-c", "import numpy").returncode:
            pytest.skip("NumPy is not installed")
        (tmp_path / "job.py").write_text(textwrap.dedent(source))
        job = trace(PYTHON, "job.py", limit=160, **options)
        assert job.report["outcome"] == "oom_killed", job.stderr
        return job

    return run_script


@pytest.mark.parametrize(
    ("step", "finding"),
    [("a[:, None] - a[None, :]", "multiplied-input"), ("np.ones((8000, 8000))", "too-big")],
    ids=["a broadcast", "a large array"],
)
def test_a_step_that_multiplies_its_input(script, step, finding):
    job = script(f"import numpy as np\na = np.ones(8000)\nb = {step}\n")
    assert list(job.report.findings) == [finding], job.text
    assert ("pair" in job.report.findings[finding]) == (finding == "multiplied-input")


@pytest.mark.parametrize(("kept", "fires"), [("frame[:10]", True), ("frame", False)], ids=["a view", "all of it"])
def test_a_small_view_that_keeps_a_large_block(script, kept, fires):
    job = script(f"""
        import time, numpy as np
        heads = []
        for step in range(1000):
            frame = np.ones(2**18)
            heads.append({kept})
            time.sleep(0.003)
    """)
    assert ("is a view" in job.report.findings["steady-growth"]) == fires, job.text


@pytest.mark.parametrize(("target", "fires"), [("never.wait", True), ("keep", False)], ids=["they wait", "they end"])
def test_threads_that_pile_up(script, target, fires):
    job = script(f"""
        import threading, time
        never, kept = threading.Event(), []
        def keep():
            kept.append(b"x" * len(kept) + b"x" * 50_000)
        while True:
            threading.Thread(target={target}, daemon=True).start()
            time.sleep(0.001)
    """)
    assert ("threads that never end" in " ".join(job.report.findings.values())) == fires, job.text


@pytest.mark.parametrize(("workers", "mib"), [(12, 40), (1, 400)], ids=["side by side", "alone"])
def test_a_pool_whose_threads_each_take_a_buffer(script, workers, mib):
    job = script(f"""
        import threading, time
        from concurrent.futures import ThreadPoolExecutor
        all_are_there = threading.Barrier({workers})
        def load(number):
            all_are_there.wait()
            time.sleep(0.3 + number / 20)
            buffer = b"x" * ({mib} << 20)
            time.sleep(5)
        with ThreadPoolExecutor({workers}) as pool:
            list(pool.map(load, range({workers})))
    """)
    finding = job.report.findings["too-big"]
    assert ("one block for each of" in finding) == ("max_workers" in finding) == (workers > 1), job.text


def test_a_leak_that_is_made_to_wait_is_still_a_leak(script):
    job = script("""
        import os, time
        kept = []
        for step in range(1000):
            kept.append(bytes([step % 256]) * (10 << 20))
            until = os.times().user + 0.04
            while os.times().user < until:
                sum(range(10_000))
            time.sleep(0.6 if step > 11 else 0)
    """)
    assert "steady-growth" in job.report.findings, job.text


@pytest.mark.parametrize(("bound", "fires"), [("", True), ("maxsize=500", False)], ids=["no bound", "a bound"])
def test_a_queue_without_back_pressure(script, bound, fires):
    job = script(f"""
        import queue, time
        waiting = queue.Queue({bound})
        for step in range(1000):
            waiting.put(bytes([step % 256]) * 2**21)
            time.sleep(0.003)
    """)
    assert ("Queue(maxsize=N)" in job.report.findings["steady-growth"]) == fires, job.text


@pytest.mark.parametrize(("pool_mib", "fires"), [(80, True), (10, False)], ids=["a full pool", "a small one"])
def test_a_bundled_allocator_that_keeps_its_pages(script, build, pool_mib, fires):
    library = build("pool_library.c", "-shared", "-fPIC", "-g0", output="libarrow.so")
    job = script(f"""
        import ctypes
        library = ctypes.CDLL('{library}'); library.mi_reserve()
        library.take_from_pool({pool_mib})
        result = b'x' * (155 * 2**20)
    """)
    assert ("release_unused" in job.report.findings.get("pool-retention", "")) == fires, job.text


def test_a_small_pool_does_not_answer_for_the_rest_of_its_line(script, build):
    library = build("pool_library.c", "-shared", "-fPIC", "-g0", output="libarrow.so")
    job = script(f"""
        import ctypes
        library = ctypes.CDLL('{library}'); library.mi_reserve()
        library.take_from_pool(27); kept = b'x' * (15 * 2**20)
        result = b'x' * (155 * 2**20)
    """)
    assert list(job.report.findings) == ["too-big"], job.text


def test_a_loop_over_its_input_gets_the_cure_of_a_leak(script, tmp_path):
    (tmp_path / "rows.xml").write_text("<all>" + '<row a="some text" b="more text"><c d="e"/></row>\n' * 600_000)
    job = script("""
        import xml.etree.ElementTree as ET
        for event, element in ET.iterparse("rows.xml"):
            pass
    """)
    assert "call clear()" in job.report.findings["too-big"] and job.report["advice"]["basis"] == "projection", job.text


def test_a_slow_import_is_no_growth(script, tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/heavy.py").write_text(
        "import time\ntables = [time.sleep(0.015) or bytes([n]) * 2**21 for n in range(69)]\n"
    )
    job = script(f"""
        import sys; sys.path.append('{tmp_path}/site-packages')
        import heavy
        rows = [bytes([n]) * 2**20 for n in range(50)]
    """)
    assert "job.py:3" in job.report.findings["too-big"] and "grew" not in job.text, job.text


def test_the_arguments_of_spawned_workers_do_not_count_for_their_imports(script):
    job = script("""
        import multiprocessing, time
        import decimal, email.message, unittest
        def start(table):
            global TABLE
            TABLE = table
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(8, start, (b"x" * (20 * 2**20),)):
                time.sleep(1)
    """)
    assert job.report.held("job.py:8") > 70 and job.report.held("job.py:3") < 30, job.text
