"""Commands, paths and symbols stay text in every output."""

import json
import re

import pytest

from support.exports import csv_rows, folded, output_bytes, perfetto_events, pprof
from support.forge import Forge
from support.paths import REPORT
from support.runs import MIB, report_json, run
from support.terminals import OnTerminal

MARKUP = "</script><!--<img src=x onerror=alert(1)>\"'&amp;@"
CONTROLS = "\x1b]0;title\x07\x1b[2J\r\n\t\x9b31m\u202e"
INVALID = "\udcff\udcc3(\udced\udca0\udc80"
NAME = f"=1+1;%s%n\\,{MARKUP}{CONTROLS}{INVALID}é漢"
UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def hostile(tmp_path):
    """A folder with a kill and a second node, and the name in every place that takes one."""
    folder = tmp_path / "traces"
    folder.mkdir()
    for number in (1, 2):
        job = dict.fromkeys(["job_id", "job_name", "step", "array_job_id", "array_task"], NAME)
        forge = Forge(command=NAME, host=f"{NAME}{number}", job=job, cgroup=NAME)
        forge.record("directive", line=2, state=1, text=NAME, correction=NAME)
        forge.site(NAME, file="/work/-2+3.py")
        forge.record("mark", pid=100, text=NAME)
        forge.site("+shared", file=f"/work/{NAME.replace('/', '')}")
        forge.sites["file"] = 3
        forge.record("site", id=3, role=7, label=f" @{NAME}")
        forge.snapshot(1, {"+shared": 50, "file": 30, NAME: (10, 400, 1)}).snapshot(2, {NAME: (170, 400, 1)}, extra=80)
        (forge.kill() if number == 1 else forge.exit()).save(folder / f"{NAME.replace('/', '')}{number}")
    return folder


@pytest.mark.parametrize(
    "options",
    ["", "--full-stacks", "--brief", "--warning", "--dump", "--json", "--store-symbols", "--html -"]
    + [f"--format {name}" for name in ("folded", "perfetto", "csv")],
)
def test_output_is_valid_utf8_without_control_characters(hostile, options):
    text = output_bytes(*options.split(), hostile).decode()
    assert "=1+1" in text and not UNPRINTABLE.search(text)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_diff_is_safe(hostile, options):
    text = output_bytes(*options, "--diff", *hostile.iterdir()).decode()
    assert "=1+1" in text and not UNPRINTABLE.search(text)


def test_a_terminal_gets_only_memtraces_own_colours(hostile):
    terminal = OnTerminal(REPORT, hostile)
    assert terminal.finish() == 0 and b"\x1b[1;31m" in terminal.screen
    assert not UNPRINTABLE.search(re.sub(r"\x1b\[(0|1|2|1;3[123])m|\r(?=\n)", "", terminal.screen.decode()))


@pytest.mark.parametrize("options", [[], ["--limit"], ["--format"], ["--store-symbols"]])
def test_errors_are_safe(options):
    result = run(REPORT, *options, NAME.encode(errors="surrogateescape"))
    assert result.returncode and "=1+1" in result.stderr and not UNPRINTABLE.search(result.stderr.encode().decode())


def test_json_keeps_the_name_but_for_invalid_bytes(hostile):
    expected = re.sub("[\udc80-\udcff]", "\ufffd", NAME)
    assert report_json(hostile)["crossing"]["stack"][0]["function"] == expected
    assert expected in [event["name"] for event in perfetto_events(hostile)]
    assert expected in [
        row["function"] for row in json.loads(output_bytes("--json", "--diff", hostile, hostile))["holders"]
    ]


def test_csv_holds_no_formula(hostile):
    rows = csv_rows(hostile)
    assert all(None not in row and None not in row.values() for row in rows)
    cells = [*rows[0], *(cell for row in rows for cell in row.values())]
    assert not [cell for cell in cells if re.match(r"\s*[-=+@]", cell)]
    assert {cell[:3] for cell in cells} >= {"'=1", "'-2", "' @"}


def test_a_name_does_not_split_a_folded_stack(hostile):
    frames, count = folded(hostile)[0]
    assert len(frames) == 1 and frames[0].startswith("=1+1,") and count >= 170 * MIB


def test_pprof_prints_no_escape_codes(hostile):
    text = pprof(min(hostile.iterdir()), "-top")
    assert "=1+1" in text and not UNPRINTABLE.search(text.encode().decode())


def test_the_page_shows_markup_as_text(page, hostile):
    tab = page(hostile)
    assert tab.each("img, script", "node.tagName") == ["SCRIPT", "SCRIPT"]
    for part in (
        "header",
        "#verdict",
        "#findings",
        "#nodes",
        "#holders",
        "#crossing",
        "#flame",
        "#processes",
        "footer",
    ):
        assert MARKUP in tab.text(part), part
    assert not UNPRINTABLE.search(tab.value("document.title + document.querySelector('main').textContent"))
