"""The binary tarball, unpacked outside the checkout."""

import json
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from support.installs import assert_works, make, unpack
from support.paths import BUILD, OLD_FLAGS, OLD_LOADER, PROGRAMS, SYSROOT, need, need_old_glibc, need_tool
from support.runs import Report, run
from support.writers import IN_REACH, need_sampling, written

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the binary tarball is for x86-64")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    need_tool("portable", "eu-readelf")
    tarball = make("binary-dist", f"BUILD={BUILD}").stdout.splitlines()[-1]
    return unpack(tarball, tmp_path_factory.mktemp("portable"))


@pytest.fixture(scope="module")
def old_table(build, tree):
    return build("table.c", *OLD_FLAGS)


def test_it_runs_here_whatever_the_library_path(tree, build, tmp_path):
    for name in "libdw.so.1", "libelf.so.1", "libzstd.so.1":
        (tmp_path / name).write_text("another module's library")
    assert_works(tree, build("table.c"), tmp_path, env={"LD_LIBRARY_PATH": tmp_path})


def test_it_traces_a_job_on_the_old_loader(tree, old_table, tmp_path):
    job = run(tree / "bin/memtrace", "-o", tmp_path / "old.zst", *OLD_LOADER, old_table)
    assert job.returncode == 0, job.stderr
    report = run(*OLD_LOADER, tree / "bin/memtrace-report", "--json", tmp_path / "old.zst")
    assert report.returncode == 0 and Report(json.loads(report.stdout)).held("kind=heap") > 60


def test_the_hook_for_threads_does_not_pose_as_libpthread(tree, tmp_path):
    program = tmp_path / "late_threads"
    built = run(need("cc"), "-D_GNU_SOURCE", *OLD_FLAGS, PROGRAMS / "hazards/late_threads.c", "-o", program, "-ldl")
    assert built.returncode == 0, built.stderr
    job = run(tree / "bin/memtrace", "-o", tmp_path / "old.zst", *OLD_LOADER, program)
    assert (job.returncode, job.stdout) == (0, "0 0 0\nthread\n") == (0, run(*OLD_LOADER, program).stdout)


def test_it_runs_with_nothing_but_glibc_2_17(tree, old_table, tmp_path):
    private = [need("unshare"), "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if run(*private, "true").returncode != 0:
        pytest.skip("no mount namespace can be made here")
    root = tmp_path / "root"
    for folder in "lib64", "proc", "dev", "tmp":
        (root / folder).mkdir(parents=True)
    for name in "ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1":
        shutil.copy(SYSROOT / "lib64" / name, root / "lib64")
    shutil.copytree(tree, root / "memtrace")
    shutil.copy(old_table, root / "table")
    enter = 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && PATH=$PATH:/usr/sbin exec chroot "$0" "$@"'
    assert_works(Path("/memtrace"), "/table", Path("/tmp"), wrapper=[*private, "sh", "-c", enter, root])


def test_it_finds_writers_with_its_own_libunwind(tree, build, tmp_path):
    need_sampling(build)
    for name in "libunwind.so.8", "libunwind-x86_64.so.8":
        (tmp_path / name).write_text("another module's library")
    command = tree / "bin/memtrace", "-o", tmp_path / "trace.zst", *IN_REACH, build("writers.c"), "threads", 2
    assert run(*command, env={"LD_LIBRARY_PATH": tmp_path}).returncode == 0
    assert any(writer.stack[0] == "fill" for writer in written(tmp_path / "trace.zst", build("writers.c")))


def test_every_bundled_library_has_its_licence(tree):
    packages = {"libdw": "elfutils", "libelf": "elfutils", "libz": "libzlib", "libzstd": "zstd", "libbz2": "bzip2"}
    licences = tree / "share/doc/memtrace/licenses"
    for library in (tree / "lib/memtrace").glob("*.so.*"):
        name = re.split(r"[.-]", library.name)[0]
        assert any((licences / packages.get(name, name)).iterdir())
    assert (licences / "elfutils/COPYING-LGPLV3").exists() and (licences / "elfutils/GPL-3").exists()
    assert any((licences / "yaml").iterdir())


def test_the_ordinary_build_does_not_harm_a_job_in_an_old_container(trace, old_table):
    need_old_glibc()
    job = trace(*OLD_LOADER, old_table)
    assert job.status == 0 and job.report.held("kind=heap") > 60
