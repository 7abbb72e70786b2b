"""The installed man pages and completion, against what the commands' own --help says."""

import re
import shlex

import pytest

from support.paths import MEMTRACE, PREFIX, ROOT, need
from support.runs import run

COMMANDS = ["memtrace", "memtrace-report"]


def options_in_help(command):
    text = run(PREFIX / "bin" / command, "--help").stdout
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.MULTILINE))


def complete(*words, cwd=None):
    script = f"""
        source {shlex.quote(str(PREFIX / "share/bash-completion/completions" / words[0]))}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        read -r _ _ function _ < <(complete -p {words[0]})
        "$function"
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    result = run("bash", "-c", script, cwd=cwd)
    assert result.stderr == ""
    return set(filter(None, result.stdout.splitlines()))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_describes_every_option(command):
    page = run(need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", PREFIX / f"share/man/man1/{command}.1")
    assert page.stderr == ""
    section = page.stdout[page.stdout.index("OPTIONS") : page.stdout.index("ENVIRONMENT")]
    assert set(re.findall(r"^ {7}(?:-\w, )?(--[a-z-]+)", section, re.MULTILINE)) == options_in_help(command)


@pytest.mark.parametrize("command", COMMANDS)
def test_completion_offers_every_option(command):
    assert complete(command, "--") == options_in_help(command) and len(options_in_help(command)) > 5


@pytest.mark.parametrize(
    "words, offers",
    [
        (["memtrace-report", ""], {"a b.zst", "traces"}),
        (["memtrace-report", "no"], {"notes.txt"}),
        (["memtrace-report", "--format", "p"], {"pprof", "perfetto", "prometheus"}),
        (["memtrace-report", "--format", "=", "c"], {"csv"}),
        (["memtrace-report", "--store-symbols", "="], {"quick"}),
        (["memtrace-report", "--top", ""], set()),
        (["memtrace", "-o", "tr"], {"traces"}),
        (["memtrace", "--limit", "=", "4"], set()),
        (["memtrace", "--limit", "=", "4G", "-q", "mkfif"], {"mkfifo"}),
        (["memtrace", "--", "mkfif"], {"mkfifo"}),
        (["memtrace", "--signal", "T"], {"TERM@95%"}),
        (["memtrace", "--signal", "USR1", "@", "85%", "mkfif"], {"mkfifo"}),
        (["memtrace", "cat", "no"], {"notes.txt"}),
        (["memtrace", "cat", "--l"], set()),
    ],
)
def test_completion_of_arguments(tmp_path, words, offers):
    (tmp_path / "traces").mkdir()
    (tmp_path / "a b.zst").touch()
    (tmp_path / "notes.txt").touch()
    assert complete(*words, cwd=tmp_path) == offers


def test_the_spack_recipe_has_this_version():
    recipe = (ROOT / "scripts/spack/spack_repo/memtrace/packages/memtrace/package.py").read_text()
    assert f'version("{run(MEMTRACE, "--version").stdout.split()[-1]}")' in recipe
