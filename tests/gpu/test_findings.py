"""What the report says of pinned memory, and of calls for it that fail."""

import shutil
import sys

import pytest

from support.runs import MIB

PRELUDE = "import torch\nfrom torch.utils.data import pin_all\nbatch = lambda size: torch.empty(size << 20, 1)\n"


def test_the_finding_names_the_holder_and_the_host(steps):
    job = steps("load_table:16 pin_batch:64", "shared")
    message = job.report.findings["pinned-memory"]
    assert message.startswith(("63 MiB", "64 MiB")) and "pin_batch" in message and "not memory on the GPU" in message
    assert "PyTorch" not in message and "pinned" in job.text


@pytest.mark.parametrize(
    ("code", "said", "unsaid"),
    [
        ("a = [batch(17).pin_memory() for _ in range(2)]", ["just over 16 MiB takes 32 MiB", "cache"], "DataLoader"),
        ("a = pin_all([batch(17), batch(9)])", ["up to half", "cache", "pin_memory=False"], "just over"),
        ("a = batch(47).pin_memory(is_rounded=False)", ["cache"], "power of two"),
    ],
)
def test_pytorchs_rounding_and_cache(trace, stand_in_torch, code, said, unsaid):
    message = trace(sys.executable, "-c", PRELUDE + code, env=stand_in_torch).report.findings["pinned-memory"]
    assert all(words in message for words in said) and unsaid not in message, message


@pytest.mark.parametrize(
    ("version", "setting", "is_advised"),
    [
        ("2.13.0+cu130", "", True),
        ("3.0.0", "", True),
        ("2.9.1", "", False),
        ("2.13.0", "pinned_max_cached_size_mb:1", False),
    ],
)
def test_the_settings_of_newer_pytorch_are_advised_where_they_exist_and_are_not_set(
    trace, stand_in_torch, tmp_path, version, setting, is_advised
):
    packages = shutil.copytree(stand_in_torch["PYTHONPATH"], tmp_path / "site-packages")
    (packages / "torch/version.py").write_text(f"__all__ = ['__version__']\n__version__ = '{version}'\n")
    env = stand_in_torch | {"PYTHONPATH": packages, "PYTORCH_ALLOC_CONF": setting}
    code = f"{PRELUDE}a = [batch(32).pin_memory() for _ in range(2)]"
    message = trace(sys.executable, "-c", code, env=env).report.findings["pinned-memory"]
    assert ("pinned_max_round_threshold_mb" in message) == is_advised and "_host_emptyCache" in message
    assert ("power of two" in message) == (not setting)


@pytest.mark.parametrize(
    ("route", "words"),
    [("static", "pin_batch:64"), ("hip", "pin_batch:64"), ("shared", "reserve_table:64 register_table:64")],
)
def test_a_refusal_that_ends_the_job(steps, route, words):
    job = steps(words, route, error=2)
    crossing = job.report["crossing"]
    assert job.report["outcome"] == "allocation_failed" and job.report.crossed(words.split()[-1].split(":")[0])
    assert (crossing["kind"], crossing["error"], crossing["requested_bytes"]) == ("pinned", 2, 64 * MIB)
    assert "pinned host memory (not GPU memory)" in job.text and "pinning-failed" not in job.report.findings
    assert "pin_batch asked for 64 MiB and never touched it" not in job.text and "thread's stack" not in job.text


def test_a_refusal_that_the_job_survives(steps):
    job = steps("try_to_pin:100000 pin_batch:8")
    assert (job.stdout, job.report["outcome"]) == ("error 2\n", "completed")
    assert "error 2: out of memory" in job.report.findings["pinning-failed"]


def test_a_missing_driver_is_not_a_lack_of_memory(steps):
    report = steps("pin_batch:64", "shared", error=35).report
    assert (report["outcome"], report["crossing"]) == ("failed", None) and "not-memory" in report.findings
    assert "error 35: the GPU driver is missing" in report.findings["pinning-failed"]


def test_a_full_gpu_is_not_a_full_host(steps):
    job = steps("pin_batch:4 fill_device:100000")
    assert job.stdout.startswith("error 2") and job.report["outcome"] == "failed"
    assert "not-memory" in job.report.findings and "pinning-failed" not in job.report.findings
