"""The page as people use it: with several jobs, on paper and on a phone, while a job runs, and for a ticket."""

import re
import subprocess

import pytest

from support.forge import Forge
from support.pages import frame, holders, widths
from support.paths import REPORT
from support.runs import MIB, report_text
from support.terminals import wait_for

A4_WIDTH_PX = 718  # inside the default margins
PHONE_WIDTH_PX = 390


@pytest.fixture
def tasks(tmp_path):
    """An array of four. Tasks 1 and 3 are killed, each by a function of its own."""
    (folder := tmp_path / "tasks").mkdir()
    for task in range(4):
        job = {"job_id": str(4712 + task), "array_job_id": "4711", "array_task": str(task)}
        forge = Forge(job=job, host=f"compute-{task}.cluster.example.org", start=1_800_000_000 + task)
        for time in range(1, 11):
            grown = {f"read_the_input_of_task_{task}": (time * (24 if task % 2 else 5), 400, 1)}
            forge.snapshot(time, {"load": 15, **grown})
        (forge.kill() if task % 2 else forge.exit()).save(folder / f"{task}.trace")
    return folder


def search(tab, text):
    tab.press("Escape")
    tab.click("#search")
    tab.type(text)
    return tab.text("#search-result")


def test_every_dead_job_has_its_verdict_stack_holders_and_chart(page, tasks):
    tab = page(tasks)

    def assert_shows(task):
        assert "2 of 4 tasks ran out of memory." in tab.text("#verdict")
        for part in "#verdict", "#crossing .lead", "#holders", "#chart-legend", "#flame", "#findings":
            assert set(re.findall(r"input_of_task_(\d)", tab.text(part))) == {str(task)}, part
        assert f"4711_{task}" in tab.text(".sentence") and f"4711_{task}" in tab.text("header")
        assert len(tab.each("#chart .layer", "1")) == 2 and len(tab.each("#nodes a", "1")) == 1

    assert_shows(1)
    for task in 3, 1:
        tab.click("#chart", across=0.3)
        with tab.loading():
            tab.click("#nodes a", across=0.1)
        assert_shows(task)
        assert tab.each("#jumps [aria-pressed=true]", "node.innerText") == ["When killed"]


def test_the_card_is_of_the_whole_job_whatever_is_asked(page, tmp_path):
    forge = Forge().record("process", id=2, pid=101, parent=1, flags=1, command="helper")
    forge.record("holding", process=2, site=forge.site("help"), origin=2, private_bytes=5 * MIB, blocks=1)
    path = forge.snapshot(1, {"load": 50}, extra=5).snapshot(2, {"sort": 150}, extra=5).exit().save(tmp_path / "trace")
    for flags, first in (["--at", "1"], "load"), (["--pid", "101"], "help"):
        tab = page(*flags, path)
        assert "sort" in tab.text(".figures .wide") and next(iter(holders(tab))).endswith(first)


def test_asked_for_is_the_text_reports_at_an_earlier_moment(page, tmp_path):
    forge = Forge()
    forge.site("parse", role=2)
    forge.site("pool", role=3)
    forge.snapshot(1, {"parse": (55, 55, 900), "pool": (60, 0, 0), "load": (20, 30, 1)})
    path = (
        forge.snapshot(2, {"parse": (95, 95, 900), "pool": (95, 0, 0), "load": (60, 60, 1)})
        .exit()
        .save(tmp_path / "trace")
    )
    tab = page(path)
    tab.click("#chart", across=0.5)
    shown = tab.each("#holders tbody tr", "[1, 2, 5].map((column) => node.cells[column].innerText)")
    pattern = r"(job\.py:\d+) +(\w+) +(\d+ MiB) +\d+% +(\d+ MiB)"
    rows = re.findall(pattern, report_text("--at", "1", path))
    assert shown[:2] == [[f"{place} {name}", *sizes] for place, name, *sizes in rows] and shown[0][2] == "60 MiB"


def test_over_the_limit_is_the_moment_of_the_crossing(page, tmp_path):
    forge = Forge(limit=0).snapshot(1, {"load": 90}).record("reading", time_us=1_100_000, own_bytes=110 * MIB)
    forge.snapshot(3, {"load": 90, "sort": 40}).snapshot(5, {"load": 90, "sort": 0, "write": 99})
    tab = page("--limit", "100M", forge.exit().save(tmp_path / "trace"))
    assert tab.each("#jumps button", "node.innerText") == ["When over the limit", "Peak"]
    tab.click("#jumps button")
    assert "sort" in tab.text("#crossing .lead") and holders(tab)["job.py:20 sort"] == "40 MiB"
    assert "over the limit" in tab.text("#holders-summary")


def test_the_search_finds_what_the_rest_of_the_page_shows(page, trace, tmp_path):
    lines = ["import time", "import numpy as np", "def fill():", "    return np.empty(20_000_000)"]
    (tmp_path / "job.py").write_text("\n".join([*lines, "table = fill()", "table[:] = 1", "time.sleep(0.3)"]))
    tab = page("--limit", "100M", trace("/usr/bin/python3", "job.py").trace)
    assert "numpy.empty" in tab.text("#verdict")
    row, crossing = tab.each("#holders tbody tr:first-child, #crossing-frames .lead", "node.innerText")
    for text in "numpy", "numpy.empty", "job.py:4 fill", "job.py:4  fill ", "np.empty(", row, crossing:
        found = re.match(r"Matches: (\d+) MiB", search(tab, text))
        assert found and int(found[1]) > 140 and tab.each("#flame .match", "1"), text
    for label in list(holders(tab))[1:]:
        assert "smaller holder" in label or "not charged" in label or "Matches" in search(tab, label), label
    assert search(tab, "pandas") == "Nothing matches."


@pytest.mark.parametrize("way", ["Escape in the search", "Escape in the graph", "Reset"])
def test_escape_and_reset_clear_the_zoom_and_the_search(page, staged, way):
    tab = page(staged)
    search(tab, "sort")
    tab.click(frame("sort"))
    if way != "Escape in the graph":
        tab.click("#reset" if way == "Reset" else "#search")
    if way != "Reset":
        tab.press("Escape")
    assert "load" in widths(tab) and tab.each("#search", "node.value") == [""] and not tab.each("#flame .match", "1")


@pytest.mark.parametrize(("media", "width"), [("print", A4_WIDTH_PX), ("screen", PHONE_WIDTH_PX), ("screen", 760)])
def test_nothing_is_cut_off_on_paper_or_on_a_phone(page, tasks, killed, media, width):
    outside = """((box, home) => box.width && (box.left < home.left - 1 || box.right > home.right + 1))(
        node.getBoundingClientRect(), node.closest('.scroll, #chart, section').getBoundingClientRect())"""
    for path in tasks, killed.trace:
        tab = page(path, media=media, width=width)
        tab.click("#chart", across=0.55)
        assert not any(tab.each("td, th, #chart text, .bar button", f"{outside} && node.textContent"))
        assert not any(tab.each("td, th", "node.scrollWidth > node.clientWidth + 1 && node.textContent"))
        assert tab.value("document.documentElement.scrollWidth") <= width and "OOM-killed" in tab.text("#processes")
        assert not tab.value("overlap(...[...document.querySelectorAll('text.alarm')].map((text) => text.getBBox()))")


def test_a_finger_scrolls_without_choosing_and_chooses_by_a_tap(page, staged):
    tab = page(staged, width=PHONE_WIDTH_PX)
    heading = tab.text("#holders-heading")
    tab.place("#chart", 0.4)
    top = tab.value("scrollY")
    tab.touch("#chart", across=0.4, up=120)
    wait_for(lambda: tab.value("scrollY") > top)
    assert tab.text("#holders-heading") == heading
    tab = page(staged, width=PHONE_WIDTH_PX)
    tab.touch("#chart", across=0.4)
    wait_for(lambda: tab.text("#holders-heading") != heading)


def test_a_live_page_keeps_the_readers_place(browser, running, tmp_path):
    def place():
        chosen = tab.each("[aria-pressed=true], #holders-heading", "node.innerText")
        return chosen, widths(tab), tab.each("#search", "node.value"), tab.each("html", "node.className")

    path = tmp_path / "live.html"
    with subprocess.Popen([REPORT, "--follow", "--html", path, running.trace]) as writer:
        wait_for(path.exists)
        writer.terminate()
    tab = browser.open(path)
    for control in "#theme", "#show-requested", frame("build_index"), "#chart":
        tab.click(control)
    tab.press("Home")
    tab.click("#search")
    tab.type("index")
    before = place()
    assert tab.text("h1") == "RUNNING"
    running.stdin.close()
    running.wait()
    report_text("--html", path, running.trace)
    with tab.loading():
        tab.value("timers.forEach((timer) => timer())")
    assert tab.text("h1") == "COMPLETED" and tab.value("timers") == [] and tab.problems == []
    assert place() == before and before[1]["build_index"] == 100


def test_the_verdict_is_copied_as_text(page, killed):
    tab = page(killed.trace)
    tab.click("#copy")
    assert tab.text("#copy") == "Copied"
    lines = tab.pasted().splitlines()
    assert lines[:3] == ["OUT OF MEMORY", tab.text(".sentence"), tab.text(".advice")]
    assert any(re.match(r"Limit: 256 MiB, cgroup", line) for line in lines)
    assert any(re.match(r"What crossed the limit.*: jobs\.c:\d+ build_index", line) for line in lines)
    assert str(killed.trace) in lines[-1]
