"""What the report says about Python jobs."""

import os
import re
import sys
import textwrap

import pytest

from support.paths import PROGRAMS, ROOT, need_tool
from support.pythons import WANTS_ALL, need_python
from support.runs import report_text

ROWS = PROGRAMS / "python/rows.py"
PAUSE = "import time; time.sleep(0.3)\n"


@pytest.fixture
def script(tmp_path):
    """script(TEXT) writes job.py, which ends with a pause at its peak."""

    def write(text, name="job.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n") + PAUSE)
        return path

    return write


def rows(job, *flags, name="job.py"):
    """The table's rows by line number."""
    text = report_text("--top", 60, *flags, job.trace, env={"COLUMNS": 160, "LC_ALL": "C.UTF-8"})
    return [(int(line), rest) for line, rest in re.findall(rf"^  {name}:(\d+) (.* \d+% .*)$", text, re.MULTILINE)]


def test_the_first_screen(trace):
    job = trace(sys.executable, ROOT / "examples/concat.py", limit=512)
    crossing = job.text[job.text.index("What crossed") :].splitlines()
    assert re.fullmatch(r"  concat.py:\d+ +join_shards +return np.concatenate\(shards\)", crossing[1])
    assert re.search(r"load_shards +30\d MiB .*numpy.ones", job.text) and "numpy.concatenate" in job.text
    assert "site-packages" not in job.text and "dist-packages" not in job.text


def test_small_objects_count_through_arenas(trace, python_with_gil):
    report = trace(python_with_gil, ROWS).report
    assert report.held("read_rows") > 0.9 * report.peak > 130 and report.held("parse") > 0.7 * report.peak


def test_free_threaded_objects_are_blamed_on_no_line_until_the_advice_is_taken(trace):
    job = trace(need_python("3.14t"), ROWS)
    assert job.report.held("(objects, from any line)") > 130
    name, value = re.search(r"run\s+again\s+with\s+(\w+)=(\w+)", job.text).groups()
    report = trace(need_python("3.14t"), ROWS, env={name: value}).report
    assert report.held("read_rows") > report.peak - 45


def test_source_text_is_shown_only_while_unchanged(trace, script, python_with_gil):
    path = script('import os\nos.chdir("/")\ngröße = b"x" * (64 << 20)\n', "données/计算.py")
    job = trace(python_with_gil, "données/计算.py", env={"LC_ALL": "C.UTF-8"})

    def shown():
        return report_text("--limit", "40M", job.trace, env={"LC_ALL": "C.UTF-8"}, cwd="/")

    # Python 3.6 to 3.8 keep the script's path as it was typed.
    assert re.search(r'计算.py:3 +<module> +größe = b"x"', shown())
    before = path.stat()
    path.write_text(path.read_text().replace("größe", "längé"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "计算.py:3" in shown() and 'b"x"' not in shown()
    path.unlink()
    assert "计算.py:3" in shown()


def test_scripts_of_one_name_in_two_folders(trace, script):
    script("first = b'x' * (16 << 20)\n", "a/job.py")
    script("second = b'x' * (64 << 20)\n", "b/job.py")
    job = trace("sh", "-c", 'cd a && "$0" job.py && cd ../b && "$0" job.py', need_python("3.6"))
    assert "second = " in report_text("--limit", "50M", job.trace)


def test_the_users_line_leads_from_above_a_deep_library_recursion(trace, script):
    path = script("""
        import copy, sys
        sys.setrecursionlimit(50000)
        nest = bytearray(32 << 20)
        for _ in range(5000):
            nest = [nest]
        twin = copy.deepcopy(nest)
    """)
    assert "copy.deepcopy" in dict(rows(trace(sys.executable, path)))[6]


def test_the_frames_of_a_deep_recursion_count_for_its_line(trace, script):
    path = script("""
        import sys, time
        sys.setrecursionlimit(10**6)
        def descend(depth, a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0):
            return descend(depth - 1) + 1 if depth else time.sleep(0.3) or 0
        descend(250_000)
    """)
    report = trace(need_python("3.15"), path).report
    chunks = [one for one in report.holders("job.py:4") if one["kind"] == "mmap"]
    assert sum(one["resident_bytes"] for one in chunks) > 0.6 * report["peak"]["bytes"]


def test_holders_that_differ_below_the_users_line_are_one_row(trace, script):
    path = script("""
        import numpy as np
        def load(make):
            return make()
        kept = [load(make) for make in (np.ones(1 << 21).copy, np.ones(1 << 21).cumsum, np.ones(1 << 21).argsort)]
    """)
    job = trace(sys.executable, "-m", "job", cwd=path.parent)
    folded, full = [[rest for line, rest in rows(job, *flags) if line == 3] for flags in ([], ["--full-stacks"])]
    assert len(folded) == 1 and re.search(r" (48|49|50) MiB ", folded[0])  # a small block may be sampled too
    assert len([rest for rest in full if " 16 MiB " in rest]) == 3
    assert "runpy" not in job.text and "runpy" in report_text("--full-stacks", job.trace)


def test_an_installed_program_leads_rather_than_numpy(trace, script, tmp_path):
    script("import numpy\ntable = numpy.ones(1 << 23)\n", "site-packages/tool/__main__.py")
    job = trace(sys.executable, "-m", "tool", env={"PYTHONPATH": tmp_path / "site-packages"})
    assert "numpy.ones" in dict(rows(job, name="tool/__main__.py"))[2]


def assert_calls(trace, script, python, preamble, calls):
    """`calls` gives for each line a pattern of the name in its row."""
    found = dict(rows(trace(python, script("\n".join([preamble, *calls, ""])))))
    for line, (text, name) in enumerate(calls.items(), 2):
        assert re.search(rf"[ ,] {name}$", found[line]), (text, found[line])


NUMPY_PREAMBLE = "import json, numpy as np; duplicate = np.sort; n = 1 << 20; text = 'x' * 8 * n"
NUMPY_CALLS = {
    "a = np.ones(n)": "numpy.ones",
    "b = np.concatenate([a, a])": "numpy.concatenate",
    "c = np.random.rand(n)": "numpy.random.rand",
    "d = np.exp(a)  # not np.log(a) + 1": "numpy.exp",
    "e = np.sort(a)": "numpy.sort",
    "f = np.asarray(a) * a": r"numpy(\.multiply)?",
    "g = json.dumps(text)": "json.dumps",
    "h = np.append(a, np.zeros(1))": "numpy.append",
    "i = np.ones(1).copy() + duplicate(a)": r"numpy(\.(add|sort))?",
}


@pytest.mark.parametrize("pool", ["multiprocessing.Pool", "concurrent.futures.ProcessPoolExecutor"])
def test_the_results_of_a_pool_are_called_so(trace, script, pool):
    code = f"import {pool.rpartition('.')[0]}; pool = {pool}(2); kept = list(pool.map(bytes, [2 << 20] * 64))\n"
    assert "results from a pool" in trace(sys.executable, script(code)).text


def test_one_trace_always_gives_the_same_report(trace, script):
    """Each run of the report has other addresses, and forked workers have many holders of equal size."""
    code = "import json, multiprocessing as mp, time\nkept = [bytes([1]) * 2**21 for _ in range(20)]\n"
    job = trace(sys.executable, script(code + "mp.get_context('fork').Pool(4).map(time.sleep, [0.5] * 4)\n"))
    assert len({report_text("--json", job.trace) for _ in range(8)}) == 1


def test_library_calls(trace, script):
    assert_calls(trace, script, sys.executable, NUMPY_PREAMBLE, NUMPY_CALLS)


def test_a_row_of_two_calls_is_named_after_neither(trace, script):
    found = dict(
        rows(trace(sys.executable, script("import numpy as np\na = np.ones(5 << 20), np.full(4 << 20, 1.0)\n")))
    )
    assert " 72 MiB " in found[2] and "numpy." not in found[2]


def test_a_call_through_ctypes_is_named_after_its_target(trace, script, build):
    library = build("python/callback.c", "-shared", "-fPIC", output="libcallback.so")
    calls = {"native.fill_table(ctypes.c_size_t(32 << 20))": "fill_table"}
    assert_calls(trace, script, sys.executable, f"import ctypes; native = ctypes.CDLL('{library}')", calls)


if WANTS_ALL:

    def test_calls_of_pandas_and_torch(trace, script):
        calls = NUMPY_CALLS | {
            "table = pd.DataFrame({'x': a, 'y': a})": "pandas.DataFrame",
            "both = pd.concat([table, table])": "pandas.concat",
            "more = table + 1": "pandas",
            "t = torch.ones(4 * n)": "torch.ones",
            "u = t * 2": "torch.mul",
            "layer = torch.nn.Linear(2048, 2048)": "torch.nn.Linear",
            "out = layer(t.view(2048, 2048))": "torch.nn.Module",
        }
        python = need_tool("torch", "python")
        assert_calls(trace, script, python, f"import pandas as pd, torch; {NUMPY_PREAMBLE}", calls)
