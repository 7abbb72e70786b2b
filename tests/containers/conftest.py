import shutil
from pathlib import Path

import pytest

from support.images import make_image, need_running, put, put_program, put_python, variables
from support.paths import PROGRAMS, SYSROOT, TOOLS, need_tool

OLD_SYSROOTS = {"glibc2.17": SYSROOT, "glibc2.12": TOOLS / "glibc2.12/x86_64-conda-linux-gnu/sysroot"}


def put_other_libcs(root, build):
    """/opt/NAME/table runs on that C library alone, for each that is at hand."""
    for name, sysroot in OLD_SYSROOTS.items():
        if sysroot.exists():
            flags = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/lib64", "-Wl,--as-needed"]
            flags.append(f"-Wl,--dynamic-linker=/opt/{name}/ld-linux-x86-64.so.2,-rpath,/opt/{name}")
            put(root, build("table.c", *flags), f"/opt/{name}/table")
            for library in "ld-linux-x86-64.so.2", "libc.so.6":
                put(root, sysroot / "lib64" / library, f"/opt/{name}/{library}")
    if shutil.which("musl-gcc"):
        put(root, build("table.c", compiler="musl-gcc"), "/opt/musl/table")
        put(root, next(Path("/lib").glob("ld-musl-*.so.1")))


@pytest.fixture(scope="package")
def tree(tmp_path_factory, build):
    """The files of the images. Those below /opt are nowhere on the host."""
    need_tool("apptainer", "apptainer")
    root = tmp_path_factory.mktemp("images") / "root"
    put_python(root)
    put(root, PROGRAMS / "python/in_image.py", "/opt/train.py")
    put_program(root, build("jobs.c"), "/opt/jobs")
    put(root, build("jobs.c", "-static"), "/opt/static")
    for program in "/bin/sh", "/bin/bash", "/usr/bin/env":
        put_program(root, program)
    put_other_libcs(root, build)
    (root / ".singularity.d").mkdir()
    (root / ".singularity.d/runscript").write_text('#!/bin/sh\nexec "$@"\n')
    (root / ".singularity.d/runscript").chmod(0o755)
    return root


@pytest.fixture(scope="package")
def image(tree):
    return need_running(make_image(tree, tree.parent / "image.sif", "--mksquashfs-args=-Xcompression-level 1"))


@pytest.fixture(scope="package")
def sandbox(tree):
    """The same as a folder, which preloads a library of its own."""
    folder = make_image(tree, tree.parent / "sandbox", "--sandbox")
    (folder / ".singularity.d/env/90-environment.sh").write_text("export LD_PRELOAD=libz.so.1\n")
    return need_running(folder)


@pytest.fixture(autouse=True)
def apptainer_variables(monkeypatch, tmp_path):
    if (TOOLS / "apptainer").exists():
        for name, value in variables(tmp_path).items():
            monkeypatch.setenv(name, str(value))
