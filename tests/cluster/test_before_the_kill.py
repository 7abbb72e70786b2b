"""--signal and --attach on a real Slurm. before_the_kill.sh has the jobs."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.paths import PREFIX, ROOT, need_lmod
from support.runs import MIB, report_json, run

SLURM_VM = ROOT / "scripts/slurm-vm"
SCENARIOS = ["requeue", "tasks", "auto", "attach"]
pytestmark = pytest.mark.skipif(not os.environ.get("MEMTRACE_SLURM_ALL"), reason="slow: make test-slurm runs it")

# What the page's example leaves to the reader. All the epochs together would take 300 MiB.
TRAINING = """
import os, time
epochs, kept = 30, []
def load_checkpoint():
    return int(open("checkpoint").read()) if os.path.exists("checkpoint") else 0
def save_checkpoint(epoch):
    print(epoch, file=open("checkpoint", "w"), flush=True)
    print("saved", flush=True)
def train(epoch):
    kept.append(b"x" * (10 << 20))
    print("epoch", epoch, flush=True)
    time.sleep(0.5)
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory, build):
    if (check := run(SLURM_VM, "--check")).returncode:
        pytest.skip(check.stderr.strip())
    need_lmod()
    folder = tmp_path_factory.mktemp("guest")
    folder.chmod(0o777)
    shutil.copytree(PREFIX, folder / "prefix")
    shutil.copy(Path(__file__).with_name("before_the_kill.sh"), folder)
    (folder / "programs").mkdir()
    shutil.copy(build("checkpoints.c"), folder / "programs")
    page = (ROOT / "docs/signal.md").read_text()
    (folder / "train.py").write_text(TRAINING + re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    script = re.search(r"```sh\n(#!.*?)```", page, re.DOTALL)[1]
    (folder / "job.sh").write_text(script.replace("16G", "256M").replace(" python ", " /usr/bin/python3 "))
    result = run(SLURM_VM, "--timeout", 1500, folder, "--", "bash", "before_the_kill.sh", *SCENARIOS, timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr
    return folder


def receivers(folder):
    return sorted(re.findall(r"(\w+) got 10 ", (folder / "out").read_text()))


def test_a_job_checkpoints_is_requeued_and_finishes(guest):
    folder = guest / "requeue"
    assert re.findall(r"epoch (\d+)", (folder / "out").read_text()) == [str(epoch) for epoch in range(30)]
    assert re.search(r"JobState=COMPLETED(?s:.*) Restarts=1 ", (folder / "state").read_text())
    attempts = {report["attempt"]: report for report in map(report_json, folder.glob("*.zst"))}
    assert [attempts[number]["verdict"] for number in (1, 2)] == ["stopped_early", "completed"]
    assert attempts[1]["early_signal"]["sent"][0]["used_bytes"] > 0.85 * 256 * MIB


def test_each_task_of_a_node_gets_it_once(guest):
    assert receivers(guest / "tasks") == ["task0", "task1", "task2"]
    assert (guest / "tasks/err").read_text().count("memtrace: sent SIGUSR1") == 1


def test_under_auto_tasks_and_commands_get_it_once_and_helpers_never(guest):
    assert receivers(guest / "auto") == ["script", "task0", "task1"]
    assert (guest / "auto/out").read_text().endswith("end\n")


def test_attaching_from_an_overlapping_step(guest):
    first, second = (report_json(guest / "attach" / name) for name in ("first.zst", "second.zst"))
    assert (first["verdict"], first["step"], first["limit"]["bytes"]) == ("running", "0", 200 * MIB)
    assert first["time_to_limit_s"] > 0 and "RUNNING" in (guest / "attach/first.err").read_text()
    assert second["verdict"] == "killed" and second["crossing"]["label"] == "anonymous mappings of checkpoints"
