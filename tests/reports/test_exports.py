"""--format: each export's totals are those of the JSON."""

import gzip
import re

from support.exports import csv_rows, folded, output_bytes, perfetto_events, pprof
from support.forge import Forge
from support.runs import MIB, report_json


def total_bytes(report):
    """Holders can add up to a little more than the peak, and an export has no negative sizes."""
    return report["peak"]["bytes"] - min(report["peak"]["unexplained_bytes"], 0)


def flat_bytes(top):
    return {match[2]: int(match[1]) for match in re.finditer(r"^ *(\d+)B?(?: +\S+){4}  (.*)$", top, re.MULTILINE)}


def counter(events, name, pid=1):
    return [(e["ts"], e["args"]["bytes"]) for e in events if (e["ph"], e["name"], e["pid"]) == ("C", name, pid)]


def test_folded_stacks_run_from_the_root_and_add_up(killed):
    stacks = folded(killed.trace)
    assert sum(count for _, count in stacks) == total_bytes(killed.report)
    frames, count = stacks[0]
    assert count / MIB == killed.report.held("build_index")
    assert re.fullmatch(r"build_index \(jobs\.c:\d+\)", frames[-1]) and frames[0].startswith("_start")


def test_folded_follows_at(staged):
    assert folded("--at", "20", staged) == [(["load (job.py:10)"], 100 * MIB), (["[unexplained]"], 4 * MIB)]


def test_pprof_reads_the_profile(killed):
    flat = flat_bytes(pprof(killed.trace, "-top", "-unit=B", "-nodefraction=0"))
    assert sum(flat.values()) == total_bytes(killed.report)
    assert flat["build_index"] / MIB == killed.report.held("build_index")
    line = killed.report["crossing"]["stack"][0]["line"]
    asked = flat_bytes(pprof(killed.trace, "-top", "-unit=B", "-lines", "-sample_index=requested"))
    size = next(size for name, size in asked.items() if re.fullmatch(rf"build_index .*jobs\.c:{line}", name))
    assert size / MIB == killed.report.asked("build_index")


def test_a_profile_of_several_gzip_blocks(tmp_path):
    holders = {f"function_number_{number}": 1 for number in range(3000)}
    path = Forge(limit=4000).snapshot(1, holders).exit().save(tmp_path / "wide.trace")
    assert len(gzip.decompress(output_bytes("--format", "pprof", path))) > 2 << 16
    flat = flat_bytes(pprof(path, "-top", "-unit=B", "-nodefraction=0"))
    assert flat == dict.fromkeys(holders, MIB)


def test_perfetto_has_the_series_the_holders_and_the_kill(killed):
    events, report = perfetto_events(killed.trace), killed.report
    for name in ("used", "headroom", "cache"):
        expected = [(round(point["time_s"] * 1e6), point[f"{name}_bytes"]) for point in report["headroom"]]
        assert counter(events, name) == expected
    crossing = report["crossing"]
    assert max(size for _, size in counter(events, f"held by {crossing['label']}")) == crossing["resident_bytes"]
    instants = {event["name"]: event for event in events if event["ph"] == "i"}
    assert instants["OOM kill"]["ts"] == instants["limit crossed"]["ts"] == round(crossing["time_s"] * 1e6)
    slices = [(event["args"]["pid"], event["args"]["oom_killed"]) for event in events if event["ph"] == "X"]
    assert slices == [(process["pid"], process["oom_killed"]) for process in report["processes"]]


def test_perfetto_puts_nodes_on_one_clock(nodes):
    events = perfetto_events(nodes)
    names = {event["args"]["name"]: event["pid"] for event in events if event["name"] == "process_name"}
    starts = [counter(events, "used", names[f"job 4711.0, node{number}"])[0][0] for number in (1, 2, 3)]
    assert starts == [1e6, 2e6, 3e6]


def test_csv_is_the_series(killed):
    fields = list(killed.report["headroom"][0])
    rows = csv_rows(killed.trace)
    assert [{field: float(row[field]) for field in fields} for row in rows] == killed.report["headroom"]
    peak = max(rows, key=lambda row: int(row["used_bytes"]))
    assert int(peak[killed.report["crossing"]["label"]]) == killed.report["crossing"]["resident_bytes"]


def test_csv_has_a_column_for_each_of_the_top_holders(staged):
    rows = {float(row["time_s"]): row for row in csv_rows("--top", "2", staged)}
    assert list(rows[0])[-3:] == ["swap_bytes", "job.py:10 load", "job.py:20 sort"]
    assert [int(rows[time]["job.py:20 sort"]) / MIB for time in (29, 30, 49, 50)] == [0, 80, 80, 0]


def test_csv_leaves_holders_empty_where_they_were_not_measured(tmp_path):
    forge = Forge().snapshot(1, {"load": 10}).record("reading", time_us=2_000_000, used_bytes=50 * MIB)
    rows = csv_rows(forge.snapshot(3, {"load": 100}).exit().save(tmp_path / "gap.trace"))
    assert [row["job.py:10 load"] for row in rows] == [str(10 * MIB), "", str(100 * MIB)]


def test_csv_names_the_node_of_each_row(nodes):
    rows = csv_rows(nodes)
    for domain in report_json(nodes)["domains"]:
        assert max(int(row["used_bytes"]) for row in rows if row["host"] == domain["host"]) == domain["peak"]["bytes"]


def test_a_trace_without_readings_exports_no_memory(tmp_path):
    path = Forge().save(tmp_path / "bare.trace")
    assert folded(path) == [] and flat_bytes(pprof(path, "-raw")) == {}
    assert not any(size for _, size in counter(perfetto_events(path), "used"))
    assert not any(int(row["used_bytes"]) for row in csv_rows(path))
