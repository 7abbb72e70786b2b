"""scripts/setup, against stand-ins for apt, dpkg, sudo and micromamba."""

import os
import shutil

import pytest

from support.paths import ROOT
from support.runs import run

# Like apt-get, this installs nothing if one package is unknown. Those are the ones named gone*.
APT_GET = """
[[ $* == *install* ]] || exit 0
[[ $* != *gone* ]] || exit 100
for word; do [[ $word == -* || $word == install ]] || echo "installed $word," >>"$STATUS"; done
"""
STAND_INS = {
    "apt-get": APT_GET,
    "dpkg-query": 'cat "$STATUS"',
    "sudo": 'exec "$@"',
    "micromamba": 'mkdir -p "$5/bin"; [[ $* != *gone* ]]',
}


@pytest.fixture
def setup(tmp_path):
    """setup(NEEDS, WORD..., status=TEXT) runs the script with one group, "job", and gives the result and the status."""
    (tmp_path / "scripts/needs").mkdir(parents=True)
    script = shutil.copy(ROOT / "scripts/setup", tmp_path / "scripts")
    for name, text in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    status_file = tmp_path / "status"
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "STATUS": status_file, "MEMTRACE_TOOLS": tmp_path / "tools"}

    def run_setup(needs, *words, status=""):
        (tmp_path / "scripts/needs/job").write_text(needs)
        status_file.write_text(status)
        return run(script, *words, env=env), status_file.read_text()

    return run_setup


def test_a_missing_optional_package_stops_nothing(setup):
    result, status = setup("apt gcc\noptional chromium gone zstd\n", "job")
    assert result.returncode == 0 and result.stderr.endswith("their tests will be skipped: gone\n")
    assert status == "installed gcc,\ninstalled chromium,\ninstalled zstd,\n"


def test_a_missing_required_package_is_named(setup):
    result, _ = setup("apt gcc gone\noptional zstd\n", "job")
    assert result.returncode == 1 and result.stderr.endswith("required, and could not be installed: gone\n")


def test_an_environment_that_cannot_be_made_is_left_out_whole(setup, tmp_path):
    result, _ = setup("conda broken gone\nconda whole python\n", "job")
    assert result.returncode == 0 and "broken could not be made" in result.stderr
    assert [path.name for path in (tmp_path / "tools").iterdir()] == ["whole"]


def test_a_renamed_package_counts_as_installed_and_a_removed_one_does_not(setup):
    before = (
        "installed libreadline8t64,libother, libreadline8 (= 8.2-6)\n"
        "installed libpython3.13-testsuite,\ninstalled g++,\ninstalled zstd-static,\nconfig-files kmod,\n"
    )
    needs = "apt g++ libpython3.*-testsuite zstd\noptional libreadline8 kmod\n"
    result, after = setup(needs, "--missing", "job", status=before)
    assert (result.returncode, result.stdout.split(), after) == (0, ["zstd", "kmod"], before)


def test_an_unknown_group_is_refused(setup):
    result, status = setup("apt gcc\n", "job", "jbo")
    assert (result.returncode, status) == (2, "") and "no group 'jbo'" in result.stderr
