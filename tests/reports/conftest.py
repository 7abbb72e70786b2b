import subprocess

import pytest

from support.browser import Browser
from support.forge import Forge
from support.paths import MEMTRACE, REPORT
from support.runs import environment, report_json, report_text, run, run_traced
from support.terminals import wait_for


@pytest.fixture(scope="package")
def killed(tmp_path_factory, jobs):
    """A real kill at 256 MiB: load_table holds 60 MiB, build_index crosses, and a reservation is never touched."""
    return run_traced(tmp_path_factory.mktemp("killed") / "killed.zst", jobs, "decoy", limit=256)


@pytest.fixture
def staged(tmp_path):
    """A minute with exact figures: `load` holds 100 MiB from 10 s, and `sort` 80 MiB from 30 s to 50 s."""
    forge = Forge().snapshot(0, {"load": 1})
    for time in range(10, 61):
        holders = {"load": 100, "sort": 80 if 30 <= time < 50 else (0, 0, 0), "reserve": (0, 4000, 1)}
        forge.snapshot(time, holders, extra=4, cache_bytes=time << 20)
    return forge.exit().save(tmp_path / "staged.trace")


@pytest.fixture
def nodes(tmp_path):
    """A folder with three nodes of one job, which start a second apart. node2 is killed."""
    folder = tmp_path / "nodes"
    folder.mkdir()
    for number, most in enumerate((90, 250, 120), 1):
        forge = Forge(job={"nodes": 3, "step": "0"}, host=f"node{number}", start=1_800_000_000 + number)
        forge.record("process", id=2, pid=200 + number, parent=1, flags=1, command="worker")
        forge.snapshot(1, {"solve": (10, 400, 1)}).snapshot(2, {"solve": (most, 400, 1)})
        forge.record("end", process=2, kind=1)
        (forge.kill() if number == 2 else forge.exit()).save(folder / f"node{number}.trace")
    return folder


@pytest.fixture
def running(tmp_path, build):
    """A job with 40 MiB under a --limit of 100 MiB. It takes 2 MiB for each line of its stdin, and ends with it."""
    path = tmp_path / "running.zst"
    command = [MEMTRACE, "--limit", "100M", "-o", path, build("rebuilt.c"), "wait"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), bufsize=0, **pipes) as job:
        wait_for(lambda: run(REPORT, path).returncode == 0 and report_json(path).held("build_index") > 15)
        job.trace = path
        yield job
        job.stdin.close()


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, tmp_path):
    """page(ARGUMENT...) opens the HTML report. The test fails if the page has an error, or loads anything."""
    path = tmp_path / "page.html"

    def open_report(*arguments, **options):
        assert report_text("--html", path, *arguments) == ""
        return browser.open(path, **options)

    yield open_report
    assert browser.problems == []
    assert set(browser.requests) == {path.as_uri()}
