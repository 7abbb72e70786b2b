"""Each finding about a cause fires on its case, and stays quiet on a near miss.

The traces are written by hand, so that a near miss is exact. The real jobs are in test_kills.py and test_ledger.py.
"""

import pytest

from support.forge import ROLE_POOL, Forge
from support.runs import MIB

ROLE_SHARED = 7
TRACED_FORK = 9
NOTE_EVENTS_LOST, NOTE_UNTRACED = 1, 3


def with_children(sizes, commands=None, copies=False):
    """A parent of 40 MiB, whose children hold blocks of their own, or copies of its pages."""
    forge = Forge(job={"cpus": 2}).snapshot(1, {"parent": 40})
    for number, size in enumerate(sizes, 2):
        command = commands[number - 2] if commands else "python job.py"
        forge.record("process", id=number, pid=100 + number, parent=1, flags=TRACED_FORK, command=command)
        site, origin = (forge.site("parent"), 1) if copies else (forge.site("work"), number)
        forge.record(
            "holding", process=number, site=site, origin=origin, private_bytes=size * MIB, requested_bytes=size * MIB
        )
    return forge.snapshot(2, {"parent": 40}, extra=sum(sizes))


def test_workers_that_just_fit_are_not_told_that_they_do_not(read):
    assert "add no more of them" in read(with_children([100] * 2).exit()).findings["many-workers"]


def test_many_workers(read):
    message = read(with_children([35] * 6).kill()).findings["many-workers"]
    assert "6 python processes of up to 35 MiB" in message and "on only 2 CPUs" in message and "3 fit" in message
    assert "run 3 at a time" in message


def test_workers_of_unknown_need_get_twice_their_size_and_not_their_parent_s_too(read):
    report = read(with_children([54] * 4).snapshot(3, {"parent": 40}, extra=216).kill())
    assert report["advice"]["basis"] == "guess" and "run 2 at a time" in report.findings["many-workers"]


@pytest.mark.parametrize(
    "forge",
    [
        pytest.param(with_children([20] * 4).exit(), id="they fit"),
        pytest.param(with_children([190, 8, 8, 8]).kill(), id="one is large"),
        pytest.param(with_children([70] * 3, ["sort", "gzip", "awk"]).kill(), id="they differ"),
        pytest.param(with_children([35] * 6, copies=True).kill(), id="they hold copies"),
    ],
)
def test_what_is_not_many_workers(read, forge):
    assert "many-workers" not in read(forge).findings


@pytest.mark.parametrize(("each", "fires"), [(30, True), (2, False)])
def test_copy_on_write(read, each, fires):
    assert ("copy-on-write" in read(with_children([each] * 3, copies=True).kill()).findings) == fires


@pytest.mark.parametrize(("each", "fires"), [(35, True), (25, False)], ids=["most of the job", "a part"])
def test_a_healthy_job_hears_of_copies_only_where_acting_would_pay(read, each, fires):
    assert ("copy-on-write" in read(with_children([each] * 3, copies=True).exit()).findings) == fires


@pytest.mark.parametrize(("finding", "role"), [("shared-memory", ROLE_SHARED), ("allocator-retention", ROLE_POOL)])
@pytest.mark.parametrize(("size", "fires"), [(80, True), (25, False)])
def test_a_mechanism_must_hold_a_large_share(read, finding, role, size, fires):
    forge = Forge()
    forge.site("mechanism", role)
    assert (finding in read(forge.snapshot(1, {"table": 255 - size, "mechanism": size}).kill()).findings) == fires


@pytest.mark.parametrize(("size", "fires"), [(80, True), (15, False)])
def test_kernel_memory(read, size, fires):
    forge = Forge().snapshot(1, {"table": 150}, extra=size, kernel_bytes=size * MIB, socket_bytes=(size - 1) * MIB)
    assert ("sockets" in read(forge.exit()).findings.get("kernel-memory", "")) == fires


def test_a_separate_limit_on_kernel_memory(read):
    forge = Forge(cgroup_version=1, kernel_limit_bytes=32 * MIB)
    report = read(forge.snapshot(1, {"table": 50}, extra=31, kernel_bytes=31 * MIB).kill(0, kernel_limit_hit=1))
    assert report["outcome"] == "oom_killed" and report.peak == 81
    assert "separate limit of 32 MiB" in report.findings["kernel-memory"]


def test_dirty_cache_that_a_kill_shows_to_be_stuck(read):
    forge = Forge()
    for second in (1, 2, 3):
        forge.snapshot(second, {"table": 56}, cache_bytes=200 * MIB, dirty_bytes=200 * MIB)
    report = read(forge.kill())
    assert report.held("kind=dirty_cache") == 200 and report.crossed("kind=dirty_cache")
    assert "fsync" in report.findings["dirty-cache"]


@pytest.mark.parametrize(("used", "is_killed"), [(56, False), (250, True)])
def test_dirty_cache_is_otherwise_no_holder(read, used, is_killed):
    forge = Forge().snapshot(1, {"table": used}, cache_bytes=(256 - used) * MIB, dirty_bytes=(256 - used) * MIB)
    report = read(forge.kill() if is_killed else forge.exit())
    assert not report.holders("kind=dirty_cache") and "dirty-cache" not in report.findings


def test_what_is_unexplained_stays_so_at_a_kill(read):
    forge = Forge()
    for step in (1, 2, 3):
        forge.snapshot(step, {"grid": (50 * step, 400, 1)}, extra=90)
    report = read(forge.kill())
    assert report["peak"]["unexplained_bytes"] == 90 * MIB and report.held("grid") == 166
    assert report["crossing"]["inferred_bytes"] == 16 * MIB and not report["crossing"]["inferred"]


def test_a_crossing_that_was_only_asked_for_is_inferred(read):
    forge = Forge().snapshot(1, {"table": 100}).snapshot(2, {"table": 100})
    report = read(forge.record("block", id=1, process=1, site=forge.site("index"), size=400 * MIB).kill())
    assert report.crossed("index") and report["crossing"]["inferred"] and report.held("index") == 156


def test_swap_stands_beside_the_holders_and_counts_in_the_advice(read):
    report = read(Forge().snapshot(1, {"table": 200}, swap_bytes=300 * MIB).exit())
    assert (report.peak, report["peak"]["swap_bytes"], report["advice"]["mem_bytes"]) == (200, 300 * MIB, 550 * MIB)


def test_a_buffer_gets_what_the_other_processes_leave(read):
    forge = with_children([10], ["sort -S 1G"])
    forge.record("holding", process=2, site=forge.site("work"), origin=2, private_bytes=150 * MIB)
    assert "Try -S 93M" in read(forge.snapshot(3, {"parent": 100}, extra=150).kill()).findings["runtime-heap"]


def test_a_refusal_that_was_overcome_is_not_denied(read):
    forge = Forge().snapshot(1, {"table": 10})
    forge.record("refusal", process=1, site=forge.site("table"), size=300 << 30, error=12)
    message = read(forge.snapshot(200, {"table": 10}).exit(1)).findings["not-memory"]
    assert "went on after it was refused 300 GiB" in message


@pytest.mark.parametrize(
    ("note", "words"),
    [({"code": NOTE_UNTRACED, "text": "it is static"}, "it is static"), ({"code": NOTE_EVENTS_LOST, "count": 9}, "9 ")],
)
def test_untraced(read, note, words):
    forge = Forge().snapshot(1, {"table": 100})
    assert words in read(forge.record("note", process=1, **note).exit()).findings["untraced"]
    assert "untraced" not in read(Forge().snapshot(1, {"table": 100}).exit()).findings


@pytest.mark.parametrize(("parent", "fires"), [("sh job.sh", True), ("/opt/bin/memtrace ./job", False)])
def test_a_brief_process_that_an_inner_memtrace_traced_is_not_untraced(read, parent, fires):
    forge = Forge(command=parent).record("process", id=2, pid=101, parent=1, command="./job")
    forge.record("end", process=2, kind=2, peak_rss_bytes=32 * MIB).snapshot(1, {"table": 1})
    assert ("untraced" in read(forge.exit()).findings) == fires


@pytest.mark.parametrize(("pipe", "fires"), [("spike | cat", True), ("fits | cat", False)])
def test_a_refusal_that_the_exit_status_hides(trace, jobs, pipe, fires):
    report = trace("sh", "-c", f"ulimit -v 307200; {jobs} {pipe}").report
    assert report["outcome"] == "completed" and ("refused-allocation" in report.findings) == fires
