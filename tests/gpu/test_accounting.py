"""Pinned memory counts once, under the call that pinned it, whatever the route and whatever backs it."""

import tempfile

import pytest

from support.cuda import about, assert_counted_once, pinned
from support.runs import MIB, OWN_SHM, need_disk

ROUTES = ["static", "shared", "driver", "hip"]
BACKINGS = ["shared", "populated", "private", "raw-shared", "raw-private", "malloc", "memfd"]


def assert_killed_while_pinning(job, function, asked):
    report = job.report
    assert (job.status, report["outcome"]) == (137, "oom_killed")
    assert report.crossed(function) and report.crossed("kind=pinned"), job.text
    assert pinned(report, function, "requested_bytes") == about(asked), job.text
    assert "pinned-memory" in report.findings and "shared-memory" not in report.findings
    assert_counted_once(job)


@pytest.mark.parametrize(
    ("route", "backing", "settings"),
    [("static", backing, {}) for backing in BACKINGS]
    + [("static", "raw-shared", {"lookup": lookup}) for lookup in ("v1", "dlsym")]
    + [("shared", "shared", {}), ("shared", "malloc", {}), ("driver", "raw-private", {}), ("hip", "private", {})],
)
def test_a_kill_inside_the_call(steps, route, backing, settings):
    job = steps("pin_batch:40 unpin:1 pin_weights:32 pin_batch:300", route, backing, limit=128, **settings)
    assert_killed_while_pinning(job, "pin_batch", 300)
    assert pinned(job.report, "pin_weights") == about(32)
    assert 75 < pinned(job.report, "pin_batch") < 96
    assert 332 < job.report["advice"]["mem_bytes"] / MIB < 450


@pytest.mark.parametrize("backing", ["shared", "raw-shared", "private", "raw-private", "malloc"])
def test_blocks_cut_from_larger_ones(steps, backing):
    job = steps("pin_weights:8 pin_pieces:40", backing=f"chunked-{backing}")
    assert pinned(job.report) == about(64) == pinned(job.report, field="requested_bytes")
    assert pinned(job.report, "pin_weights") == about(8)
    assert_counted_once(job)


@pytest.mark.parametrize("backing", ["shared", "malloc", "chunked-shared", "chunked-raw-shared", "chunked-malloc"])
def test_a_kill_among_small_blocks(steps, backing):
    job = steps("load_table:16 pin_pieces:200", backing=backing, limit=112)
    assert job.report.crossed("pin_pieces") and job.report.crossed("kind=pinned"), job.text
    assert 80 < pinned(job.report, "pin_pieces") < 96 and job.report.held("load_table") == about(16)
    assert_counted_once(job)


def test_what_the_driver_allocates_as_it_starts_is_not_pinned(steps):
    report = steps("pin_batch:2 build_index:32", "shared").report
    assert pinned(report) == 2 and report.held("pin_batch") == about(2 + 6)
    assert "pinned-memory" not in report.findings


def test_a_block_that_lives_for_a_moment_sets_the_peak(steps):
    assert pinned(steps("pin_batch:64 unpin:1", backing="raw-shared").report, "pin_batch") == about(64)


def test_threads_that_reuse_addresses(steps):
    job = steps("churn:100 build_index:32", backing="raw-private")
    assert pinned(job.report, "churn_in_thread") == about(32)
    assert_counted_once(job)


def test_every_call_recorded(steps):
    job = steps("pin_pieces:16 pin_batch:24 unpin:1 build_index:48", backing="malloc", flags=["--sample", "0"])
    assert pinned(job.report) == about(16)
    assert_counted_once(job)


@pytest.mark.parametrize("backing", ["shared", "raw-shared", "malloc"])
def test_children_share_a_pinned_block(steps, backing):
    job = steps("pin_batch:32 start_readers:2 build_index:48", backing=backing)
    assert pinned(job.report, "pin_batch") == about(32) == pinned(job.report, "pin_batch", "requested_bytes")
    assert_counted_once(job)


def test_without_a_limit_the_peak_is_the_jobs_own_memory(steps):
    job = steps("pin_batch:32 start_readers:2 pin_weights:48", limit=None, flags=["--limit", "64M"])
    assert pinned(job.report) == about(80) and 80 < job.report.peak < 95
    assert job.report.crossed("pin_weights")


@pytest.mark.parametrize("route", ROUTES)
def test_registering_moves_bytes(steps, route):
    job = steps("load_table:64 register_table:40 register_again:0 register_again:8 build_index:24", route)
    assert pinned(job.report) == about(40) == pinned(job.report, "register_table")
    assert job.report.held("load_table") == about(24)
    assert_counted_once(job)


def test_unregistering_moves_them_back(steps):
    report = steps("load_table:40 register_table:40 unregister_table build_index:24").report
    assert (pinned(report), report.held("load_table")) == (about(0), about(40))


def test_registering_small_blocks(steps):
    job = steps("register_rows:32 build_index:24")
    assert pinned(job.report, "register_rows") == about(32) and job.report.held("kind=heap") < 24 + 6 + 2.5
    assert_counted_once(job)


def test_a_kill_inside_registering(steps):
    job = steps("reserve_table:300 register_table:300", limit=128)
    assert_killed_while_pinning(job, "register_table", 300)
    assert 300 < job.report["advice"]["need_bytes"] / MIB < 330


def test_ranks_that_register_one_segment(trace, client):
    words = ["start_ranks:3", "map_segment:48", "register_table:48", "build_index:32"]
    job = trace(client("driver"), *words, limit=192, env={"SEGMENTS": "/dev/shm"}, mount=OWN_SHM)
    assert pinned(job.report) == about(48) == pinned(job.report, field="requested_bytes")
    assert_counted_once(job)


@pytest.mark.parametrize(("route", "backing"), [("static", "shared"), ("shared", "private"), ("hip", "raw-private")])
def test_managed_memory_counts_as_far_as_it_is_on_the_host(steps, route, backing):
    job = steps("manage:16 free_managed manage:40 fill_device:8192", route, backing)
    assert pinned(job.report) == about(40) == pinned(job.report, "manage")
    assert job.report.peak < 56 and job.report.asked("fill_device") == 0
    assert_counted_once(job)


@pytest.mark.parametrize("route", ROUTES)
def test_a_reset_releases_what_its_device_owned(steps, route):
    on_each = "use_device:0 pin_batch:16 load_table:24 register_table:24 use_device:1 reserve_table:8 register_table:8"
    report = steps(f"{on_each} reset_device:0 build_index:64", route).report
    assert (pinned(report), report.held("load_table")) == (about(8), about(24))


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("create_context load_table:24 register_table:24 destroy_context", 8),
        ("use_device:0 load_table:24 register_table:24 release_primary:0", 32),
        ("use_device:0 load_table:24 register_table:24 release_primary:0 release_primary:0", 0),
        ("create_context load_table:24 register_table:24 reset_device:0", 24),
        ("create_context register_rows:24 destroy_context", 8),
        ("create_pool:3 take_from_pool:24 reset_device:0", 24),
    ],
)
def test_a_context_ends_alone(steps, words, left):
    job = steps(f"use_device:0 pin_batch:8 {words} build_index:64", "driver", "raw-private")
    assert pinned(job.report) == about(left)


@pytest.mark.parametrize(
    ("words", "left"),
    [
        ("create_pool:2 take_from_pool:32 take_from_pool:16 give_to_pool", 32),
        ("default_pool:3 take_from_pool:32", 32),
        ("create_pool:1 take_from_pool:4096", 0),
        ("create_handle:3 map_handle:48", 48),
        ("create_handle:2 map_handle:8 release_handle", 48),
        ("create_handle:2 map_handle:48 release_handle unmap_handle", 0),
        ("create_handle:1 map_handle:0", 0),
    ],
)
def test_pools_and_handles_count_if_they_are_on_the_host(steps, words, left):
    job = steps(f"{words} build_index:64", "driver")
    assert pinned(job.report) == about(left) == pinned(job.report, field="requested_bytes")
    assert_counted_once(job)


@pytest.mark.parametrize(("releases", "asked"), [(1, 48), (2, 0)])
def test_driver_pages_that_the_job_is_not_charged_for(steps, releases, asked):
    words = "create_handle:2 map_handle:0 retain_handle unmap_handle" + " release_handle" * releases
    job = steps(f"{words} build_index:64", "driver", handles="uncharged")
    assert (pinned(job.report), pinned(job.report, "create_handle", "requested_bytes")) == (about(0), asked)
    assert_counted_once(job)


def need_charged_pipes(job):
    if job.status == 77 or job.report.peak < 40:
        pytest.skip("pipes cannot be filled here, or are not charged to the cgroup")


def test_kernel_memory_is_not_the_main_drivers(steps):
    job = steps("create_handle:2 map_handle:0 fill_pipes:48 build_index:16", "driver", handles="uncharged")
    need_charged_pipes(job)
    assert pinned(job.report) == about(0) and job.report.held("kind=kernel") > 46
    assert_counted_once(job)


@pytest.mark.parametrize("mapped", [0, 8], ids=["moved to the GPU", "partly mapped"])
def test_a_kill_by_managed_memory_is_not_blamed_on_the_kernel(steps, mapped):
    need_disk()
    job = steps(f"load_table:16 manage:{mapped} fill_pipes:200", backing="file", limit=96)
    need_charged_pipes(job)
    assert_killed_while_pinning(job, "manage", 1024)
    assert pinned(job.report, "manage") > 60 and "kernel-memory" not in job.report.findings, job.text


@pytest.fixture
def weights():
    """weights(MIB) is a file of which no page is in the cache."""
    need_disk()
    with tempfile.NamedTemporaryFile(dir="/var/tmp") as file:
        yield lambda size: file.truncate(size * MIB) and file.name


@pytest.mark.parametrize("words", ["map_weights:0", "map_weights:1", "map_weights:0 fork_rank"])
def test_a_registered_file_is_use_and_not_cache(steps, weights, words):
    job = steps(f"{words} register_table:24 build_index:200", limit=128, weights=weights(24))
    need_charged_pipes(job)
    assert job.report.crossed("build_index") and pinned(job.report) == about(24), job.text
    assert job.report.held("build_index") < 128 - 24
    assert_counted_once(job)


def test_a_kill_while_a_file_is_being_registered(steps, weights):
    job = steps("load_table:16 map_weights:0 register_table:300", limit=64, weights=weights(300))
    need_charged_pipes(job)
    assert_killed_while_pinning(job, "register_table", 300)
    assert 316 < job.report["advice"]["mem_bytes"] / MIB < 450


def test_a_file_is_cache_again_once_it_is_unregistered(steps, weights):
    job = steps("map_weights:0 register_table:24 unregister_table build_index:64", weights=weights(24))
    need_charged_pipes(job)
    assert pinned(job.report) == about(0) and job.report.peak < 64 + 12


def test_a_mapped_device_adds_nothing_that_the_job_is_not_charged_for(steps):
    need_disk()
    job = steps("pin_batch:32 build_index:32", backing="file")
    assert (pinned(job.report), pinned(job.report, "pin_batch", "requested_bytes")) == (about(0), 32)
    assert_counted_once(job)
