"""A call of one version of a glibc function reaches that version, on this glibc and on 2.17."""

import platform
import re
from collections import defaultdict

import pytest

from support.paths import LIBRARY, OLD_FLAGS, OLD_LOADER, SYSROOT, need, need_old_glibc
from support.runs import run

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has two versions of posix_spawn")
SPAWNS = "posix_spawn: failed\nposix_spawnp: failed\nold posix_spawn: ran\nold posix_spawnp: ran\nlooked up: failed\n"


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "script"
    path.write_text("exit 7\n")
    path.chmod(0o755)
    return path


def test_each_version_of_posix_spawn_keeps_its_behaviour(unharmed, hazard, script):
    program = hazard("versions.c", "-ldl")
    assert run(program, script).stdout.startswith(SPAWNS)
    unharmed(program, script)


def test_on_glibc_2_17_too_and_no_newer_function_appears(unharmed, hazard, script):
    need_old_glibc()
    command = *OLD_LOADER, hazard("versions.c", *OLD_FLAGS, "-ldl"), script
    assert run(*command).stdout == f"{SPAWNS}looked up next: ran\n_Fork: 0, execveat: 0\n"
    unharmed(*command)


def test_the_hook_of_another_tool_gets_every_version(unharmed, hazard, script):
    command, env = (hazard("versions.c", "-ldl"), script), {"LD_PRELOAD": hazard("spawn_hook.c", "-shared", "-fPIC")}
    assert run(*command, env=env).stdout.count("the other hook") == 4
    unharmed(*command, env=env)


def definitions(library):
    """For each name, the address of each of its versions."""
    found = defaultdict(dict)
    listing = run(need("nm"), "-D", "--defined-only", "--with-symbol-versions", library).stdout
    for address, name, version in re.findall(r"^(\w+) \w (\w+)@*(.*)$", listing, re.M):
        found[name][version] = address
    return found


def test_a_function_whose_versions_differ_has_a_hook_for_each():
    ours, names = definitions(LIBRARY), ["libc.so.6", "libdl.so.2", "libpthread.so.0", "libstdc++.so.6"]
    libraries = [run(need("c++"), f"-print-file-name={name}").stdout.strip() for name in names]
    libraries += [path for path in (SYSROOT / "lib64").glob("*") if path.name in names]
    differing = [
        (name, set(versions))
        for library in libraries
        for name, versions in definitions(library).items()
        if name in ours and len(set(versions.values())) > 1
    ]
    assert differing and [name for name, versions in differing if versions != set(ours[name])] == []
