"""Installing from source, without root. `make test-install` adds the builds that CI has no time for."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.installs import FRESH, assert_works, make, unpack
from support.paths import PROGRAMS, ROOT, TOOLS, need, need_tool
from support.runs import run
from support.writers import reasons

NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
QUICK = "CFLAGS=-O0"


@pytest.fixture
def home():
    """A folder with a blank in its name. pytest's own are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="memtrace home ") as folder:
        yield Path(folder)


@pytest.fixture
def source(home):
    make("dist", f"BUILD={(scratch := tempfile.mkdtemp())}")
    tree = unpack(next(Path(scratch).glob("*.tar.gz")), home / "source")
    shutil.rmtree(scratch)
    return tree


def install(source, home, *settings):
    if AS_USER:
        assert run("chown", "-R", f"{NOBODY}:{NOBODY}", home).returncode == 0
    make("install", *settings, cwd=source, env={"HOME": home}, **AS_USER)
    shutil.rmtree(source)


def assert_works_for_user(prefix, home):
    assert run("cc", "-g", PROGRAMS / "table.c", "-o", home / "table").returncode == 0
    assert_works(prefix, home / "table", home, cwd=home, **AS_USER)


def need_checkout():
    if run(need("git"), "ls-files", "--error-unmatch", "Makefile", cwd=ROOT).returncode != 0:
        pytest.skip("this tree is not a git checkout")


def test_the_tarball_installs_without_libunwind_and_the_result_can_be_moved(source, home, build):
    (source / "libunwind.h").write_text("/* as LLVM's, which has no remote interface */\n")
    install(source, home, QUICK, "CPPFLAGS=-I.", "PREFIX=~/my tools", f"DESTDIR={home}/staged")
    assert not (home / "my tools").exists()
    prefix = Path(f"{home}/staged{home}/my tools").rename(home / "moved here")
    assert (prefix / "share/man/man1/memtrace.1").is_file()
    assert_works_for_user(prefix, home)
    assert run(prefix / "bin/memtrace", "-o", home / "fill.zst", build("writers.c"), "threads", 1).returncode == 0
    assert reasons(home / "fill.zst") == ["memtrace was built without libunwind"]


def test_the_tarball_holds_every_tracked_file(source):
    need_checkout()
    tracked = run("git", "ls-files", "-z", cwd=ROOT).stdout.split("\0")[:-1]
    assert [name for name in tracked if (ROOT / name).exists() and not (source / name).exists()] == []


@pytest.mark.parametrize(
    "header, package", [("zstd.h", "libzstd-dev"), ("elfutils/libdwfl.h", "libdw-dev"), ("yaml.h", "libyaml-dev")]
)
def test_a_missing_header_gets_advice(tmp_path, header, package):
    (tmp_path / "elfutils").mkdir()
    (tmp_path / header).write_text("#include <no-such-header.h>\n")
    result = run(*FRESH, "make", "-j4", f"BUILD={tmp_path}/build", f"CPPFLAGS=-I{tmp_path}", cwd=ROOT)
    assert result.returncode != 0 and not (tmp_path / "build/obj/common").exists()
    assert all(text in result.stderr for text in (header, package, "make DEPS=")), result.stderr


if os.environ.get("MEMTRACE_EVERY_BUILD"):

    def test_a_git_url_with_clang(home):
        need_checkout()
        assert run("git", "clone", "-q", f"file://{ROOT}", home / "source").returncode == 0
        install(home / "source", home, f"CC={need('clang')}", f"PREFIX={home}/tools")
        assert_works_for_user(home / "tools", home)

    def test_a_distributions_flags_and_no_static_demangler(source, home):
        flags = "CFLAGS=-O2 -flto -Wp,-D_FORTIFY_SOURCE=2 -fstack-protector-strong -fexceptions"
        demangler = "DEMANGLER_LIBS=-l:libstdc++.so.6"
        install(source, home, flags, demangler, "LDFLAGS=-Wl,-z,relro,--as-needed", f"PREFIX={home}/tools")
        assert_works_for_user(home / "tools", home)

    @pytest.mark.parametrize("route", ["DEPS", "flags"])
    def test_libraries_from_conda_forge(source, home, route):
        need_tool("portable", "eu-readelf")
        deps = (TOOLS / "portable").resolve()
        flags = [f"CPPFLAGS=-I{deps}/include", f"LDFLAGS=-L{deps}/lib -Wl,-rpath,{deps}/lib"]
        make("install", QUICK, f"PREFIX={home}/tools", *(flags if route == "flags" else [f"DEPS={deps}"]), cwd=source)
        loaded = run("ldd", home / "tools/bin/memtrace-report", home / "tools/lib/memtrace/memtrace-recorder").stdout
        assert loaded.count(f"{deps}/lib/libzstd.so") == 2 and f"{deps}/lib/libdw.so" in loaded
        assert run("cc", "-g", PROGRAMS / "table.c", "-o", home / "table").returncode == 0
        assert_works(home / "tools", home / "table", home)
