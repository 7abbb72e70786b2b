"""Jobs with very many blocks, files or stacks, or a huge mapping."""

import os
import re
import subprocess
import sys

import pytest

from support.forge import ROLE_POOL, ROLE_SAMPLED, Forge
from support.paths import MEMTRACE, need
from support.records import records_of
from support.runs import MIB, OWN_SHM, limited, need_disk, report_json, report_text, run

CANNOT_RUN = 77
FORKED_AND_TRACED = 9
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


@pytest.fixture
def scale(trace, build):
    def run_job(*arguments, limit=256, **options):
        job = trace(build("scale.c"), *arguments, limit=limit, **options)
        if job.status == CANNOT_RUN:
            pytest.skip("this machine has no room for the job")
        return job

    return run_job


def test_one_block_crosses_after_many_that_were_barely_written(scale):
    job = scale("tiles")
    assert job.report.crossed("build_index") and not job.report["crossing"]["guess"], job.text
    assert (job.report.held("load_tiles"), job.report.asked("load_tiles")) == (pytest.approx(78, abs=4), 20000)
    assert 420 < job.report["advice"]["mem_bytes"] / MIB < 600


def test_the_tables_of_the_hooks_count_as_memtraces_own(scale):
    holders = scale("tiles").report["peak"]["holders"]
    assert sum(holder["resident_bytes"] for holder in holders if "direct system call" in holder["label"]) < MIB / 2


def test_the_unwritten_rest_of_a_run_of_blocks_is_no_need(scale):
    job = scale("endless-tiles", limit=128)
    assert job.report.crossed("load_tiles"), job.text
    assert job.report["advice"] is None or job.report["advice"]["mem_bytes"] <= 300 * MIB


def test_a_crowd_of_unlike_blocks_adds_up(scale):
    job = scale("half-filled")
    assert job.report.held("make_frames") == pytest.approx(4000 * (0.25 * 128 + 0.75 * 4) / 1024, rel=0.05), job.text


def test_a_huge_mapping_that_is_written_here_and_there(scale):
    job = scale("sparse")
    assert job.report.crossed("build_index") and job.report.held("fill_table") == pytest.approx(150, abs=8), job.text


@pytest.mark.skipif(KERNEL < (6, 7), reason="this kernel cannot search for pages")
def test_two_such_mappings_each_get_their_own_pages(scale):
    job = scale("two-sparse")
    assert (job.report.held("fill_keys"), job.report.held("fill_values")) == pytest.approx((94, 31), abs=8), job.text


@pytest.mark.parametrize("sort", ["shared", "heap"])
def test_the_unused_part_of_very_many_blocks_is_no_need(scale, sort):
    job = scale("thin-segments", sort)
    assert 350 < job.report["advice"]["mem_bytes"] / MIB < 700, job.text


def test_very_many_blocks_that_fill_in_step_are_needed_whole(scale):
    job = scale("series-in-step", limit=200)
    assert 620 < job.report["advice"]["mem_bytes"] / MIB < 800, job.text


@pytest.mark.parametrize(
    ("fills", "is_need"),
    [({100: 20, 200: 40}, True), ({100: 60, 200: 60}, False), ({10: 2, 200: 40}, True), ({10: 2, 200: 60}, False)],
    ids=["in step", "in turn", "in step and quickly", "in turn and quickly"],
)
def test_the_rest_of_very_many_blocks_is_a_need_if_they_get_fuller(read, fills, is_need):
    forge = Forge(limit=201)
    for mib, fill in fills.items():
        forge.time_us += 100_000
        sizes = {"private_bytes": mib * MIB, "requested_bytes": 5000 * MIB, "blocks": 2500, "fill_per_mille": fill + 1}
        forge.record("holding", process=1, site=forge.site("series"), origin=1, **sizes)
        forge.record("reading", own_bytes=mib * MIB, used_bytes=mib * MIB).record("snapshot")
    assert (read(forge.kill().exit(signal=9))["advice"]["mem_bytes"] > 5000 * MIB) == is_need


def test_what_workers_write_beside_their_parents_pages_is_no_copy(scale):
    job = scale("fresh-slices")
    assert job.report.held("kind=copy_on_write") < 3, job.text


def test_many_small_files_in_shared_memory(scale):
    job = scale("files", "/dev/shm", limit=400, mount=OWN_SHM)
    (files,) = (holder for holder in job.report["peak"]["holders"] if "/dev/shm" in holder["label"])
    assert job.report.crossed("build_index") and files["resident_bytes"] / MIB == pytest.approx(234, abs=5), job.text


def test_more_shared_mappings_than_are_told_apart(scale):
    job = scale("shards", limit=300)
    shards = job.report["peak"]["holders"][0]
    assert job.report.held("open_shard") == pytest.approx(117, abs=3) and shards["blocks"] == 30_000, job.text
    assert not job.report["notes"]


def test_files_beyond_those_that_are_told_apart_keep_the_stack_that_mapped_them(scale):
    """The 13,616 are estimated from about 1,000 of the folder's files."""
    job = scale("batches", limit=300, mount=OWN_SHM)
    assert job.report.held("map_batch") == pytest.approx(117, abs=15), job.text


def test_the_errors_of_workers_that_copy_the_same_pages_do_not_add_up(scale):
    """In 30 runs it was 72 to 92 MiB, with a standard deviation of 4.7."""
    job = scale("copying-pool")
    assert job.report.held("kind=copy_on_write") == pytest.approx(80, abs=24), job.text


@pytest.mark.parametrize(("used_mib", "copies_mib"), [(11_500, 1500), (12_400, 2000), (10_100, 500)])
def test_copies_are_held_to_the_kernels_figure_as_far_as_probes_can_err(read, used_mib, copies_mib):
    forge = Forge(limit=20_000)
    table = {"site": forge.site("load"), "origin": 1, "requested_bytes": 10_000 * MIB, "blocks": 1}
    forge.record("holding", process=1, shared_bytes=10_000 * MIB, **table)
    for worker in range(2, 7):
        forge.record("process", id=worker, pid=worker, parent=1, flags=FORKED_AND_TRACED, command="python job.py")
        forge.record("holding", process=worker, private_bytes=400 * MIB, shared_bytes=9600 * MIB, **table)
    report = read(
        forge.record("reading", own_bytes=used_mib * MIB, used_bytes=used_mib * MIB).record("snapshot").exit()
    )
    assert report.held("kind=copy_on_write") == pytest.approx(copies_mib, abs=1)


@pytest.mark.parametrize(("workers", "is_told"), [(40, True), (2, False)])
def test_many_small_workers_beside_a_large_one_are_counted(tmp_path, workers, is_told):
    forge = Forge(limit=900 + 40 * workers)
    for worker in range(2, workers + 3):
        size = (900 if worker == 2 else 40) * MIB
        forge.record("process", id=worker, pid=500 + worker, parent=1, flags=1, command="python job.py")
        holding = {"private_bytes": size, "requested_bytes": size, "blocks": size // MIB}
        forge.record("holding", process=worker, site=forge.site("work"), origin=worker, **holding)
    used = (900 + 40 * workers) * MIB
    forge.record("reading", own_bytes=used, used_bytes=used).record("snapshot").kill().exit(signal=9)
    text = " ".join(report_text(forge.save(tmp_path / "trace.zst")).split())
    assert ("41 processes, up to 900 MiB in one" in text) == is_told, text
    assert ("Pid 502 had 900 MiB of that, where 40 other processes had about 40 MiB each" in text) == is_told, text


@pytest.mark.parametrize("rounds", [1, 20])
def test_the_many_lines_of_a_routine_are_one_row_that_grows_only_if_it_is_called_again(trace, tmp_path, rounds):
    fields = "    fields.append(b'x' * size)\n" * 200
    script = tmp_path / "model.py"
    script.write_text(
        f"import time\ndef allocate_fields(fields, size={1536 * 1024 // rounds}):\n{fields}"
        "fields = []\nwhile True:\n    allocate_fields(fields)\n    time.sleep(0.02)\n"
    )
    job = trace(sys.executable, script, limit=256)
    assert "crossed the limit" in next(line for line in job.text.splitlines() if re.search(r"model.py:205 .*%", line))
    grows = any(finding.endswith("-growth") for finding in job.report.findings)
    assert (grows, "too-big" in job.report.findings) == (rounds > 1, rounds == 1), job.text


def test_a_recursion_is_not_split_by_its_callers(trace, tmp_path):
    script = tmp_path / "tree.py"
    script.write_text(
        "def node(depth):\n    return b'x' * (20000 + depth), depth and children(depth - 1)\n"
        "def children(depth):\n    left = node(depth)\n    return left, node(depth)\nnode(30)\n"
    )
    job = trace(sys.executable, script, limit=256)
    assert job.report.crossed("node") and "from tree.py" not in job.text, job.text


def test_a_block_for_each_of_many_old_threads_is_no_leak(scale):
    job = scale("old-team")
    assert "steady-growth" not in job.report.findings, job.text
    assert re.search(r"one block for each of [23]\d threads.*Run fewer", job.report.findings["too-big"]), job.text


def test_as_many_blocks_from_one_of_those_threads_are(scale):
    job = scale("old-team", "one")
    assert "take_scratch" in job.report.findings["steady-growth"], job.text


def test_many_holders_of_which_none_is_large_are_too_big_together(read):
    holders = {f"step{number}": 60 + 7 * number for number in range(10)}
    forge = Forge(limit=sum(holders.values())).snapshot(1, holders)
    finding = read(forge.kill().exit(signal=9)).findings["too-big"]
    assert finding.startswith("No one holder is the cause: 8 holders of up to 123 MiB each came to 788 MiB"), finding


@pytest.mark.parametrize(("own_mib", "crossing"), [(0, "page tables"), (40, "scatter")])
def test_page_tables_cross_only_where_no_new_pages_explain_them(read, own_mib, crossing):
    forge = Forge(limit=300 + 7 * (48 + own_mib))
    for step in range(1, 7):
        kernel = {"kernel_bytes": 48 * step * MIB, "page_table_bytes": 40 * step * MIB}
        forge.snapshot(step, {"table": 300, "scatter": (own_mib * step, 5000, 1)}, extra=48 * step, **kernel)
    assert crossing in read(forge.kill().exit(signal=9))["crossing"]["label"]


@pytest.mark.parametrize(("second", "is_pool"), [("serve", True), ("step", False)])
def test_two_scripts_are_workers_only_if_they_do_the_same(read, second, is_pool):
    forge = Forge(limit=500)
    for process, function, mib in ((2, "serve", 330), (3, second, 170)):
        forge.record("process", id=process, pid=500 + process, parent=0, flags=1, command=f"python job{process}.py")
        holding = {"private_bytes": mib * MIB, "requested_bytes": mib * MIB, "blocks": 1}
        forge.record("holding", process=process, site=forge.site(function), origin=process, **holding)
    forge.record("reading", own_bytes=500 * MIB, used_bytes=500 * MIB).record("snapshot")
    assert ("many-workers" in read(forge.kill().exit(signal=9)).findings) == is_pool


def test_what_many_vectors_reserve_is_no_need(trace, build):
    job = trace(build("reserves.cpp"), limit=256)
    assert "steady-growth" not in job.report.findings and job.report["advice"]["mem_bytes"] < 600 * MIB, job.text


def test_under_ulimit_v_the_line_that_mapped_many_files_is_named(trace, tmp_path):
    script = tmp_path / "shards.py"
    script.write_text(
        "import mmap, sys\nfile = open(sys.argv[1], 'w+b')\nfile.truncate(20 << 20)\n"
        "shards = [mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) for _ in range(100)]\n"
    )
    job = trace("sh", "-c", 'ulimit -v 1000000; exec "$@"', "sh", sys.executable, script, tmp_path / "shard")
    assert re.search(r"code, files and reserves .* 9\d\d MiB mapped by shards.py:4", job.text), job.text


def test_threads_with_several_blocks_each_are_counted_from_a_look(read):
    forge = Forge(limit=240)
    stack = forge.site("load")
    for thread in range(100, 103):
        forge.record("executing", process=1, thread=thread, stack=stack, state=1)
    finding = read(forge.snapshot(1, {"load": (240, 240, 6)}).kill().exit(signal=9)).findings["too-big"]
    assert "3 threads were seen in that function" in finding


def test_small_blocks_that_lie_apart_are_the_heaps(scale):
    """It got all its 150 MiB in 150 runs of 150. Where the samples fall short, their error is about 8 MiB."""
    job = scale("apart")
    assert job.report.held("make_state") > 110 and job.report.held("kind=mmap") < 40, job.text


@pytest.mark.parametrize(
    ("limit", "flags", "widens"), [(8000, [], True), (1000, [], False), (8000, ["--sample", "512K"], False)]
)
def test_a_large_heap_is_sampled_less_closely_if_the_limit_is_far_and_no_gap_was_chosen(scale, limit, flags, widens):
    """The sampling error is 1.2% for the larger site, and 2.2% for the smaller."""
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < limit * MIB:
        pytest.skip("this machine has less memory than the limit")
    job = scale("large-heap", limit=limit, flags=flags)
    asked = [job.report.asked(site) * MIB for site in ("add_reads", "add_genes")]
    assert asked == pytest.approx([6e9, 2e9], rel=0.1), job.text
    assert any(record.sample_bytes for record in records_of(job.trace) if record.type == "usage") == widens


@pytest.mark.parametrize(("gap_mib", "is_free"), [(0, True), (8, False)])
def test_what_wider_samples_miss_by_chance_is_not_called_free(read, gap_mib, is_free):
    forge = Forge(limit=100_000)
    forge.record("site", id=2, role=ROLE_SAMPLED, stack=forge.site("parse")).record("site", id=3, role=ROLE_POOL)
    forge.record("holding", process=1, site=2, origin=1, private_bytes=39_000 * MIB, blocks=1 << 30)
    forge.record("holding", process=1, site=3, origin=1, private_bytes=40_000 * MIB)
    forge.record("usage", process=1, anonymous_bytes=40_000 * MIB, sample_bytes=gap_mib * MIB)
    report = read(forge.record("reading", own_bytes=40_000 * MIB, used_bytes=40_000 * MIB).record("snapshot").exit())
    assert report.held("kind=allocator_free") == (1000 if is_free else 0)


def test_stacks_that_hold_nothing_leave_room_for_those_that_do(scale):
    job = scale("stacks")
    assert job.report.crossed("build_index") and job.report.held("remember_rows") > 75, job.text
    assert "a recursion is shown once" in " ".join(job.report["notes"])


def test_no_free_is_missed_while_the_filter_grows(scale):
    job = scale("all-freed", limit=500)
    assert job.report.crossed("build_index") and job.report.asked("make_scratch") == 0, job.text


def test_the_block_that_is_kept_after_many_repeats_is_recorded(scale):
    job = scale("repeats")
    assert (job.report.asked("try_buffer"), job.report.held("try_buffer")) == (80, pytest.approx(80, abs=1)), job.text
    totals = [line.split() for line in report_text("--dump", job.trace).splitlines() if " totals " in line]
    assert max(int(words[3].removeprefix("calls=")) for words in totals) == pytest.approx(800_000, rel=0.05)


@pytest.mark.parametrize("case", ["late-rlimit", "rlimit-by-large-blocks"])
def test_a_small_call_that_fails_under_a_limit_which_the_job_set_late(scale, case):
    job = scale(case, limit=None)
    assert job.report["outcome"] == "allocation_failed" and job.report.crossed("add_row"), job.text


def test_the_page_tables_of_many_children_are_called_so(scale):
    job = scale("idle", 20, limit=450)
    rows = {holder["label"]: holder["resident_bytes"] / MIB for holder in job.report["peak"]["holders"]}
    assert rows["kernel (page tables)"] > 150 and rows.get("kernel (slab, stacks, pipes)", 0) < 20, job.text
    assert job.report.crossed("build_index") and job.report.held("kind=memtrace") < 8


def test_children_share_the_recorders_list_of_their_parents_blocks(scale):
    """A list for each would take 15 MiB."""
    job = scale("idle-with-tiles", 40, limit=500)
    assert job.report.crossed("build_index") and job.report.held("kind=memtrace") < 8, job.text


def test_page_tables_are_not_taken_for_the_names_that_a_neighbour_looks_up(scale, build):
    need_disk()
    with subprocess.Popen([build("holders.c"), "walk_names"]):
        job = scale("idle", 20, limit=450)
    assert job.report.held("kind=kernel") > 150 and job.report.explained > 0.95, job.text


def test_more_processes_than_the_recorder_may_have_descriptors(tmp_path, build):
    path = tmp_path / "trace.zst"
    job = [MEMTRACE, "-o", path, build("scale.c"), "idle-programs", 150]
    assert run(*limited(400), need("prlimit"), "--nofile=64:64", *job).returncode == 0
    report = report_json(path)
    assert len(report["processes"]) == 151 and report.held("kind=other_processes") == 0, report_text(path)
    assert report.held("build_index") == pytest.approx(60, abs=3) and report.explained > 0.9


def test_minor_stacks_are_summed_by_their_line(read):
    forge = Forge(limit=2000).record("code", id=1, process=1, function="grow", file="/work/job.py")
    for number in range(1, 20_001):
        forge.record("frame", id=number, caller=number // 2, language=1, owner=1, position=5 + number % 2)
        size = 500 * MIB if number == 12_345 else 50_000
        forge.record("site", id=number, role=1, stack=number)
        forge.record("holding", process=1, site=number, origin=1, private_bytes=size, requested_bytes=size, blocks=1)
    total = 500 * MIB + 19_999 * 50_000
    report = read(forge.record("reading", own_bytes=total, used_bytes=total).record("snapshot").exit())
    largest, *rest = report["peak"]["holders"]
    assert (largest["resident_bytes"], len(largest["stack"])) == (500 * MIB, 14) and len(rest) < 30
    assert report["peak"]["unexplained_bytes"] == 0 and "only their main frames" in " ".join(report["notes"])


@pytest.mark.parametrize(("small_mib", "blocks"), [(2, 1), (40, 30_001)])
def test_small_objects_that_come_with_a_large_block_do_not_multiply_it(read, small_mib, blocks):
    forge = Forge()
    forge.record("site", id=2, role=ROLE_SAMPLED, stack=forge.site("join")).sites["views"] = 2
    forge.record("site", id=3, role=ROLE_POOL).sites["heap"] = 3
    forge.record("holding", process=1, site=2, origin=1, private_bytes=small_mib * MIB, blocks=30_000)
    report = read(forge.snapshot(1, {"join": 200, "heap": (small_mib, 0, 0)}).exit())
    assert report["peak"]["holders"][0]["blocks"] == blocks


@pytest.mark.parametrize(("kernels_part", "crossing"), [(0, "enlarge"), (1, "kind=kernel")])
def test_readings_after_the_last_snapshot_say_whether_the_kernel_took_the_step(read, kernels_part, crossing):
    forge = Forge()
    for step, size in enumerate(range(232, 256, 4)):
        forge.snapshot(1 + step / 100, {"enlarge": size}, extra=1, kernel_bytes=MIB)
    forge.record("block", id=1, time_us=forge.time_us + 1000, process=1, site=1, size=256 * MIB, is_resized=1)
    forge.snapshot(1.06, {"enlarge": (252, 256, 1)}, extra=2, kernel_bytes=2 * MIB)
    forge.record("reading", time_us=1_061_000, used_bytes=256 * MIB, kernel_bytes=(2 + 2 * kernels_part) * MIB)
    assert read(forge.kill()).crossed(crossing)


@pytest.mark.parametrize(
    ("queue", "log", "crossing"),
    [
        ([95, 84, 103, 90, 81, 96], [150, 154, 157, 159, 160, 160], "log"),
        ([84, 88, 86, 92, 90, 96], [160] * 6, "queue"),
    ],
    ids=["a window beside a leak", "a queue that grows"],
)
def test_small_blocks_that_come_and_go_gain_only_what_the_others_leave(read, queue, log, crossing):
    forge = Forge()
    forge.site("queue", ROLE_SAMPLED), forge.site("log", ROLE_SAMPLED), forge.site("heap", ROLE_POOL)
    for step, heap in enumerate([244, 248, 251, 253, 254, 255]):
        for site, size in enumerate([queue[step] * MIB, log[step] * MIB], 1):
            forge.record(
                "holding", process=1, site=site, origin=1, private_bytes=size, requested_bytes=size, blocks=9000
            )
        forge.snapshot(1 + step / 100, {"heap": (heap, 0, 0)})
    assert read(forge.kill()).crossed(crossing)


@pytest.mark.parametrize(("top", "verdict"), [(245, "probably_killed"), (200, "incomplete")])
def test_a_trace_that_stops_in_a_cycle(read, top, verdict):
    forge = Forge()
    for time_s in range(1, 16, 2):
        forge.snapshot(time_s, {"grid": (0, 600, 1), "table": 100})
    for tenth in range(151, 200):
        size = (top if tenth % 2 else 101) * MIB
        forge.time_us = tenth * 100_000
        forge.record("reading", own_bytes=size, used_bytes=size)
    report = read(forge.record("reading", own_bytes=101 * MIB, used_bytes=101 * MIB))
    assert report["verdict"] == verdict
    assert report["crossing"] is None if verdict == "incomplete" else report["crossing"]["guess"]


def test_of_two_snapshots_at_the_peak_the_one_that_use_did_not_outrun_counts(read):
    forge = Forge().record("reading", time_us=500_000, own_bytes=150 * MIB, used_bytes=150 * MIB)
    forge.snapshot(1, {"table": (150, 400, 1)}, extra=50.5).snapshot(2, {"table": (150, 400, 1), "index": 50})
    report = read(forge.exit())
    assert (report.held("table"), report.held("index")) == pytest.approx((150, 50), abs=1)
