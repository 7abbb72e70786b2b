"""--html, in a real browser."""

import json
import re
import resource
import shutil

import pytest

from support.forge import Forge
from support.pages import frame, holders, widths
from support.paths import REPORT
from support.runs import MIB, report_json, report_text, run


def test_a_kill_is_explained_verdict_first(page, killed):
    tab = page(killed.trace)
    assert tab.each("section:not([hidden])", "node.id")[0] == "verdict"
    assert "OUT OF MEMORY" in tab.text("h1") and "--mem=" in tab.text("#verdict")
    assert "limit 256 MiB" in tab.each("#chart text", "node.textContent")
    heights = tab.each("#chart .limit, #chart .event", "node.getBBox().y + node.getBBox().height / 2")
    assert len(heights) == 2 and heights[1] == pytest.approx(heights[0], abs=6)
    assert "build_index" in tab.text("#crossing .lead") and "malloc(" in tab.text("#crossing .lead")
    assert "OOM-killed" in tab.text("#processes")
    shown = {label.split()[-1]: size for label, size in holders(tab).items()}
    for function in ("load_table", "build_index"):
        assert shown[function] == f"{killed.report.held(function):.0f} MiB"
    assert "barely touched" in tab.text("#holders")


def test_the_totals_are_those_of_the_json(killed):
    text = report_text("--html", "-", killed.trace)
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1])
    peak = killed.report["peak"]
    assert data["peak_bytes"] == max(point[1] for point in data["series"]) == peak["bytes"]
    assert sum(leaf[1] for leaf in data["flame"]["leaves"]) == peak["bytes"] - min(peak["unexplained_bytes"], 0)
    assert [point[1] for point in data["series"]] == [point["used_bytes"] for point in killed.report["headroom"]]
    assert "://" not in text


def test_choosing_a_moment_shows_who_held_the_memory_then(page, staged):
    tab = page(staged)
    at_peak = holders(tab)
    assert (at_peak["job.py:10 load"], at_peak["job.py:20 sort"]) == ("100 MiB", "80 MiB")
    assert len(tab.each("#chart .layer", "1")) == len(tab.each("#chart .number", "1")) == 2
    tab.click("#chart", across=0.35)
    assert holders(tab) == {"job.py:10 load": "100 MiB", "the rest": "4 MiB"}
    assert "152 MiB of headroom" in tab.text("#holders-summary")
    tab.press("Home", "ArrowRight", "ArrowRight")
    assert tab.text("#holders-heading") == "Who held the memory after 11 s"
    assert tab.each("#chart", "node.ariaValueText") == ["104 MiB after 11 s"]
    tab.click("#jumps button")
    assert holders(tab) == at_peak


def test_holders_are_not_guessed_after_a_fall(page, tmp_path):
    forge = Forge().snapshot(1, {"load": 50, "sort": 150}).record("reading", time_us=2_000_000, used_bytes=50 * MIB)
    tab = page(forge.snapshot(3, {"load": 10, "sort": 0}).exit().save(tmp_path / "fall.trace"))
    assert tab.value("series.map((point) => layerTops(point).at(-1) / 2 ** 20)") == [200, 0, 10]


def test_the_flame_graph_toggles_searches_and_zooms(page, staged):
    tab = page(staged)
    assert widths(tab)["load"] == pytest.approx(100 * 100 / 184, abs=0.01) and "reserve" not in widths(tab)
    tab.click("#show-requested")
    assert widths(tab)["reserve"] > 95
    tab.click("#show-resident")
    tab.click("#search")
    tab.type("SORT")
    assert tab.text("#search-result") == "Matches: 80 MiB (43%)." and len(tab.each("#flame .match", "1")) == 1
    tab.click(frame("sort"))
    assert widths(tab) == {"all": 100, "sort": 100}
    tab.press("Escape")
    assert "load" in widths(tab)


def test_a_refusal_is_drawn_at_its_time_and_under_its_limit(page, trace, jobs):
    job = trace("sh", "-c", f"ulimit -v 300000; exec {jobs} spike")
    tab = page(job.trace)
    assert tab.value("data.moments[focusMoment].time_s") == job.report["crossing"]["time_s"]
    assert tab.each("#jumps [aria-pressed=true]", "node.innerText") == ["When refused"]
    assert "limit 293 MiB" in tab.each("#chart text", "node.textContent")


def test_library_frames_fold_away(page, killed):
    tab = page(killed.trace)
    folded = set(widths(tab))
    tab.click("#all-frames")
    assert "_start" not in folded and set(widths(tab)) >= folded | {"_start"}


def test_the_keyboard_reaches_everything(page, staged):
    tab = page(staged)
    stops = []
    while "flame" not in stops and len(stops) < 20:
        tab.press("Tab")
        stops.append(tab.value("document.activeElement.closest('[id]')?.id"))
    assert " ".join(stops) == "theme copy jumps chart show-resident show-requested all-frames search flame"
    tab.press("ArrowDown", "ArrowRight")
    assert tab.text("#flame-detail").startswith("sort job.py:20: 80 MiB in RAM")
    tab.press("Enter")
    assert widths(tab) == {"all": 100, "sort": 100}
    tab.press("Tab")
    assert tab.value("document.activeElement.closest('section').id") == "processes"


def luminance(colour):
    channels = [int(number) / 255 for number in re.findall(r"\d+", colour)[:3]]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_contrast(page, killed, scheme):
    tab = page(killed.trace, scheme=scheme)
    has_text = "[...node.childNodes].some((child) => child.nodeType === Node.TEXT_NODE && child.data.trim())"
    behind = """(function behind(at) {
        const colour = getComputedStyle(at).backgroundColor;
        return colour.startsWith("rgba") ? behind(at.parentElement) : colour; })(node)"""
    pairs = tab.each("body :not(script, svg *)", f"{has_text} && [getComputedStyle(node).color, {behind}]")
    for pair in {tuple(pair) for pair in pairs if pair}:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair

    def is_dark():
        return luminance(tab.value("getComputedStyle(document.body).backgroundColor")) < 0.5

    assert is_dark() == (scheme == "dark")
    tab.click("#theme")
    assert is_dark() != (scheme == "dark")


def test_nodes_are_listed_worst_first_and_can_be_sorted(page, nodes):
    tab = page(nodes, width=400)
    assert tab.each("#nodes tbody tr", "node.cells[0].innerText") == ["node2", "node3", "node1"]
    assert "1 of 3 parts of the job ran out of memory." in tab.text("#verdict")
    tab.click("#nodes th button")
    assert tab.each("#nodes tbody tr", "node.cells[3].innerText") == ["90 MiB", "256 MiB", "120 MiB"]
    assert tab.value("document.documentElement.scrollWidth") <= 400


def test_the_verdict_and_findings_need_no_script(page, tmp_path):
    path = Forge().snapshot(1, {"load": 10}).exit(3).save(tmp_path / "failed.trace")
    tab = page(path, scripts=False)
    assert "NOT MEMORY" in tab.text("h1") and report_json(path).findings["not-memory"] in tab.text("#findings")


def test_a_trace_without_readings_makes_a_page(page, tmp_path):
    assert "INCOMPLETE" in page(Forge().save(tmp_path / "bare.trace")).text("h1")


def test_a_job_with_many_stacks_makes_a_small_page(page, tmp_path):
    forge = Forge(limit=20_000)
    names = [f"{'long_name_' * 60}{number}" for number in range(4000)]
    forge.snapshot(0, dict.fromkeys(names, 1))
    forge.snapshot(1, {names[0]: 100})
    path = forge.exit().save(tmp_path / "wide.trace")
    tab = page(path)
    assert (tmp_path / "page.html").stat().st_size < 2_000_000
    assert tab.value("sum(data.flame.leaves.map((leaf) => leaf[1]))") / MIB == pytest.approx(report_json(path).peak)


@pytest.mark.parametrize("name", ["trace.zst", "trace", "link.html", "new.zst", "."])
def test_a_trace_is_never_overwritten(staged, tmp_path, name):
    for copy in ("trace.zst", "trace"):
        shutil.copy(staged, tmp_path / copy)
    (tmp_path / "link.html").symlink_to("trace")
    result = run(REPORT, "--html", name, cwd=tmp_path)
    assert result.returncode == 2 and f"--html job.html {name}" in result.stderr
    assert (tmp_path / "trace.zst").read_bytes() == (tmp_path / "trace").read_bytes() == staged.read_bytes()


def test_a_page_that_cannot_be_written_says_why_and_keeps_the_old_one(staged, tmp_path):
    result = run(REPORT, "--html", "absent/job.html", staged, cwd=tmp_path)
    assert result.returncode == 1 and "cannot write absent/job.html: No such file or directory" in result.stderr
    old = tmp_path / "job.html"
    old.write_text("old")
    result = run(
        REPORT, "--html", old, staged, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert result.returncode == 1 and "File too large" in result.stderr
    assert run(REPORT, "--html", old, "absent.zst").returncode == 1
    assert old.read_text() == "old" and sorted(tmp_path.iterdir()) == [old, staged]


def test_marks_stand_below_the_chart(page, tmp_path):
    forge = Forge()
    for epoch in range(6):
        forge.record("mark", time_us=epoch * 10_000_000, pid=100, text=f"<b>epoch {epoch}")
        forge.snapshot(epoch * 10 + 9, {"fit": 42 * (epoch + 1)})
    tab = page(forge.kill().save(tmp_path / "marked.trace"))
    assert tab.each("#chart .marks text", "node.textContent") == [f"<b>epoch {epoch}" for epoch in range(6)]
    assert 'It was killed in "<b>epoch 5"' in tab.text("#verdict")
