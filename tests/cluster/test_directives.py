"""Batch scripts, run from where slurmd keeps them."""

import re

import pytest

from support.paths import MEMTRACE
from support.runs import report_json, report_text, run
from support.scheduler import slurm_job


@pytest.fixture
def batch(tmp_path):
    """batch(LINES) runs them between a #! line and `memtrace true`, and gives stderr and the report."""

    def submit(lines, **variables):
        env = slurm_job(SLURM_MEM_PER_NODE=1000, **variables)
        (spool := tmp_path / f"job{env['SLURM_JOB_ID']}").mkdir()
        script = spool / "slurm_script"
        script.write_text(f"#!/bin/bash\n{lines}\nSLURM_TASK_PID=$$ '{MEMTRACE}' -o trace.zst true\nexit\n")
        return run("bash", script, env=env, cwd=tmp_path).stderr, report_json(tmp_path / "trace.zst")

    return submit


@pytest.mark.parametrize(
    "start",
    [
        *("# SBATCH ", "  #SBATCH ", "\t#SBATCH\t", "#sbatch ", "#Sbatch ", "# sbatch ", "#!SBATCH ", "#$SBATCH "),
        *("#SBTACH ", "#BATCH ", "#SBATH ", "#SSBATCH ", "#\N{NO-BREAK SPACE}SBATCH ", "SBATCH "),
    ],
)
def test_a_misspelled_directive_is_told_at_the_start_and_in_the_report(batch, start):
    stderr, report = batch(f"#SBATCH -c 2\n{start}--mem=16GB")
    for message in stderr, report.findings["ignored-sbatch"]:
        assert "line 3" in message and 'Write "#SBATCH --mem=16GB"' in message
    assert f'"{start}--mem=16GB", so the job got 1000 MiB' in report.findings["ignored-sbatch"]


@pytest.mark.parametrize(
    "command",
    [
        *("set -e", "x=1 # it's late", "cat >/dev/null <<'END'\nit's\nEND", "x='a\nb'"),
        *("x=$((1<<END))", "((x = (1) << END))", 'x="$((1<<END))"', "x[1<<N]=1", "let 'x<<END'", ": # <<END"),
        *("cat <<<END", ": <<A <<'B C'\nit's\nA\nit's\nB C", ": <<1\nit's\n1", r"x=$'it\'s'", 'x="$(echo "it\'s")"'),
    ],
)
def test_a_directive_after_the_first_command(batch, command):
    stderr, report = batch(f"{command}\n\n#SBATCH --mem=16G\n: <<END\nEND")
    assert "above the first command" in stderr and "above the first command" in report.findings["ignored-sbatch"]


@pytest.mark.parametrize(
    ("line", "correction"),
    [
        ("#SBATCH \N{EN DASH}mem=8G", "--mem=8G"),
        ("#SBATCH -\N{EN DASH}mem=8G", "--mem=8G"),
        ("# SBATCH \N{MINUS SIGN}c 2\N{NO-BREAK SPACE}\N{EM DASH}mem 8G", "-c 2 --mem 8G"),
    ],
)
def test_a_dash_from_a_web_page(batch, line, correction):
    stderr, report = batch(line)
    for message in " ".join(stderr.split()), report.findings["ignored-sbatch"]:
        assert f'Write "#SBATCH {correction}"' in message and "plain hyphens" in message
    assert "so the job got" in report.findings["ignored-sbatch"]


@pytest.mark.parametrize("lines", ["#SBATCH -J\n# a comment\n#SBATCH --mem=8G", '#SBATCH -J ""\n#SBATCH --mem=8G'])
def test_an_option_without_a_value_swallows_the_next(batch, lines):
    stderr, report = batch(lines)
    for message in " ".join(stderr.split()), report.findings["ignored-sbatch"]:
        assert '-J has no value, so sbatch took "--mem=8G"' in message and "Give -J a value" in message
    assert "so the job got" in report.findings["ignored-sbatch"]


def test_a_quoted_number_sign_does_not_end_the_line(batch):
    assert "so the job got" in batch('# SBATCH -J "a # b" --mem=8G')[1].findings["ignored-sbatch"]


@pytest.mark.parametrize(
    "lines",
    [
        "\n# a comment\n  # another\n#SBATCH --mem=1000\n#SBATCH--time=5",
        "##SBATCH --mem=16G\n# #SBATCH --mem=16G\n### SBATCH --mem=16G",
        "# SBATCH options follow\n# SBATCH\n# batch --size 3\n# match -x",
        "# sbatch --mem=4G job.sh\n#   sbatch -p gpu run\n# sbatch --exclusive run.sh",
        "cat >/dev/null <<-END\n#SBATCH --mem=4G\n\tEND",
        ": <<END\n  END\n#SBATCH --mem=4G\nEND",
        'inner="$(cat <<END\n)"\n#SBATCH --mem=4G\nEND\n)"',
        '#SBATCH --comment "--mem=4G"\n#SBATCH -J a\N{EN DASH}b\n# SBATCH \N{EN DASH} the options',
        'inner="#!/bin/sh\n#SBATCH --mem=4G\n"',
    ],
)
def test_what_is_deliberate_or_no_directive(batch, lines):
    stderr, report = batch(lines)
    assert "ignored" not in stderr and "ignored-sbatch" not in report.findings


@pytest.mark.parametrize("options", ["--mem-bind=local", "--time=5 # --mem=4G", "--mem=1000M", '-J "a --mem=4G"'])
def test_an_ignored_line_that_cost_no_memory_is_not_blamed_for_it(batch, options):
    assert "so the job got" not in batch(f"# SBATCH {options}")[1].findings["ignored-sbatch"]


def test_the_warning_prefers_memory_and_any_step_gives_it(batch):
    stderr, _ = batch("# SBATCH --time=5\n# SBATCH --mem 4G", SLURM_STEP_ID=3)
    assert "--mem 4G" in stderr and "lists 1 more" in stderr


def test_only_directives_are_kept(batch, tmp_path):
    batch("#SBATCH --time=5\n# the password is hunter2\nexport PASSWORD=hunter2")
    dump = report_text("--dump", tmp_path / "trace.zst")
    assert "--time=5" in dump and "hunter2" not in dump


@pytest.mark.parametrize(
    ("options", "minutes"),
    [
        ("--time=60", 60),
        ("-t 1:00:00", 60),
        ("-t1-2", 1560),
        ("--time 59:30", 60),
        ("--time=1:00", 1),
        ("--time-min=5", 0),
        ('-J "a # b" --time="60"', 60),
        ("--time=5 -Ht60", 60),
        ("--time=5\n#SBATCH --time=UNLIMITED", 0),
        ("-c 1\n#SLURM --time=60", 60),
        ("--time=60\n#SBATCH hetjob\n#SBATCH --time=5", 60),
    ],
)
def test_the_jobs_end_follows_from_the_scripts_age_and_time_limit(batch, tmp_path, options, minutes):
    batch(f"#SBATCH {options}\n# SBATCH --time=7")
    end = int(re.search(r"end_unix_s\D+(\d+)", report_text("--dump", tmp_path / "trace.zst"))[1])
    written = int(next(tmp_path.glob("job*/slurm_script")).stat().st_mtime)
    assert end == (written + 60 * minutes if minutes else 0)
