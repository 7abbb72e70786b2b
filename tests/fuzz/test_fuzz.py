"""Runs each libFuzzer target for a fixed number of inputs from a fixed seed, or under `make fuzz` for a given time."""

import os
import re
from pathlib import Path

import pytest

from fuzz.seeds import SEEDS
from support.paths import BUILD, ROOT, need
from support.runs import run

SECONDS = int(os.environ.get("MEMTRACE_FUZZ_SECONDS", 0))
RUNS = {"python": 1000, "trace": 400, "ring": 3000, "cgroup": 20000, "sbatch": 20000, "text": 20000, "runtimes": 20000}


@pytest.fixture(scope="module")
def targets():
    runtimes = Path(run(need("clang"), "-print-resource-dir").stdout.strip())
    if not any(runtimes.rglob("libclang_rt.fuzzer*")):
        pytest.skip("clang is installed without libFuzzer (libclang-rt-dev)")
    command = ["make", "-s", f"-j{os.cpu_count()}", f"BUILD={os.path.relpath(BUILD, ROOT)}", "fuzz-targets"]
    result = run(*command, cwd=ROOT, env={"MAKEFLAGS": ""}, timeout=600)
    assert result.returncode == 0, result.stderr
    return BUILD / "fuzz"


@pytest.mark.parametrize("name", RUNS)
def test_fuzz(name, targets, tmp_path):
    corpus = targets / f"{name}.corpus" if SECONDS else tmp_path
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed{number}").write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={RUNS[name]}"]
    flags = [*length, "-max_len=16384", "-timeout=60", "-malloc_limit_mb=256", f"-artifact_prefix={targets}/{name}."]
    # These sanitizers cannot start under the wider address randomisation of recent kernels.
    fixed_addresses = ["setarch", "-R"] if run(need("setarch"), "-R", "true").returncode == 0 else []
    result = run(*fixed_addresses, targets / name, *flags, corpus, timeout=SECONDS + 600)
    last = re.search(r"^#\d+\s+DONE.*", result.stderr, re.MULTILINE)
    assert result.returncode == 0 and last, result.stderr[-6000:]
    print(f"\n{name}: {last[0]}")
