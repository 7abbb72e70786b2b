"""The real Apptainer."""

import platform
import re
import shutil

import pytest

from support.images import thorough
from support.paths import LIBRARY, PREFIX, PROGRAMS, REPORT, TOOLS, need, need_lmod
from support.runs import limited, report_json, report_text, run
from support.scheduler import finished_report, slurm_job

INSIDE = "/.singularity.d/libs/libmemtrace.so"
TRAIN = "python", "-S", "/opt/train.py"


def assert_traced(job, function="load_table"):
    assert job.status == 0 and "ld.so" not in job.stderr, job.stderr
    assert job.report.held(function) > 60 and "untraced" not in job.report.findings, job.text


def test_the_library_asks_only_for_the_first_version_of_libc():
    headers = run(need("objdump"), "-p", LIBRARY).stdout
    assert re.findall(r"NEEDED +(\S+)", headers) == ["libc.so.6"]
    first = {"x86_64": "GLIBC_2.2.5", "aarch64": "GLIBC_2.17"}[platform.machine()]
    assert set(re.findall(r"GLIBC_\S+", headers.split("Version References")[1])) == {first}


@pytest.mark.parametrize("libc", ["glibc2.17", "glibc2.12", "musl"])
def test_a_program_is_traced_on_another_libc_and_without_libdl(trace, tree, image, libc):
    if not (tree / "opt" / libc).exists():
        pytest.skip(f"{libc} is not installed: see make test-workflows")
    assert not list(tree.rglob("libdl*"))
    assert_traced(trace("apptainer", "exec", image, f"/opt/{libc}/table"), "fill_table")


def test_a_kill_has_the_python_line_and_its_text_from_the_image(trace, image):
    job = trace("apptainer", "exec", image, *TRAIN, limit=200)
    assert job.status == 137 and "ld.so" not in job.stderr
    assert "OUT OF MEMORY  python -S /opt/train.py was killed" in job.stderr and "train.py:5" in job.stderr
    assert job.report.crossed("train.py:5") and 'return [b"x"' in job.text and "untraced" not in job.report.findings


def test_names_come_from_the_image_and_outlast_it(trace, image, tmp_path):
    copy = shutil.copy(image, tmp_path / "my image.sif")
    job = trace(copy, "/opt/jobs", "spike", limit=256)
    assert job.status == 137 and re.search(r"What crossed the limit.*jobs\.c:\d+ build_index", job.stderr)
    copy.unlink()
    assert job.report.crossed("build_index")


@thorough
def test_a_report_reads_the_image_later_or_says_what_it_lacks(trace, image, tmp_path):
    bare = {"PATH": str(tmp_path)}
    shutil.copy(image, tmp_path / "image.sif")
    job = trace("sh", "-c", "apptainer exec image.sif /opt/jobs fits && mv image.sif moved.sif")
    assert f"If it is in {tmp_path}/image.sif" in " ".join(report_text(job.trace, env=bare).split())
    (tmp_path / "image.sif").write_bytes(image.read_bytes()[:40_000])
    assert run(REPORT, job.trace).returncode == 0 and not report_json(job.trace).held("build_index")
    (tmp_path / "moved.sif").rename(tmp_path / "image.sif")
    assert_traced(job)


@pytest.mark.parametrize("flags", ["--containall", pytest.param("--writable", marks=thorough)])
def test_isolation_does_not_keep_it_out(trace, sandbox, flags):
    assert_traced(trace("apptainer", "exec", flags, sandbox, "/bin/sh", "-c", "/opt/jobs fits; exit"))


@pytest.mark.parametrize(
    ("where", "flags", "env"),
    [
        ("sandbox", [], {"LD_PRELOAD": "libm.so.6"}),
        pytest.param("sandbox", [], {"SINGULARITYENV_LD_PRELOAD": "libm.so.6"}, marks=thorough),
        pytest.param("sandbox", ["--compat"], {}, marks=thorough),
        pytest.param("sandbox", ["--env", "LD_PRELOAD=libm.so.6"], {}, marks=thorough),
        ("image", [], {"LD_PRELOAD": "libm.so.6"}),
        pytest.param("image", ["--pwd", "/", "-ce"], {"LD_PRELOAD": "libm.so.6"}, marks=thorough),
    ],
)
def test_what_else_is_preloaded_stays_as_it_was(trace, request, where, flags, env):
    def others(output):
        return set(re.split(r"[:\s]", output)) - {"", INSIDE}

    command = "apptainer", "exec", *flags, request.getfixturevalue(where), "/bin/sh", "-e", "-c", "echo $LD_PRELOAD"
    plain, job = run(*command, env=env), trace(*command, env=env)
    assert (INSIDE in job.stdout) == bool(env)
    assert (job.status, others(job.stdout)) == (plain.returncode, others(plain.stdout)) and "ld.so" not in job.stderr


@pytest.mark.parametrize("flag", ["--no-eval", pytest.param("--compat", marks=thorough)])
def test_a_victim_that_is_kept_out_is_named_and_the_cure_works(trace, sandbox, flag):
    job = trace("apptainer", "exec", flag, sandbox, *TRAIN, limit=200)
    assert "OUT OF MEMORY  python -S /opt/train.py was killed" in job.text and "python (not traced)" in job.text
    cure = re.search(r"add (--env) (\S+)\. ", job.report.findings["untraced"])
    assert "static" not in job.report.findings["untraced"] and "'Apptainer (" not in job.text
    assert_traced(trace("apptainer", "exec", flag, *cure.groups(), sandbox, "/opt/jobs", "fits"))


@thorough
def test_a_static_program_in_an_image_is_called_that(trace, sandbox):
    job = trace("apptainer", "exec", sandbox, "/opt/static", "spike", limit=256)
    assert re.match(r"static \(pid \d+\) could not be traced: it is statically", job.report.findings["untraced"])


def test_a_failure_is_the_programs_and_not_the_runtimes(trace, sandbox):
    job = trace("apptainer", "exec", sandbox, "python", "-S", "-c", "raise SystemExit(3)")
    assert job.status == 3 and "NOT MEMORY  apptainer exec" in job.stderr and "starter" not in job.stderr


@thorough
def test_a_file_that_differs_on_the_host_is_not_quoted(trace, sandbox, tmp_path):
    script = tmp_path / "train.py"
    (inside := sandbox / str(script).lstrip("/")).parent.mkdir(parents=True)
    shutil.copy(PROGRAMS / "python/in_image.py", inside)
    script.write_text("another_file()\n" * 10)
    job = trace("apptainer", "exec", "--containall", "--no-mount", "tmp", sandbox, "python", "-S", script)
    assert job.report.held("train.py:5") > 300 and "another_file" not in report_text("--html", "-", job.trace)


def test_the_module_traces_containers_in_a_job_and_is_silent_outside(image, tmp_path):
    start = (
        f"export SLURM_TASK_PID=$$; . {need_lmod()}; module use {PREFIX}/share/modulefiles; module load memtrace/auto"
    )
    outside = run("bash", "-c", f"{start}; apptainer exec {image} env", cwd=tmp_path)
    assert (outside.returncode, outside.stderr) == (0, "") and "\nLD_PRELOAD=" not in outside.stdout
    text = f"{start}; env -i PATH=$PATH APPTAINER_USERNS=1 apptainer exec -e {image} {' '.join(TRAIN)}; exit"
    job = run(*limited(200), "bash", "-c", text, env=slurm_job(), cwd=tmp_path)
    assert job.returncode == 137 and "ld.so" not in job.stderr and finished_report(tmp_path).crossed("train.py:5")


@thorough
def test_an_installation_that_cannot_be_bound_does_no_harm(sandbox, tmp_path):
    prefix = shutil.copytree(PREFIX, tmp_path / "tools,old", symlinks=True)
    job = run(prefix / "bin/memtrace", "-q", "apptainer", "exec", sandbox, "/bin/sh", "-c", "echo ran", cwd=tmp_path)
    assert (job.returncode, job.stdout, job.stderr) == (0, "ran\n", "")


@thorough
def test_a_private_network_or_a_site_that_forbids_binds_does_no_harm(trace, sandbox, tmp_path):
    settings = (TOOLS / "apptainer/etc/apptainer/apptainer.conf").read_text()
    (tmp_path / "site.conf").write_text(settings.replace("user bind control = yes", "user bind control = no"))
    for words in ["exec", "--net", "--network=none"], ["-c", tmp_path / "site.conf", "exec"]:
        command = "apptainer", *words, sandbox, "/bin/sh", "-c", "echo ran"
        plain, job = run(*command), trace(*command)
        assert (job.status, job.stdout) == (plain.returncode, plain.stdout)
