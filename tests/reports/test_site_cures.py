"""A site's or a user's own cures, as people really write and save them."""

import codecs
import json
import re

import pytest

from support.cures import entry, folder_with, report_with, too_big
from support.paths import ROOT
from support.runs import report_text, run_logged

OURS = """\
# Our solver
- for: too-big
  command: flowsolve *
  cure: >
    flowsolve keeps its whole mesh,
    says Müller. Try --cache={budget}.
  source: our wiki
"""
CURE = "flowsolve keeps its whole mesh, says Müller. Try --cache=600M."
WINDOWS = OURS.replace("\n", "\r\n")


@pytest.fixture
def killed_job(tmp_path):
    return too_big().save(tmp_path / "trace")


def examples():
    return re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/cures.md").read_text(), re.DOTALL)


def test_the_manual_s_examples_load(tmp_path, killed_job):
    report = report_with(killed_job, folder_with(tmp_path / "site", "".join(examples())))
    assert len(examples()) > 2 and report["notes"] == [] and "--cache=600M" in report.findings["too-big"]


def test_a_site_s_entry_comes_before_a_shipped_one(tmp_path):
    trace = too_big("samtools mpileup in.bam").save(tmp_path / "trace")
    assert "--max-depth" in report_with(trace).findings["too-big"]
    folder = folder_with(tmp_path / "site", entry("OURS", priority=-9))
    (finding,) = report_with(trace, folder)["findings"]
    assert finding["message"].endswith("written. OURS") and finding["cure_source"] == f"{folder}/ours.yaml"


def test_a_later_folder_wins(tmp_path, killed_job):
    site = folder_with(tmp_path / "site", entry("SITE", priority=9, command="flowsolve *"))
    user, other = folder_with(tmp_path / "my cures", entry("USER")), folder_with(tmp_path / "b", entry("B", frame="x"))
    assert report_with(killed_job, site, user).findings["too-big"].endswith("USER")
    report = report_with(killed_job, "", user, f"{site}/", other, "")
    assert report.findings["too-big"].endswith("SITE") and report["notes"] == []


def test_a_folder_that_is_missing_or_empty_is_named(tmp_path, killed_job):
    empty = folder_with(tmp_path / "empty", OURS, "ours.txt")
    report = report_with(killed_job, tmp_path / "gone", empty, folder_with(tmp_path / "site", OURS) / "ours.yaml")
    assert report.findings["too-big"].endswith(CURE)
    assert [note.split(": ", 1)[1] for note in report["notes"]] == [
        f"{tmp_path}/gone: No such file or directory",
        f"{empty}: no .yaml file is there",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        pytest.param("ours.yaml", WINDOWS, id="CRLF"),
        pytest.param("ours.yaml", WINDOWS.encode("utf-8-sig"), id="BOM"),
        pytest.param("ours.yaml", WINDOWS.split("\n", 1)[1].encode("utf-8-sig"), id="BOM before an entry"),
        pytest.param("ours.yaml", codecs.BOM_UTF16_LE + WINDOWS.encode("utf-16-le"), id="UTF-16"),
        pytest.param("ours.yaml", codecs.BOM_UTF16_BE + WINDOWS.encode("utf-16-be"), id="UTF-16, big-endian"),
        pytest.param("OURS.YML.txt", WINDOWS.strip(), id="Notepad"),
        pytest.param("ours.yaml", OURS.replace("flowsolve ", "flowsolve\u00a0"), id="no-break spaces"),
        pytest.param("ours.yaml", OURS.replace("- for: too-big", "  For: Too-Big"), id="capitals and no dash"),
        pytest.param("ours.yaml", f"---\n{entry('NO', frame='x')}---\n{OURS.replace('>', '|')}", id="two documents"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, killed_job, name, content):
    report = report_with(killed_job, folder_with(tmp_path / "site", content, name))
    assert report["notes"] == [] and report.findings["too-big"].endswith(CURE)


@pytest.mark.parametrize(
    ("bad", "line", "why"),
    [
        ("- for: too-large\n  cure: x", 1, 'no finding "too-large"'),
        ("- for: too-big, steady-growth\n  cure: x", 1, "several go in brackets"),
        ("- for: stalled\n  cure: x", 1, "has a fixed remedy"),
        ("- for: too-big\n  comand: x\n  cure: x", 2, 'no key "comand"'),
        ("- for: too-big\n  cure: Try {size}.", 2, "no figure {size}"),
        ("- for: too-big\n  cure:", 2, "has no value"),
        ("- for: too-big\n  cure: [x, y]", 2, "one cure"),
        ("- for: too-big\n  cure: x\n  cure: y", 3, "stand once"),
        ("- for: too-big\n  cure: {budget}", 2, "put it in quotes"),
        ("- for: too-big\n  cure: x\n  priority: high", 3, "whole number"),
        ("- for: too-big\n  command: “flowsolve *”\n  cure: x", 2, "curly quotes"),
        ("- for: too-big\n  command: /opt/bin/flowsolve *\n  cure: x", 2, "without its folder"),
        ("- for: too-big", 1, 'both "for" and "cure"'),
        ("- is: leak\n  frame: x", 1, "step, loop, cache or garbage"),
        ("- just a sentence", 1, "key: value"),
        ("- words: out of room\n  means: trouble", 2, '"means" must be'),
        ("- words: '*'", 1, "every line"),
        ("- program: flowsolve *\n  flag: --cache", 2, "ends in {size}"),
    ],
)
def test_a_bad_entry_is_named_and_the_others_count(tmp_path, killed_job, bad, line, why):
    report = report_with(killed_job, folder_with(tmp_path / "site", f"# A comment\n{bad}\n{OURS}"))
    (note,) = report["notes"]
    assert f"{tmp_path}/site/ours.yaml:{line + 1}: " in note and why in note
    assert report.findings["too-big"].endswith(CURE)


@pytest.mark.parametrize(
    ("content", "line", "why"),
    [
        pytest.param(WINDOWS.encode("cp1252"), 6, "save it as UTF-8", id="Windows-1252"),
        pytest.param(OURS.replace("  command", "\tcommand"), 3, "no tabs", id="a tab"),
        pytest.param(OURS.replace("flowsolve *", "*solve *"), 3, "quote a text", id="a star"),
        pytest.param(OURS.replace("our wiki", "see: our wiki"), 7, "quote a text", id="a colon"),
        pytest.param(OURS.replace("flowsolve *", "'flowsolve *"), 3, "quote a text", id="an open quote"),
        pytest.param(OURS.replace("command: ", "command:\u00a0"), 3, "plain spaces", id="a no-break space"),
    ],
)
def test_bad_yaml_costs_only_its_own_file(tmp_path, killed_job, content, line, why):
    folder = folder_with(folder_with(tmp_path / "site", content, "bad.yaml"), entry("GOOD"))
    report = report_with(killed_job, folder)
    (note,) = report["notes"]
    assert f"{folder}/bad.yaml:{line}: " in note and why in note and report.findings["too-big"].endswith("GOOD")


def test_a_problem_is_shown_in_the_terminal_and_on_the_page(tmp_path, killed_job):
    env = {"MEMTRACE_CURES": folder_with(tmp_path / "site", entry("x", "<b>"))}
    assert 'ours.yaml:1: there is no finding "<b>"' in " ".join(report_text(killed_job, env=env).split())
    assert "ours.yaml:1: there is no finding &quot;&lt;b&gt;" in report_text("--html", "-", killed_job, env=env)


def test_text_stays_text(tmp_path, killed_job):
    cure = '</script><img src=x> & "%s%n" \\ @ \x1b[2J 试'
    folder = folder_with(tmp_path / "site", entry(cure, source=cure))
    (finding,) = report_with(killed_job, folder)["findings"]
    assert finding["message"].endswith(cure) and finding["cure_source"] == cure
    env = {"MEMTRACE_CURES": folder}
    for options in [], ["--brief"]:
        assert cure.replace("\x1b", "\\x1b") in " ".join(report_text(*options, killed_job, env=env).split())
    page = report_text("--html", "-", killed_job, env=env)
    assert (
        "&lt;/script&gt;&lt;img src=x&gt; &amp; &quot;%s%n&quot; \\ @ \\x1b[2J 试" in page and "<img src=x" not in page
    )


PHRASE = """
- words: 'flowsolve: no room for {size} in a cache of {limit}'
  means: own-limit
  name: flowsolve-cache
  called: its "no room"
- for: own-limit
  fact: flowsolve-cache
  cure: Raise --cache.
"""


@pytest.mark.parametrize(("words", "verdict"), [("no room for 64 MiB", "own_limit"), ("no file", "not_memory")])
def test_a_site_s_own_phrase(tmp_path, words, verdict):
    folder = folder_with(tmp_path / "site", PHRASE)
    script = f"echo 'flowsolve: {words} in a cache of 2 GiB' >&2; exit 3"
    job = run_logged(tmp_path, "sh", "-c", script, env={"MEMTRACE_CURES": "site"})
    assert job.report["verdict"] == verdict, "the trace holds the phrase, so it is read without the site's table"
    if verdict == "own_limit":
        message = 'ended with its "no room", for a request of 64 MiB, at its own limit of 2 GiB. Raise --cache.'
        assert (
            message in " ".join(job.stderr.split()) and message in report_with(job.trace, folder).findings["own-limit"]
        )


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("flowsolve --cache=4G mesh.in", "Try --cache=600M,"),
        ("flowsolve -c 500 -t 4 mesh.in", "Try -c 150,"),
        ("flowsolve mesh.in", "Try --cache=600M,"),
        ("flowsolve --cache=200M mesh.in", None),
        ("other --cache=4G mesh.in", None),
    ],
)
def test_a_site_s_own_heap_flag(tmp_path, command, remedy):
    flag = {"flag": ["--cache={size}", "-c {number}"], "program": "flowsolve *", "unit": "M", "times": "-t"}
    folder = folder_with(tmp_path / "site", json.dumps([flag | {"default": "2G"}]))
    message = report_with(too_big(command).save(tmp_path / "trace"), folder).findings.get("runtime-heap")
    assert remedy in message if remedy else message is None
