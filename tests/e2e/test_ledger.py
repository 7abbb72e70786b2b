"""Every kind of holder, under a real limit of 256 MiB. The rows must explain what the kernel charged."""

import os
import re
import sys

import pytest

from support.paths import MEMTRACE, need_library
from support.records import records_of
from support.runs import MIB, OWN_SHM, limited, need_disk, report_json, report_text, run

CAUSES = {"steady-growth", "many-workers", "copy-on-write", "shared-memory", "allocator-retention", "kernel-memory"}


@pytest.fixture
def hold(trace, build):
    def run_job(*arguments, outcome="oom_killed", crossing="build_index", causes=(), **options):
        job = trace(build("holders.c"), *arguments, limit=256, **options)
        assert job.report["outcome"] == outcome, job.text
        assert 0.95 <= job.report.explained <= 1.05, job.text
        assert job.report.crossed(crossing) if outcome == "oom_killed" else not job.report["crossing"], job.text
        assert set(job.report.findings) & CAUSES == set(causes), job.text
        return job

    return run_job


def labelled(report, label):
    return sum(holder["resident_bytes"] for holder in report["peak"]["holders"] if label in holder["label"]) / MIB


def test_a_static_array_is_named_by_its_symbol(hold):
    report = hold("static_array").report
    assert report.held("kind=static") == pytest.approx(200, abs=3)
    assert labelled(report, "lookup_table in holders") == pytest.approx(200, abs=2)


def test_thread_stacks(hold):
    assert hold("thread_stacks").report.held("kind=thread_stacks") == pytest.approx(180, abs=5)


def test_the_kernels_cache_of_names_is_not_use(trace, build):
    need_disk()
    job = trace(build("holders.c"), "walk_names", limit=160)
    assert job.report.peak < 32 and "cache-not-usage" in job.report.findings, job.text


def test_threads_that_start_are_not_steady_growth(hold):
    assert hold("starting_threads", crossing="keep_row").report.held("keep_row") > 230


def test_free_memory_in_thread_arenas(hold):
    report = hold("thread_arenas", causes=["allocator-retention"]).report
    assert report.held("kind=allocator_free") == pytest.approx(145, abs=12)
    assert "MALLOC_ARENA_MAX" in report.findings["allocator-retention"]


def test_free_memory_in_arenas_that_advice_has_cut_up(hold):
    assert hold("advised_arenas", causes=["allocator-retention"]).report.held("kind=allocator_free") > 145


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_free_memory_in_another_allocator(trace, jobs, library):
    job = trace(jobs, "fragments", limit=256, env={"LD_PRELOAD": need_library(library)})
    assert job.report.crossed("build_index") and 0.95 <= job.report.explained <= 1.05, job.text
    assert job.report.held("kind=allocator_free") > 100 and job.report.held("fragments") < 170, job.text


@pytest.mark.parametrize(
    ("name", "label"), [("sysv", "SysV"), ("memfd", "memfd:frames"), ("shared_anonymous", "shared anonymous")]
)
def test_shared_memory_counts_once(hold, name, label):
    report = hold(name, causes=["shared-memory"]).report
    assert report.held("kind=shared_memory") == pytest.approx(150, abs=3)
    assert labelled(report, label) == pytest.approx(150, abs=3)


def test_a_tmpfs_file_that_was_closed(hold):
    report = hold("closed_file", "/dev/shm/table", causes=["shared-memory"], mount=OWN_SHM).report
    assert labelled(report, "/dev/shm/table") == pytest.approx(150, abs=2)
    assert "counts as this job's" not in " ".join(report["notes"])


@pytest.fixture
def disk_file():
    need_disk()
    return f"/var/tmp/memtrace-test-{os.getpid()}"


def test_a_mapped_file_is_not_blamed(hold, disk_file):
    report = hold("mapped_file", disk_file, outcome="completed").report
    assert report.peak < 45 and report.held("map_region") < 1


def test_written_pages_of_a_private_file_mapping(hold, disk_file):
    assert hold("written_file", disk_file).report.held("map_region") == pytest.approx(100, abs=3)


def test_a_private_file_mapping_that_is_written_up_to_the_limit(trace, build, disk_file):
    job = trace(build("holders.c"), "written_file", disk_file, limit=80)
    assert "map_region mapped files privately" in job.text and "copy in RAM" in " ".join(job.text.split()), job.text


@pytest.mark.parametrize("how", ["at once", "lazily"])
def test_pages_given_back_by_madvise(hold, how):
    report = hold("given_back", how).report
    assert report.held("map_region") == pytest.approx(50, abs=8) and report.asked("map_region") == 200


def test_a_block_that_was_full_is_measured_again_when_pages_have_gone(hold):
    job = hold("given_back_in_pieces")
    assert job.report.held("map_region") == pytest.approx(12, abs=1)
    holdings = [record for record in records_of(job.trace) if record.type == "holding" and record.blocks == 24]
    sizes = [holding.private_bytes // MIB for holding in holdings]
    assert len(sizes[sizes.index(48) :]) <= 3, "one snapshot may fall between the calls, but no more"


@pytest.mark.parametrize("name", ["populate", "huge_pages"])
def test_a_mapping_that_fills_at_once(hold, name):
    report = hold(name, crossing="map_region").report
    assert report.held("load_table") == pytest.approx(100, abs=2) and report.asked("map_region") == 400
    assert report["advice"]["mem_bytes"] > 500 * MIB


def test_page_tables(hold):
    report = hold("page_tables", crossing="kind=kernel", causes=["kernel-memory"]).report
    assert report.held("kind=kernel") > 240 and "page tables" in report.findings["kernel-memory"]


def test_a_block_that_realloc_has_just_moved_keeps_its_holder(trace, build):
    library = build("hazards/stuck_realloc.c", "-shared", "-fPIC", output="stuck_realloc.so")
    job = trace(build("holders.c"), "regrown", limit=256, env={"LD_PRELOAD": library})
    assert job.status == 0 and job.report.held("enlarge") > 0.9 * job.report.peak > 36, job.text


def test_one_block_that_is_reallocated_without_end(hold):
    assert hold("regrown", crossing="enlarge", causes=["steady-growth"]).report.held("enlarge") > 240


def test_small_blocks_are_shared_out_by_their_samples(hold):
    report = hold("small_blocks").report
    assert report.held("keep_row") == pytest.approx(153, abs=22)
    assert report.held("keep_name") == pytest.approx(53, abs=18)
    assert report.held("keep_row") + report.held("keep_name") == pytest.approx(206, abs=32)


def test_small_blocks_cross_beside_a_large_holder(hold):
    assert hold("small_straw", crossing="keep_name").report.held("load_table") == pytest.approx(235, abs=2)


def test_the_victim_need_not_be_the_process_that_grew(hold):
    report = hold("bystander_dies").report
    (victim,) = (process for process in report["processes"] if process["oom_killed"])
    assert victim["pid"] == report["processes"][0]["pid"] != report["crossing"]["pid"]


def test_a_short_lived_child_sets_the_peak(hold):
    report = hold("brief_children", outcome="completed").report
    assert report.peak == pytest.approx(143, abs=5) and report.held("build_index") == pytest.approx(120, abs=4)
    assert len(report["processes"]) == 11


def test_pages_that_only_the_children_still_share(hold):
    report = hold("parent_rewrites", outcome="completed").report
    assert report.held("kind=copy_on_write") == pytest.approx(90, abs=4)


def test_blocks_that_were_freed_before_the_kill(hold):
    report = hold("cycles").report
    assert report.held("keep_row") == 0 and report.held("load_table") == pytest.approx(60, abs=2)


@pytest.mark.parametrize(("status", "outcome"), [(0, "completed"), (1, "failed")])
def test_a_refusal_that_the_job_recovers_from(hold, status, outcome):
    assert hold("recovers", status, outcome=outcome).status == status


def test_a_request_larger_than_the_node(trace, build):
    job = trace(build("holders.c"), "too_large")
    assert job.report["outcome"] == "allocation_failed" and job.report.crossed("build_index")
    assert job.report["crossing"]["error"] == 12 and "Check the size" in " ".join(job.text.split())


def test_a_static_program_is_counted_by_process(trace, build):
    job = trace(build("jobs.c", "-static"), "spike", limit=256)
    assert job.report["outcome"] == "oom_killed" and job.report.held("kind=other_processes") > 240
    assert [process["oom_killed"] for process in job.report["processes"]] == [True]
    assert "static" in job.report.findings["untraced"]


def test_another_process_in_the_cgroup(jobs, tmp_path):
    path = tmp_path / "trace.zst"
    code = 'x = b"1" * (60 << 20); print(flush=True); import time; time.sleep(120)'
    holder = f"exec 3< <(exec '{sys.executable}' -c '{code}'); read -u 3"
    run(*limited(256), "bash", "-c", f"{holder}; '{MEMTRACE}' -o {path} {jobs} spike; kill $!")
    report = report_json(path)
    assert report.crossed("build_index") and 0.95 <= report.explained <= 1.05
    assert 60 < report.held("kind=other_processes") < 75 and len(report["processes"]) == 1


def test_another_process_is_named_for_the_program_that_it_has_become(jobs, build, tmp_path):
    other = f"(until test -e go; do sleep 0.05; done; exec {build('hold.c')} 60) &"
    job = f"{jobs} fits; touch go; until test -e ready; do sleep 0.05; done; {jobs} spike"
    run(*limited(256), "bash", "-c", f"{other} '{MEMTRACE}' -o trace.zst sh -c '{job}'; kill $!", cwd=tmp_path)
    assert re.search(r"hold \(another process\) +6\d MiB", report_text(tmp_path / "trace.zst"))


def test_without_a_cgroup_limit_shared_pages_count_once(trace, jobs, build):
    assert trace(jobs, "shared-pages", flags=["--limit", "1G"]).report.peak == pytest.approx(152, abs=4)
    report = trace(build("holders.c"), "parent_rewrites", flags=["--limit", "1G"]).report
    assert report.peak == pytest.approx(192, abs=5) and 0.95 <= report.explained <= 1.05
