"""The recipes of docs/containers-and-workflows.md, with the real Snakemake."""

import os
import re

import pytest

from support.images import thorough
from support.paths import LIBRARY, PREFIX, ROOT, need
from support.runs import limited, report_json, report_text, run, run_traced
from support.scheduler import finished_report, slurm_job

pytestmark = thorough


@pytest.fixture
def snakemake(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{PREFIX}/bin:{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return [need("snakemake"), "--cores", "1", "--keep-going"]


def test_the_documented_rule_leaves_a_trace_for_each_sample(snakemake, jobs, tmp_path):
    rule = re.search(r"```python\n(rule align.*?)```", (ROOT / "docs/containers-and-workflows.md").read_text(), re.S)
    (tmp_path / "Snakefile").write_text(rule[1])
    (tmp_path / "aligner").write_text(f'#!/bin/sh\nexec {jobs} "$(cat "$1")"\n')
    (tmp_path / "aligner").chmod(0o755)
    (tmp_path / "reads").mkdir()
    for sample, job in ("small", "blip"), ("large", "spike"):
        (tmp_path / f"reads/{sample}.fq").write_text(job)
    result = run(*limited(340), *snakemake, "aligned/small.bam", "aligned/large.bam", cwd=tmp_path)
    assert result.returncode == 1 and "OUT OF MEMORY" in (tmp_path / "logs/large.log").read_text()
    assert report_json(tmp_path / "logs/large.zst").crossed("build_index")
    assert report_json(tmp_path / "logs/small.zst")["outcome"] == "completed"
    assert report_text(tmp_path / "logs").startswith("OUT OF MEMORY")


@pytest.fixture
def in_container(snakemake, image, tmp_path):
    rule = (
        f'rule train:\n    output: "model"\n    container: "{image}"\n    shell: "python -S /opt/train.py >{{output}}"'
    )
    (tmp_path / "Snakefile").write_text(rule)
    return [*snakemake, "--use-singularity"]


def test_a_whole_workflow_is_traced_into_a_rules_container(in_container, tmp_path):
    job = run_traced(tmp_path / "all.zst", *in_container, limit=300)
    assert job.status == 1 and "ld.so" not in job.stderr and job.report.crossed("train.py:5"), job.stderr


def test_so_it_is_as_the_module_loads_it(in_container, tmp_path):
    auto = [f"{name}={value}" for name, value in slurm_job(MEMTRACE_AUTO=1, LD_PRELOAD=LIBRARY).items()]
    result = run(*limited(300), "env", *auto, *in_container, cwd=tmp_path)
    assert result.returncode == 1 and finished_report(tmp_path).crossed("train.py:5"), result.stderr
