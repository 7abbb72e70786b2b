"""What is steady growth and what is not, on forged traces, so that a near miss is exact."""

import math
import re

import pytest

from support.forge import ROLE_MAPPING, Forge
from support.runs import MIB, report_text

ROLE_STACKS, ROLE_UNSEEN_MAPPING, ROLE_PROCESS = 9, 10, 11


def over_time(sizes_at, steps=40, step_s=10, **options):
    forge = Forge(**options)
    for step in range(1, steps + 1):
        forge.snapshot(step * step_s, sizes_at(step))
    return forge


def test_steady_growth_gives_its_rate_and_no_advice(read):
    report = read(over_time(lambda step: {"remember": (6.3 * step, 6.3 * step, 100 * step)}).kill())
    assert "remember grew by 38 MiB a minute" in report.findings["steady-growth"]
    assert report["advice"] is None


def test_steady_growth_under_a_cycle(read):
    report = read(over_time(lambda step: {"train": (4 * step + 90 * (step % 2 == 0),) * 2 + (20 * step,)}).kill())
    assert "train" in report.findings["steady-growth"]


def test_steady_growth_over_several_lines(read):
    report = read(over_time(lambda step: {f"keep_{n}": (step, step, 50 * step) for n in range(6)}).kill())
    assert "along with 5 other holders, grew by 36 MiB a minute" in report.findings["steady-growth"]
    assert report["advice"] is None


def test_steady_growth_by_writing_to_ever_more_mapped_files(read):
    report = read(over_time(lambda step: {"patch": (6.3 * step, 0, 3 * step)}).kill())
    assert "patch grew by 38 MiB a minute" in report.findings["steady-growth"]


def test_steady_growth_of_an_array_that_is_copied_into_a_larger_one(read):
    report = read(over_time(lambda step: {"stack": ((3.1 if step % 13 == 0 else 6.2) * step,) * 2 + (3,)}).kill())
    assert "stack grew" in report.findings["steady-growth"]


@pytest.mark.parametrize(("first_step", "fires"), [(1, True), (40, False)], ids=["in every round", "only at the end"])
def test_a_large_temporary_crosses_beside_growth(read, first_step, fires):
    def sizes_at(step):
        kept = 1.3 * step if fires else 3 * min(step, 39)
        return {"keep": (kept, kept, 50 * step)} | ({"scratch": 195 if fires else 130} if step >= first_step else {})

    forge = over_time(sizes_at)
    forge.record("block", id=1, time_us=401_000_000, process=1, site=forge.site("scratch"), size=100 * MIB)
    report = read(forge.kill())
    assert report.crossed("scratch") and ("steady-growth" in report.findings) == fires == (report["advice"] is None)


def test_a_small_leak_that_lasts_the_whole_run_is_what_used_up_the_headroom(read):
    report = read(over_time(lambda step: {"table": 210, "log": (step, step, 50 * step)}).kill())
    assert "log grew" in report.findings["steady-growth"]


def test_two_holders_that_grow_are_both_named(read):
    forge = over_time(lambda step: {"keep": (3 * step,) * 2 + (50 * step,), "save": (3.2 * step,) * 2 + (1,)})
    assert re.match(r"\S+ save, along with \S+ keep, grew", read(forge.kill()).findings["steady-growth"])


@pytest.mark.parametrize(("step_s", "fires"), [(10, True), (0.01, False)], ids=["for minutes", "in a moment"])
def test_a_buffer_that_doubles(read, step_s, fires):
    forge = over_time(lambda step: {"append": (6.3 * step, 1 << int(6.3 * step).bit_length(), 1)}, step_s=step_s)
    assert ("steady-growth" in read(forge.kill()).findings) == fires


@pytest.mark.parametrize(
    ("root", "threads_at", "fires"),
    [
        pytest.param("__libc_start_main", lambda step: 64 if step > 1 else 1, True, id="a loop that starts a pool"),
        pytest.param("__libc_start_main", lambda step: step, False, id="a buffer for each thread that it starts"),
        pytest.param("start_thread", lambda step: 64 if step > 1 else 1, False, id="threads that take theirs late"),
    ],
)
def test_few_blocks_among_many_threads(read, root, threads_at, fires):
    forge = Forge()
    caller = forge.site(root, file="/usr/lib/python3/threading.py")
    forge.record("code", id=2, process=1, function="keep", file="/work/job.py")
    forge.record("frame", id=2, caller=caller, language=1, owner=2, position=7)
    forge.record("site", id=2, role=1, stack=2).record("site", id=3, role=ROLE_STACKS)
    forge.sites |= {"keep": 2, "stacks": 3}
    for step in range(1, 41):
        forge.snapshot(10 * step, {"keep": (6.2 * step, 6.2 * step, step), "stacks": (2, 0, threads_at(step))})
    assert ("steady-growth" in read(forge.kill()).findings) == fires


def test_the_tiny_requests_of_a_quickly_growing_buffer_are_no_rounds(read):
    forge = Forge()
    for step, mib in enumerate([0.1, 0.2, 0.4, 0.9, 1.5, 3, 7, 13, 18, *range(25, 250, 7)], start=1):
        forge.snapshot(step / 100, {"append": (mib, 2 ** math.ceil(math.log2(mib)), 1)})
    assert "steady-growth" not in read(forge.kill()).findings


@pytest.mark.parametrize(("is_even", "fires"), [(True, True), (False, False)], ids=["evenly", "in three loads"])
def test_readings_show_how_a_row_rose_between_few_snapshots(read, is_even, fires):
    forge = Forge().snapshot(1, {"remember": (1, 1, 1)})
    for step in range(1, 31):
        mib = 8 * step if is_even else 80 * ((step + 9) // 10)
        if step % 10:
            forge.record("reading", time_us=(1 + step) * 1_000_000, own_bytes=mib * MIB, used_bytes=mib * MIB)
        else:
            forge.snapshot(1 + step, {"remember": (mib, mib, mib)})
    forge.snapshot(31.1, {"remember": (241, 241, 241)})
    assert ("steady-growth" in read(forge.kill()).findings) == fires


def test_ever_larger_rounds_that_free_everything_are_not_steady_growth(read):
    forge = Forge()
    for step in range(1, 41):
        forge.record("reading", time_us=step * 10_000_000 - 1000, used_bytes=MIB).snapshot(10 * step, {"fit": 6 * step})
    assert "steady-growth" not in read(forge.exit()).findings


def test_steady_growth_gives_the_time_left(read):
    report = read(over_time(lambda step: {"remember": (3.2 * step, 3.2 * step, 100 * step)}).exit(signal=15))
    assert "would have reached the 256 MiB limit in 6 min" in report.findings["steady-growth"]


@pytest.mark.parametrize(
    "sizes_at",
    [
        pytest.param(lambda step: {"grid": (6.3 * step, 1000, 1)}, id="one block fills"),
        pytest.param(
            lambda step: {"rows": (6.3 * step, min(80 * step, 320), min(1000 * step, 4000))},
            id="many rows are made and then filled",
        ),
        pytest.param(lambda step: {"load": (min(10 * step, 200),) * 2 + (min(step, 20) * 50,)}, id="it levels off"),
        pytest.param(lambda step: {"mapped": (6.3 * step, 0, 1)}, id="one mapped file is written"),
        pytest.param(
            lambda step: {"load": (min(30 * step, 240) + step / 10,) * 2 + (min(step, 8) * 50 + step,)},
            id="a load and then a trickle",
        ),
        pytest.param(lambda step: {"batch": (50 * (step % 5 + 1),) * 2 + (100 * (step % 5 + 1),)}, id="a cycle"),
        pytest.param(lambda step: {"shard": (50 * (step // 8),) * 2 + (step // 8,)}, id="a few large blocks"),
        pytest.param(lambda step: {"table": 232, "log": (0.5 * step, 0.5 * step, 50 * step)}, id="a small leak"),
        pytest.param(
            lambda step: {"table": 210} | ({"index": (4 * step - 120,) * 2 + (50 * step - 1500,)} if step > 30 else {}),
            id="a small load at the end",
        ),
        pytest.param(
            lambda step: {"table": 235} | {f"log_{n}": (0.15 * step, 0.15 * step, 50 * step) for n in range(3)},
            id="several small leaks",
        ),
        pytest.param(
            lambda step: {
                f"load_{n}": (6 * min(step - 8 * n, 8),) * 2 + (50 * min(step - 8 * n, 8),)
                for n in range(5)
                if step > 8 * n
            },
            id="one input after another",
        ),
    ],
)
def test_what_is_not_steady_growth(read, sizes_at):
    report = read(over_time(sizes_at).kill())
    assert "steady-growth" not in report.findings and report["advice"]["is_lower_bound"]


@pytest.mark.parametrize(("stall_s", "fires"), [(30, True), (3000, False)])
def test_a_stall_at_the_limit_is_no_end_of_growth(read, stall_s, fires):
    forge = over_time(lambda step: {"remember": (6.35 * step, 6.35 * step, 100 * step)}, step_s=0.5)
    for part in range(1, 11):
        forge.snapshot(20 + stall_s * part / 10, {"remember": (254, 254, 4000)})
    forge.kill().record("reading", used_bytes=100 * MIB)
    assert ("steady-growth" in read(forge).findings) == fires


@pytest.mark.parametrize(("late_user_s", "fires"), [(0.02, True), (0.5, False)])
def test_a_rise_that_slows_is_even_if_the_job_ran_no_more_for_each_step(read, late_user_s, fires):
    """The last rounds take far longer, which they spend waiting, or else working."""
    forge = Forge()
    for step in range(1, 17):
        early, late = min(step, 13), max(step - 13, 0)
        sizes = {"remember": (15.8 * step, 15.8 * step, step)}
        forge.snapshot(0.02 * early + 0.5 * late, sizes, user=0.02 * early + late_user_s * late)
    assert ("steady-growth" in read(forge.kill()).findings) == fires


def leaking(evidence=lambda forge, step: forge, steps=40, step_s=10, role=None, **options):
    """A row that takes the job to its limit in many blocks, with other records before each snapshot."""
    forge = Forge(**options)
    if role:
        forge.site("remember", role)
    for step in range(1, steps + 1):
        size = 252 * step / steps
        forge.time_us = int(step * step_s * 1e6)
        evidence(forge, step).snapshot(step * step_s, {"remember": (size, 0, 0) if role else (size, size, 100 * step)})
    return forge


@pytest.mark.parametrize(("written_at", "writer"), [(30, "fill"), (3, None)], ids=["in the rise", "before it"])
def test_the_writer_of_a_growing_block_may_be_from_any_part_of_the_rise(read, written_at, writer):
    forge = Forge()
    for step in range(1, 41):
        forge.snapshot(10 * step, {"grid": (12 + 8 * max(step - 10, 0), 1000, 1)})
        if step == written_at:
            forge.record("writer", process=1, thread=100, stack=forge.site("fill"), site=forge.site("grid"), faults=50)
    written_by = read(forge.kill())["growth"]["written_by"]
    assert (written_by and written_by[0]["function"]) == writer


def with_a_site_that_has_no_line(forge):
    forge.sites["no line"] = 1
    return forge.record("code", id=1).record("frame", id=1).record("site", id=1, role=ROLE_MAPPING)


def test_what_grew_while_a_line_ran_is_no_further_block_of_that_line(tmp_path):
    forge = with_a_site_that_has_no_line(Forge(limit=0))
    forge.executing("grid").snapshot(1, {"no line": 4, "grid": (246, 1000, 1)})
    text = report_text(forge.exit().save(tmp_path / "trace"))
    assert re.search(r"grid +250 MiB", text) and "2 blocks" not in text, text


@pytest.mark.parametrize(
    ("other_mib", "parsed_mib"), [(0, 60), (60, 0)], ids=["it all went there", "some went elsewhere"]
)
def test_a_rise_between_two_snapshots_is_divided_among_the_lines_that_ran(read, other_mib, parsed_mib):
    forge = with_a_site_that_has_no_line(Forge())
    forge.snapshot(1, {"no line": 1})
    for time_s, line, mib in (2, "parse", 31), (3, "parse", 61), (4, "sort", 81), (5, "sort", 101):
        forge.time_us = time_s * 1_000_000
        forge.record("reading", own_bytes=mib * MIB, used_bytes=mib * MIB).executing(line)
    report = read(forge.snapshot(5, {"no line": 101 - other_mib, "table": other_mib}).exit())
    assert (report.held("parse"), report.held("sort")) == (parsed_mib, 40)


def reading(share_at_end, first_step=1):
    def evidence(forge, step):
        if step < first_step:
            return forge
        read_bytes = int(1e9 * share_at_end * (step - first_step + 1) / (41 - first_step))
        return forge.record("input", process=1, read_bytes=read_bytes, size_bytes=10**9, path="/data/events.csv")

    return evidence


def test_a_loop_that_goes_round_is_steady_growth(read):
    assert "steady-growth" in read(leaking(lambda forge, _: forge.executing("remember")).kill()).findings


def test_the_same_curve_inside_one_call_is_not(read):
    report = read(leaking(lambda forge, step: forge.executing("remember", unchanged=1), step_s=1).kill())
    assert list(report.findings) == ["too-big"] and "One call at job.py:10 held" in report.findings["too-big"]
    assert (report["advice"]["basis"], report["advice"]["mem_bytes"]) == ("guess", 550 * MIB)


def test_a_call_that_grows_for_many_minutes_gets_both_readings(read):
    report = read(leaking(lambda forge, step: forge.executing("remember", unchanged=1)).kill())
    assert list(report.findings) == ["unclear-growth"] and report["advice"]["basis"] == "guess"
    assert "If that has an end" in report.findings["unclear-growth"]


def test_two_long_rounds_get_both_readings(read):
    report = read(leaking(lambda forge, step: forge.executing("remember", unchanged=step % 18 != 0), step_s=1).kill())
    assert list(report.findings) == ["unclear-growth"]


def test_growth_that_keeps_step_with_a_file_is_projected_to_its_end(read, tmp_path):
    report = read(leaking(reading(0.4)).kill())
    assert "steady-growth" not in report.findings and report["advice"]["basis"] == "projection"
    assert report["advice"]["need_bytes"] / MIB == pytest.approx(252 / 0.4, rel=0.03)
    assert "It had read 40% of events.csv" in report_text(tmp_path / "trace")


@pytest.mark.parametrize(
    "evidence", [reading(0.4, first_step=36), reading(0.001)], ids=["the latest of many files", "no node holds it all"]
)
def test_a_file_that_is_no_end_in_sight(read, evidence):
    assert "steady-growth" in read(leaking(evidence).kill()).findings


@pytest.mark.parametrize("role", [ROLE_UNSEEN_MAPPING, ROLE_PROCESS], ids=["a pool", "an untraced process"])
@pytest.mark.parametrize(("step_s", "fires"), [(10, True), (0.01, False)], ids=["for minutes", "in a moment"])
def test_growth_in_memory_whose_blocks_are_not_seen(read, role, step_s, fires):
    assert ("steady-growth" in read(leaking(role=role, step_s=step_s).kill()).findings) == fires


def test_one_block_an_hour_for_a_week(read):
    forge = over_time(lambda step: {"table": 84, "keep": (step // 4,) * 2 + (step // 4,)}, steps=672, step_s=900)
    assert re.search("keep grew by (1 MiB|1023 KiB) an hour for 6 d", read(forge.kill()).findings["steady-growth"])


@pytest.mark.parametrize(("step_s", "fires"), [(10, True), (0.1, False)], ids=["for minutes", "for seconds"])
def test_a_job_that_completed_with_room_is_not_told_of_a_kill(read, step_s, fires):
    report = read(leaking(step_s=step_s, limit=400).exit())
    assert ("steady-growth" in report.findings) == fires and "delays" not in str(report.findings)
    assert (report["advice"]["basis"], report["advice"]["mem_bytes"]) == ("measured", 300 * MIB)


def collected_heap(kept_at, size_at=lambda step: 6.3 * step):
    """A JVM's heap grows to the limit. `kept_at` gives what survives a collection at that step, or None."""
    forge = Forge(command="java -Xmx150m Job")
    forge.record("module", id=1, path="/usr/lib/jvm/libjvm.so").record("frame", id=1, owner=1, position=1)
    forge.record("site", id=1, role=ROLE_MAPPING, stack=1).sites["heap"] = 1
    for step in range(1, 41):
        forge.snapshot(10 * step, {"heap": (size_at(step), 1000, 1)})
        if kept_at(step):
            forge.record("heap", process=1, kept_bytes=int(kept_at(step) * MIB))
    return forge.kill()


@pytest.mark.parametrize(
    ("kept_at", "finding"),
    [
        pytest.param(lambda step: step % 10 == 0 and 4 * step, "steady-growth", id="more and more survives"),
        pytest.param(lambda step: step % 10 == 0 and min(4 * step, 60), None, id="a load, and then garbage"),
        pytest.param(lambda step: step == 30 and 100, "unclear-growth", id="one collection"),
        pytest.param(lambda step: None, "unclear-growth", id="none"),
    ],
)
def test_a_collected_heap_is_judged_by_what_survives(read, kept_at, finding):
    assert [name for name in read(collected_heap(kept_at)).findings if "growth" in name] == [finding] * bool(finding)


@pytest.mark.parametrize(
    ("late_gain", "late_kept", "fires"),
    [(0.6, 0.5, True), (0.6, 0, False), (0.01, 0.01, False)],
    ids=["more survives each time", "no more survives", "a load and then a trickle"],
)
def test_a_heap_whose_rise_flattens_as_it_fills(read, late_gain, late_kept, fires):
    def size_at(step, late=late_gain):
        return (252 - 30 * late_gain) * min(step, 10) / 10 + late * max(step - 10, 0)

    report = read(collected_heap(lambda step: 0.9 * size_at(step, late_kept), size_at))
    assert ("steady-growth" in report.findings) == fires


@pytest.mark.parametrize(("calls", "fires"), [(20, True), (2, False)])
def test_what_a_call_gives_back_is_no_sign_of_few_rounds(read, calls, fires):
    """Each call keeps its part of 120 MiB, and takes 80 MiB more while it runs."""
    forge = Forge()
    for step in range(200):
        part = step % (200 // calls)
        forge.time_us = (step + 1) * 1_000_000
        size = 50 + 0.6 * step + 80 * min(part, 9) / 9
        forge.executing("compile", unchanged=part > 0).snapshot(step + 1, {"compile": (size, size, 100 * step)})
    assert ("steady-growth" in read(forge.kill()).findings) == fires
