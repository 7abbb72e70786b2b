"""The cures that come with memtrace, and how a finding gets one."""

import re
from functools import cache

import pytest

from support.cures import MECHANISMS, entry, folder_with, report_with, side_by_side, too_big
from support.forge import Forge
from support.paths import PREFIX, ROOT
from support.runs import report_text

MOST_FINDING_LETTERS, MOST_CURE_LETTERS = 500, 280
FILES = sorted((ROOT / "cures").iterdir())
LIBRARIES = r"torch|numpy|pandas|python|java|dask|arrow|tensor|loss\.|np\.|pd\."


@cache
def shipped():
    """Each entry as (its file's name, its keys)."""
    yaml = pytest.importorskip("yaml")
    return [(path.name, keys) for path in FILES for keys in yaml.load(path.read_text(), yaml.CBaseLoader)]


def cures_for(mechanism=None):
    """With a long figure in the place of each {name}."""
    for name, keys in shipped():
        mechanisms = keys.get("for", [])
        if "cure" in keys and mechanism in (None, *([mechanisms] if isinstance(mechanisms, str) else mechanisms)):
            yield name, re.sub(r"\{[a-z_]+\}", "120000M", keys["cure"].strip())


def test_every_file_is_installed_and_loads(read):
    installed = sorted((PREFIX / "share/memtrace/cures").iterdir())
    assert [path.name for path in installed] == [path.name for path in FILES] and len(FILES) > 50
    assert read(too_big())["notes"] == []


def test_cures_and_flags_have_a_source():
    lacking = {name for name, keys in shipped() if {"cure", "flag"} & keys.keys() and "source" not in keys}
    assert lacking == set()


def test_all_phrases_are_in_the_one_file_that_the_recorder_reads():
    assert {name for name, keys in shipped() if "words" in keys} == {"last-words.yaml"}


def test_every_cure_is_short_and_ends_its_sentence():
    assert [(name, cure) for name, cure in cures_for() if len(cure) > MOST_CURE_LETTERS or cure[-1] != "."] == []


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_finding_takes_a_cure_and_has_room_for_the_longest(tmp_path, mechanism):
    folder = folder_with(tmp_path / "site", entry("CURE", mechanism))
    message = report_with(MECHANISMS[mechanism]().save(tmp_path / "trace"), folder).findings[mechanism]
    assert message.endswith(". CURE")
    room = MOST_FINDING_LETTERS - len(message.removesuffix("CURE"))
    cures = [*cures_for(mechanism), *(cures_for("too-big") if mechanism == "unclear-growth" else [])]
    assert [(name, cure) for name, cure in cures if len(cure) > room] == []


@pytest.mark.parametrize(
    "mechanism", [name for name in MECHANISMS if name not in ("multiplied-input", "copy-on-write")]
)
def test_the_generic_remedy_names_no_library(read, mechanism):
    (finding,) = (finding for finding in read(MECHANISMS[mechanism]())["findings"] if finding["id"] == mechanism)
    assert finding["cure_source"] is None and not re.search(LIBRARIES, finding["message"], re.IGNORECASE)
    assert ". " in finding["message"] and len(finding["message"]) <= MOST_FINDING_LETTERS


def test_figures_are_those_of_the_job(tmp_path):
    figures = "{limit}|{held}|{mem}|{budget}|{budget_mib}|{budget_each}|{budget_each_mib}|{workers}|{fit}|{ x }"
    folder = folder_with(tmp_path / "site", entry(figures, "many-workers"))
    report = report_with(MECHANISMS["many-workers"]().save(tmp_path / "trace"), folder)
    assert report["advice"]["mem_bytes"] == 2000 << 20
    assert report.findings["many-workers"].endswith(" 1000 MiB|796 MiB|2000M|470M|470|110M|110|4|2|{ x }")


@pytest.mark.parametrize(("condition", "budget"), [({"program": "flowsolve *"}, 600), ({"frame": "job.py"}, 360)])
def test_the_budget_of_a_program_covers_all_that_it_holds(tmp_path, condition, budget):
    forge = Forge(1000, "flowsolve mesh.in").snapshot(1, {"mesh": 400, "solve": (10, 2000, 1)})
    trace = forge.snapshot(2, {"mesh": 400, "solve": (590, 2000, 1)}).kill().save(tmp_path / "trace")
    folder = folder_with(tmp_path / "site", entry("Use {budget}.", **condition))
    assert report_with(trace, folder).findings["too-big"].endswith(f". Use {budget}M.")


@pytest.mark.parametrize(("cures", "findings"), [(entry("CURE"), ["stalled", "too-big"]), ("", ["stalled"])])
def test_a_stalled_job_gets_a_cure_if_there_is_one(tmp_path, cures, findings):
    forge = Forge().snapshot(1, {"table": 250}, cache_bytes=5 << 20)
    for second in range(2, 20):
        forge.record("pressure", time_us=second * 10**6, span_us=10**6, major_faults=500, waiting_us=900_000)
    trace = forge.snapshot(20, {"table": 250}, cache_bytes=5 << 20).exit(signal=15).save(tmp_path / "trace")
    assert list(report_with(trace, folder_with(tmp_path / "site", cures)).findings) == findings


def test_python_s_resource_tracker_is_no_worker(read):
    tracker = "python -c from multiprocessing.resource_tracker import main;main(4)"
    report = read(side_by_side([("python work.py", 199)] * 3 + [(tracker, 199)]))
    assert report.findings["many-workers"].startswith("3 python processes")


def test_an_entry_whose_figure_is_unknown_gives_way(tmp_path):
    folder = folder_with(tmp_path / "site", entry("Run {fit}.", priority=9) + entry("Use {budget}."))
    assert report_with(too_big().save(tmp_path / "trace"), folder).findings["too-big"].endswith(". Use 600M.")


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        pytest.param({"priority": 1}, {"command": "flowsolve *", "frame": "job.py"}, id="priority"),
        pytest.param({"command": "f*", "frame": "j*"}, {"command": "flowsolve mesh.in"}, id="conditions"),
        pytest.param({"frame": "job.py build_*"}, {"frame": "job.py"}, id="patterns"),
        pytest.param({}, {"command": "flowsolve *", "not_frame": "job.py"}, id="not"),
        pytest.param({}, {"frame": "job.py", "and_frame": "other.py"}, id="and"),
        pytest.param({"program": ["other *", "flowsolve *"]}, {}, id="a list"),
    ],
)
def test_a_finding_has_one_cure(tmp_path, winner, loser):
    trace, entries = too_big().save(tmp_path / "trace"), [entry("WINNER", **winner), entry("LOSER", **loser)]
    for text in "".join(entries), "".join(reversed(entries)):
        message = report_with(trace, folder_with(tmp_path / "site", text)).findings["too-big"]
        assert message.endswith("written. WINNER")


@pytest.mark.parametrize(
    ("condition", "matches"),
    [
        ({"program": "flowsolve *"}, True),
        ({"program": "sh *"}, False),
        ({"command": "sh *"}, True),
        ({"starter": "sh *"}, True),
        ({"starter": "flowsolve *"}, False),
    ],
)
def test_conditions_on_a_process_and_its_ancestors(tmp_path, condition, matches):
    folder = folder_with(tmp_path / "site", entry("CURE", "many-workers", **condition))
    report = report_with(MECHANISMS["many-workers"]().save(tmp_path / "trace"), folder)
    assert report.findings["many-workers"].endswith("CURE") == matches


def test_a_shipped_cure_has_its_figure_and_its_source(tmp_path):
    trace = side_by_side([("cc1plus big.cpp", 199)] * 4, "make -j").save(tmp_path / "trace")
    (finding,) = report_with(trace)["findings"]
    assert "make -j2" in finding["message"] and "make" in finding["cure_source"]
    assert finding["message"] in " ".join(report_text("--brief", trace).split())


def test_the_job_s_own_output_has_the_cure(tmp_path, trace, jobs):
    folder = folder_with(tmp_path / "site", entry("Index less than {limit} at once.", frame="jobs build_index"))
    job = trace(jobs, "spike", limit=256, env={"MEMTRACE_CURES": folder})
    assert job.status == 137 and "Index less than 256 MiB at once." in " ".join(job.stderr.split())
