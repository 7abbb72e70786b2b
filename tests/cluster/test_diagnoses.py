"""Each finding about the scheduler, on a trace written by hand: once where it applies, and on its near misses."""

import pytest

from support.forge import Forge
from support.runs import MIB, report_json

START = 1_800_000_000
BASES = {"node": 1, "cpu": 2, "gpu": 3, "step": 4}


def request(each, per="node", count=1, **job):
    return {"request_basis": BASES[per], "request_each_bytes": each * MIB, "request_bytes": each * count * MIB, **job}


def steady(mebibytes, seconds=100, directive=None, reading=None, **options):
    options.setdefault("job", request(options.get("limit") or 256))
    forge = Forge(**options)
    if directive:
        forge.record("directive", line=2, text=f"#SBATCH {directive}")
    forge.snapshot(0, {"load": 1})
    for time in 0.5, seconds / 2, seconds:
        forge.snapshot(time, {"load": mebibytes}, **(reading or {}))
    return forge


def terminated(forge, sender="slurmstepd"):
    return forge.record("signal", signal=15, sender_pid=9, sender=sender).exit(signal=15)


@pytest.fixture
def findings(tmp_path):
    return lambda forge: report_json(forge.save(tmp_path / "trace")).findings


@pytest.mark.parametrize(("seconds", "is_missed"), [(2, True), (45, False)])
def test_polling_missed_peak(findings, seconds, is_missed):
    forge = steady(1500, 600, limit=32768).snapshot(600.1, {"sort": 30000}).snapshot(600 + seconds, {"sort": 30000})
    message = findings(forge.kill()).get("polling-missed-peak", "")
    assert ("only 2.0 s" in message and "every 30 s" in message) if is_missed else not message


def test_polling_is_no_concern_outside_slurm(findings):
    assert "polling-missed-peak" not in findings(steady(250, 2, job=None).kill())


def test_node_oom(findings):
    assert "Something else took the rest" in findings(steady(100).kill(limit_hit=0))["node-oom"]
    assert "node-oom" not in findings(steady(250).kill())


def test_a_limit_on_kernel_memory(findings):
    found = findings(steady(100, kernel_limit_bytes=30 * MIB).kill(limit_hit=0, kernel_limit_hit=1))
    assert "30 MiB" in found["kernel-memory"] and "node-oom" not in found


@pytest.mark.parametrize(
    ("job", "limit", "directive", "words"),
    [
        (request(8192, "gpu"), 60000, None, "--mem-per-gpu=8G, but the limit that the kernel enforces is 58.6 GiB"),
        (request(8192, "gpu"), 0, None, "no limit below the node's 64 GiB"),
        (request(64, "gpu"), 64, "--mem-per-gpu 64", "write --mem-per-gpu=64G"),
        (request(64), 64, "--mem=64", "write --mem=64G"),
        (request(4096), 1024, None, "enforces is 1 GiB"),
        (request(32), 0, "--mem=32M", "Nothing enforced the request"),
        (request(64), 64, "--mem=64M", None),
        (request(64, "cpu"), 64, "--time=5", None),
        (request(4096, "gpu", 2), 8192, None, None),
        (request(1000, "cpu", 4), 4000, None, None),
    ],
)
def test_limit_mismatch(findings, job, limit, directive, words):
    message = findings(steady(60, job=job, limit=limit, directive=directive).exit()).get("limit-mismatch")
    assert words in message if words else not message


def test_not_memory_gives_the_headroom_the_first_failure_and_the_sender(findings):
    message = findings(terminated(steady(190), "watchdog"))["not-memory"]
    assert (
        "66 MiB of 256 MiB" in message and "python (pid 100) failed first" in message and "watchdog (pid 9)" in message
    )


def test_memory_is_not_ruled_out_at_the_limit(findings):
    assert "not-memory" not in findings(terminated(steady(254)))


def test_the_batch_script_is_not_slurm(findings):
    assert "came from slurm_script (pid 9)" in findings(terminated(steady(190), "slurm_script"))["not-memory"]


@pytest.mark.parametrize(("end", "is_time_limit"), [(3590, True), (3660, False), (600, False)])
def test_the_time_limit(findings, end, is_time_limit):
    job = request(256, end_unix_s=START + end)
    signalled, cut_off = findings(terminated(steady(100, 3600, job=job))), findings(steady(100, 3600, job=job))
    assert ("ask for more --time" in signalled["not-memory"]) == is_time_limit
    assert ("not-memory" if is_time_limit else "stopped-from-outside") in cut_off


def test_the_trace_of_srun_does_not_clear_its_tasks(findings):
    found = findings(steady(5, command="/usr/bin/srun ./solver").exit(1))
    assert "not-memory" not in found and "put memtrace after srun" in found["failed-elsewhere"]


@pytest.mark.parametrize(("used", "cache", "is_cache"), [(20, 230, True), (200, 50, False), (20, 40, False)])
def test_cache_not_usage(findings, used, cache, is_cache):
    assert ("cache-not-usage" in findings(steady(used, reading={"cache_bytes": cache * MIB}).exit())) == is_cache


def test_a_job_too_short_to_be_measured_has_no_findings(findings):
    assert not findings(Forge(0, job=request(100)).snapshot(0, {}).exit())


@pytest.mark.parametrize(
    ("forge", "is_polling"),
    [
        (steady(300, 20, limit=0), True),
        (steady(300, 20, limit=0).exit(signal=9), True),
        (steady(200, 20, limit=0), False),
        (steady(300, 20, limit=0).exit(), False),
        (steady(300, 7200, limit=0), False),
        (steady(300, 60, limit=0, job=request(256, end_unix_s=START + 60)), False),
        (steady(300, 20, limit=0).record("signal", signal=15).exit(signal=9), False),
        (steady(255, 20).kill(), False),
    ],
)
def test_scheduler_kill(findings, forge, is_polling):
    assert ("scheduler-kill" in findings(forge)) == is_polling


@pytest.mark.parametrize(("used", "high", "is_throttled"), [(200, 200, True), (50, 200, False), (250, 256, False)])
def test_throttled(findings, used, high, is_throttled):
    forge = steady(used, high_bytes=high * MIB, reading={"throttle_events": 70})
    assert ("throttled" in findings(forge.exit())) == is_throttled


def test_over_requested(findings):
    assert "--mem=1700M is enough" in findings(steady(1500, limit=16384).exit())["over-requested"]


@pytest.mark.parametrize(
    "forge",
    [
        steady(9000, limit=16384).exit(),
        steady(1500, limit=16384).exit(1),
        steady(10, limit=100).exit(),
        steady(10, limit=16384, command="srun ./solver", job=request(16384, nodes=2)).exit(),
    ],
)
def test_a_request_that_is_not_known_to_be_too_large(findings, forge):
    assert "over-requested" not in findings(forge)


def test_a_block_that_came_during_the_last_snapshot_is_named(tmp_path):
    forge = steady(200, 2)
    forge.record("block", id=1, process=1, site=forge.site("sort"), size=100 * MIB).snapshot(2.1, {"load": 200})
    assert report_json(forge.save(tmp_path / "trace")).crossed("sort")
