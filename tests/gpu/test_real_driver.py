"""Holds the report against the kernel's own figures, with a program built by nvcc and with PyTorch.

`make test-gpu` runs these on a real driver. Otherwise they are rehearsed on the stand-ins, so that they stay in order.
"""

import os
import sys

import pytest

from support.cuda import link_to, pinned, runtime_folder
from support.paths import PROGRAMS, need
from support.runs import can_make_limits, run

IS_REAL = "MEMTRACE_TEST_GPU" in os.environ
LIMIT = 2048 if IS_REAL else 512


def close_to(mebibytes):
    return pytest.approx(mebibytes, abs=6, rel=0.03)


@pytest.fixture(scope="module", params=["static", "shared"] if IS_REAL else ["stand-in"])
def program(request, tmp_path_factory, stand_ins):
    path = tmp_path_factory.mktemp("real") / "real_pinning"
    source = PROGRAMS / "gpu/real_pinning.cu"
    if IS_REAL:
        flags = [source, "-cudart", request.param, "-Xlinker", f"-rpath={runtime_folder()}"]
    else:
        runtime = link_to(stand_ins("libcudart.so.13"))[0]
        flags = ["-x", "c++", source, "-cudart", "none", "-Xlinker", f"{runtime},-rpath={runtime.parent}"]
    result = run(need("nvcc"), "-g", "-o", path, *flags)
    assert result.returncode == 0, result.stderr
    return path


def test_each_way_of_pinning(trace, program):
    job = trace(program, limit=LIMIT if can_make_limits() else None)
    assert job.status == 0, job.stderr
    gained = {name: int(size) for name, size in map(str.split, job.stdout.splitlines())}
    for name, size in {"pin_block": 96, "pin_pieces": 32, "pin_in_place": 64}.items():
        assert pinned(job.report, name) == close_to(gained[name]) == size, job.text
    assert pinned(job.report, "pin_then_free") + pinned(job.report, "fill_device") < 4, job.text
    assert pinned(job.report, "pin_then_reset") < 16, job.text  # the new context pins a little for itself
    # A real driver keeps managed pages outside the process's counters, and not every kernel charges for them.
    assert gained["write_managed"] - 6 <= pinned(job.report, "write_managed") <= 48 + 6, job.text
    assert 0.93 < job.report.explained < 1.05, job.text


def test_a_kill_inside_the_call(trace, program):
    job = trace(program, 2 * LIMIT, limit=LIMIT if IS_REAL else 128)
    assert job.report["outcome"] in ("oom_killed", "allocation_failed"), job.text
    assert job.report.crossed("pin_too_much") and job.report.crossed("kind=pinned"), job.text


def test_pytorch(trace, request):
    python = os.environ.get("GPU_PYTHON", "python3") if IS_REAL else sys.executable
    if IS_REAL and run(python, "-c", "import torch; assert torch.cuda.is_available()").returncode != 0:
        pytest.skip(f"{python} has no PyTorch that sees a GPU: set GPU_PYTHON")
    env = {} if IS_REAL else request.getfixturevalue("stand_in_torch")
    job = trace(python, PROGRAMS / "gpu/real_pinning.py", env=env)
    assert job.status == 0, job.stderr
    assert pinned(job.report, "pin_batches") == close_to(int(job.stdout)) == 3 * 128, job.text
    assert "just over 64 MiB takes 128 MiB" in job.report.findings["pinned-memory"]
