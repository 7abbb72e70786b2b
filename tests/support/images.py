"""Makes Apptainer images out of this machine's own files, so that no test needs a registry."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

import pytest

from support.paths import need, need_tool
from support.runs import run

PYTHON = Path("/usr/bin/python3").resolve()

thorough = pytest.mark.skipif(not os.environ.get("MEMTRACE_WORKFLOWS"), reason="make test-workflows runs this")


def put(root, source, path=None):
    """Copies a file or a folder into an image's tree, by default to the path that it has here."""
    target = root / str(path or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, target)


def put_program(root, source, path=None):
    """The same for a program, with the libraries that it needs."""
    put(root, source, path)
    for library in re.findall(r"(/\S+) \(0x", run(need("ldd"), source).stdout):
        put(root, library)


def put_python(root):
    """Enough of Python for `python -S SCRIPT`."""
    put_program(root, PYTHON, "/usr/bin/python")
    for name in "os.py", "encodings":
        put(root, Path("/usr/lib", PYTHON.name, name))
    (root / "usr/lib" / PYTHON.name / "lib-dynload").mkdir()


def variables(folder):
    """With these, Apptainer finds its helpers, keeps its files in this folder, and runs as for an ordinary user."""
    tools = need_tool("apptainer", "apptainer").parent
    own = {f"APPTAINER_{name}": folder for name in ("CONFIGDIR", "CACHEDIR", "TMPDIR")}
    return own | {"PATH": f"{os.environ['PATH']}:{tools}", "APPTAINER_USERNS": 1, "APPTAINER_SILENT": 1}


def make_image(root, image, *flags):
    """Builds an image of a tree. Skips the test where Apptainer cannot do that."""
    for folder in "etc", "tmp", "proc", "dev", "sys":
        (root / folder).mkdir(exist_ok=True)
    built = run("apptainer", "build", *flags, image, root, env=variables(root.parent))
    if built.returncode != 0:
        pytest.skip(f"Apptainer cannot build an image here: {built.stderr.strip()[-300:]}")
    return image


@cache
def why_not_running(image):
    result = run("apptainer", "exec", image, "/bin/sh", "-c", ":", env=variables(image.parent), cwd=image.parent)
    return result.stderr.strip()[-300:] if result.returncode else None


def need_running(image):
    """The image, or a skipped test where it cannot run even without memtrace, as without user namespaces."""
    if why_not_running(image) is not None:
        pytest.skip(f"Apptainer cannot run a container here: {why_not_running(image)}")
    return image
