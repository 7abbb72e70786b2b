"""Linkers differ in whether the library's symbol table can be written, which it edits at every start."""

import shutil
import sys

import pytest

from support.installs import make
from support.paths import BUILD, need
from support.runs import run

PROBE = "import ctypes; print(*(hasattr(ctypes.CDLL(None), name) for name in ('_Znwm', 'cudaFree')))"


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_exports_are_withdrawn_whatever_the_linker(tmp_path, linker):
    need(f"ld.{linker}")
    shutil.copytree(BUILD / "pic", tmp_path / "pic")
    shutil.copy2(BUILD / "dependencies-found", tmp_path)
    library = tmp_path / "lib/libmemtrace.so"
    make(f"BUILD={tmp_path}", f"LDFLAGS=-fuse-ld={linker}", library)
    probed = run(sys.executable, "-c", PROBE, env={"LD_PRELOAD": library, "MEMTRACE_DISABLE": 1})
    assert (probed.stdout, probed.stderr) == ("False False\n", "")
