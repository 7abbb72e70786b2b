"""Names that a person knows: cells, packages, roles and commands. Small stand-ins have the libraries' paths."""

import json
import re
import sys
import textwrap

import pytest

from support.forge import Forge
from support.runs import report_text

# The names are those that ipykernel gives to these cells.
CELLS = {
    "import mmap": 4290085076,
    '\n\ndef größe(n):\n    return b"\\x01" * n  # "😀"\ntable = größe(64 << 20)\n': 1440365069,
}
FIRST, SECOND = CELLS
KERNEL = f"""
for text, number in {list(CELLS.items())!r}:
    exec(compile(text.lstrip("\\n"), f"/tmp/ipykernel_77/{{number}}.py", "exec"))
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def notebook(*sources, escaped=True):
    decoy = {"output_type": "stream", "source": ["]}"], "data": {"cell_type": "raw"}}
    cells = [{"cell_type": "markdown", "source": ["# Title"]}, {"cell_type": "code", "source": " "}]
    cells += [{"source": text.splitlines(True), "outputs": [decoy], "cell_type": "code"} for text in sources]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"name": "python3"}}}, ensure_ascii=escaped)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_cell_is_found_in_its_notebook(trace, tmp_path, is_named):
    """The notebook is named on a command line, or lies in the kernel's folder."""
    path = write(tmp_path / ("else where/it's.ipynb" if is_named else "own.ipynb"), notebook(*CELLS, escaped=is_named))
    write(tmp_path / "ipykernel_launcher.py", KERNEL)
    job = trace(sys.executable, "-m", "ipykernel_launcher", "-f", path if is_named else "kernel.json")
    assert re.search("Cell 2, line 2 +größe", job.text) and f"{CELLS[SECOND]}.py" not in job.text
    (frame, *_) = (frame for frame in job.report.holders("größe")[0]["stack"] if frame["language"] == "python")
    assert (frame["cell"], frame["line"]) == (2, 2)
    assert job.report["processes"][0]["role"] == "jupyter_kernel"
    page = tmp_path / "page.html"
    report_text("--html", page, job.trace)
    assert "😀" in page.read_text()

    for damaged in notebook(FIRST, SECOND.replace("64", "65")), notebook(*CELLS)[:-150], ']]}"\\u12', "":
        path.write_text(damaged)
        assert "a notebook cell, line 2" in report_text(job.trace)


@pytest.mark.parametrize(
    "file, place",
    [
        ("/env/lib/python3.12/site-packages/pandas/io/parsers.py", "pandas/io/parsers.py:10"),
        (
            "/env/lib/python3.12/site-packages/pandas/io/parsers/c_parser_wrapper.py",
            "pandas/.../c_parser_wrapper.py:10",
        ),
        ("/usr/lib/python3.11/json/decoder.py", "json/decoder.py:10"),
        ("<ipython-input-7-0123456789ab>", "Cell 7, line 10"),
        ("/home/ada/models/train.py", "train.py:10"),
    ],
)
def test_a_frame_shows_its_package(tmp_path, file, place):
    forge = Forge()
    forge.site("read", file=file)
    assert f"  {place}  read" in report_text(forge.snapshot(1, {"read": 100}).exit().save(tmp_path / "trace"))


WORKERS = """
    import multiprocessing, sys, time
    sys.path.append("site-packages")
    from {module} import {function} as run

    def work(mebibytes):
        table = b"x" * (mebibytes << 20)
        time.sleep(0.4)

    if __name__ == "__main__":
        context = multiprocessing.get_context("{method}")
        for sizes in {sets}:
            workers = [context.Process(target=run, args=(work, size)) for size in sizes]
            [worker.start() or time.sleep(0.02) for worker in workers]
            [worker.join() for worker in workers]
"""


def workers_job(tmp_path, module, function, method, sets):
    write(tmp_path / f"site-packages/{module.replace('.', '/')}.py", f"def {function}(work, size): work(size)")
    return write(tmp_path / "job.py", WORKERS.format(module=module, function=function, method=method, sets=sets))


@pytest.mark.parametrize(
    "module, function, method, role",
    [
        ("distributed.nanny", "_run", "spawn", "dask_worker"),
        ("joblib.externals.loky.process_executor", "_process_worker", "fork", "joblib_worker"),
        ("other", "_run", "fork", "multiprocessing_worker"),
    ],
)
def test_a_worker_has_its_role(trace, tmp_path, module, function, method, role):
    processes = trace(sys.executable, workers_job(tmp_path, module, function, method, [[40]])).report["processes"]
    assert processes[0]["role"] is None and [one["role"] for one in processes if one["role"]] == [role]


def test_a_dataloaders_workers_are_numbered_in_each_epoch(trace, tmp_path):
    script = workers_job(tmp_path, "torch.utils.data._utils.worker", "_worker_loop", "fork", [[16, 16], [16, 400]])
    job = trace(sys.executable, script, limit=200)
    assert [one["worker"] for one in job.report["processes"]] == [None, 0, 1, 0, 1]
    assert "OUT OF MEMORY  DataLoader worker 1 (pid" in job.text


def test_behind_a_wrapper_the_typed_command_is_shown(trace, tmp_path):
    code = "table = b'x' * (400 << 20); print('a wrapper makes a long line')"
    write(tmp_path / "tool", f'#!/bin/sh\nexec {sys.executable} -c "{code}" "$@"\n').chmod(0o755)
    job = trace("env", "A=1", "./tool", "reads.bam", limit=100)
    assert "./tool reads.bam (running python" in job.text
    assert job.report["processes"][0]["typed_command"].endswith("./tool reads.bam")


@pytest.mark.parametrize("front", [[], ["env", "A=1"], ["nice", sys.executable], ["sh", "-c", 'exec "$@"', "sh"]])
def test_a_command_that_is_only_passed_on_has_no_other(trace, tmp_path, front):
    write(tmp_path / "job.py", f"#!{sys.executable}\n").chmod(0o755)
    assert trace(*front, "./job.py", "data").report["processes"][0]["typed_command"] is None
