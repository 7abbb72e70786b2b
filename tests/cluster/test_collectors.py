"""Runtimes that do not see Slurm's limit, on the real Slurm: each is killed, and then lives with the advice."""

import os
import re
import shutil

import pytest

from support.paths import MEMTRACE, ROOT, need
from support.runs import report_json, run
from support.runtimes import SOURCES, need_java

SLURM_VM = ROOT / "scripts/slurm-vm"
pytestmark = pytest.mark.skipif(not os.environ.get("MEMTRACE_SLURM_ALL"), reason="slow: make test-runtimes runs it")


def run_steps(folder, commands):
    """The report of each command by its name."""
    lines = [f"srun --mem=260M {MEMTRACE} -o {name}.zst {command}" for name, command in commands.items()]
    result = run(SLURM_VM, "--timeout", 900, folder, "--", "bash", "-c", "\n".join([*lines, "true"]), timeout=1200)
    assert result.returncode == 0, result.stdout + result.stderr
    return {name: report_json(folder / f"{name}.zst") for name in commands}


def test_the_advice_cures_node_go_and_an_old_java(tmp_path):
    if (check := run(SLURM_VM, "--check")).returncode:
        pytest.skip(check.stderr.strip())
    tmp_path.chmod(0o777)
    shutil.copy(SOURCES / "garbage.js", tmp_path)
    env = {"CGO_ENABLED": 0, "GOCACHE": tmp_path / "cache"}
    assert run(need("go"), "build", "-o", "garbage", SOURCES / "garbage.go", cwd=tmp_path, env=env).returncode == 0
    assert run(need_java("8", "javac"), "-d", tmp_path, SOURCES / "Churn.java").returncode == 0
    commands = {
        "node": f"{need('node')} {{}} garbage.js",
        "go": "env {} ./garbage",
        "java": f"{need_java('8')} {{}} Churn 60",
    }
    killed = run_steps(tmp_path, {name: command.format("") for name, command in commands.items()})
    assert {report["outcome"] for report in killed.values()} == {"oom_killed"}
    assert all("takes from the node's" in killed[name].findings["runtime-heap"] for name in ("node", "java"))

    advice = {
        name: re.search(r"(--max-old-space-size=|GOMEMLIMIT=|-Xmx)\w+", " ".join(report.findings.values()))[0]
        for name, report in killed.items()
    }
    cured = run_steps(tmp_path, {f"{name}-cured": command.format(advice[name]) for name, command in commands.items()})
    assert {name: report["outcome"] for name, report in cured.items()} == dict.fromkeys(cured, "completed")
