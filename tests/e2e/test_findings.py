"""Each finding about a cause fires on its case, and stays quiet on a near miss.

The traces are written by hand, so that a near miss is exact. The real jobs are in test_kills.py and test_ledger.py.
"""

import re

import pytest

from support.forge import Forge
from support.paths import need
from support.runs import MIB, report_json

ROLE_POOL, ROLE_SHARED = 3, 7
TRACED_FORK = 9
NOTE_EVENTS_LOST, NOTE_UNTRACED = 1, 3


@pytest.fixture
def read(tmp_path):
    return lambda forge: report_json(forge.save(tmp_path / "trace"))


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
    assert "with 5 other holders grew by 36 MiB a minute" in report.findings["steady-growth"]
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
    assert re.match(r"\S+ save with \S+ keep grew", read(forge.kill()).findings["steady-growth"])


@pytest.mark.parametrize(("step_s", "fires"), [(10, True), (0.01, False)], ids=["for minutes", "in a moment"])
def test_a_buffer_that_doubles(read, step_s, fires):
    forge = over_time(lambda step: {"append": (6.3 * step, 1 << int(6.3 * step).bit_length(), 1)}, step_s=step_s)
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
            lambda step: {"table": 210} | {f"log_{n}": (0.35 * step, 0.35 * step, 50 * step) for n in range(3)},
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
    assert "6 python processes of up to 35 MiB" in message and "on only 2 CPUs" in message and "5 fit" in message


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
    assert ("copy-on-write" in read(with_children([each] * 3, copies=True).exit()).findings) == fires


@pytest.mark.parametrize(("finding", "role"), [("shared-memory", ROLE_SHARED), ("allocator-retention", ROLE_POOL)])
@pytest.mark.parametrize(("size", "fires"), [(80, True), (25, False)])
def test_a_mechanism_must_hold_a_large_share(read, finding, role, size, fires):
    forge = Forge()
    forge.site("mechanism", role)
    assert (finding in read(forge.snapshot(1, {"table": 150, "mechanism": size}).exit()).findings) == fires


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


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("java -Xmx1g -jar tool.jar", "-Xmx614M"),
        ("/usr/bin/sort -S 80% big.txt", "-S 614M"),
        ("sort -nS 1G big.txt", "-S 614M"),
        ("sort -rS1G big.txt", "-S 614M"),
        ("java -XX:MaxRAMPercentage=90.0 -jar tool.jar", "-Xmx614M"),
        ("java -XX:MaxRAMPercentage=50 -jar tool.jar", None),
        ("java -XX:MaxRAMPercentage=90 -Xmx300m -jar tool.jar", None),
        ("sort -tS 2000000000", None),
        ("sort --buffer-size=2G big.txt", "--buffer-size=614M"),
        ("samtools sort -@ 8 -m 200M in.bam", "-m 76M"),
        ("samtools sort -@4 in.bam", "-m 153M"),
        ("node --max-old-space-size=4096 app.js", "--max-old-space-size=614"),
        ("java -Xmx512m -jar tool.jar", None),
        ("sort -S 200M big.txt", None),
        ("samtools sort -@ 2 -m 200M in.bam", None),
        ("samtools view -m 2000000000 in.bam", None),
        ("python job.py -Xmx8g", None),
    ],
)
def test_runtime_heap(read, command, remedy):
    message = read(Forge(1024, command).snapshot(1, {"heap": 1000}).kill()).findings.get("runtime-heap")
    assert f"Try {remedy}," in message if remedy else message is None


def test_a_buffer_gets_what_the_other_processes_leave(read):
    forge = with_children([10], ["sort -S 1G"])
    forge.record("holding", process=2, site=forge.site("work"), origin=2, private_bytes=150 * MIB)
    assert "Try -S 93M" in read(forge.snapshot(3, {"parent": 100}, extra=150).kill()).findings["runtime-heap"]


@pytest.mark.parametrize(
    ("command", "used", "end", "remedy"),
    [
        ("java -jar tool.jar", 300, {"code": 1}, "try -Xmx600M."),
        ("java -Xmx700m -jar tool.jar", 750, {"code": 1}, "try -Xmx1600M and --mem=1900M."),
        ("node app.js", 560, {"signal": 6}, "try --max-old-space-size=1200 and --mem=1400M."),
        ("java -jar tool.jar", 150, {"code": 1}, None),
        ("java -jar tool.jar", 900, {"code": 1}, None),
        ("java -jar tool.jar", 300, {"code": 143}, None),
        ("node app.js", 560, {"code": 1}, None),
    ],
)
def test_heap_full(read, command, used, end, remedy):
    findings = read(Forge(1024, command).snapshot(1, {"heap": used}).exit(**end)).findings
    assert list(findings) == ["heap-full" if remedy else "not-memory"]
    assert findings.get("heap-full", "").endswith(remedy or "")


@pytest.mark.parametrize(
    ("command", "advice", "flag"),
    [
        ("java -jar tool.jar", 2400, "-Xmx600M"),
        ("java -XX:MaxRAMPercentage=50 -jar tool.jar", 1200, "-Xmx600M"),
        ("node app.js", 1200, "--max-old-space-size=600"),
        ("java -Xmx1g -jar tool.jar", 700, None),
    ],
)
def test_the_advice_allows_for_a_heap_that_follows_the_limit(read, command, advice, flag):
    report = read(Forge(8192, command).snapshot(1, {"heap": 600}).exit())
    assert report["advice"]["mem_bytes"] == advice * MIB
    assert f"With {flag}," in report.findings["heap-follows-limit"] if flag else not report.findings


def test_the_advice_for_a_real_java_job_is_enough(trace, tmp_path):
    source = tmp_path / "Keep.java"
    source.write_text("class Keep { public static void main(String[] a) { var kept = new byte[2000][100000]; } }")
    assert "heap-full" in trace(need("java"), source, limit=400).report.findings
    advised = trace(need("java"), source, limit=4096).report["advice"]["mem_bytes"] // MIB
    assert advised < 4096 and trace(need("java"), source, limit=advised).status == 0


def test_a_refusal_that_was_overcome_is_not_denied(read):
    forge = Forge().snapshot(1, {"table": 10})
    forge.record("refusal", process=1, site=forge.site("table"), size=300 << 30, error=12)
    message = read(forge.snapshot(200, {"table": 10}).exit(1)).findings["not-memory"]
    assert "went on after it was refused 300 GiB" in message


def test_a_real_sort_buffer(trace):
    lines = "head -c 400M /dev/zero | tr '\\0' x | fold -w 1000"
    report = trace("sh", "-c", f"{lines} | sort -S 1G", limit=128).report
    assert report["outcome"] == "oom_killed" and "sort -S 1G" in report.findings["runtime-heap"]


def test_a_real_java_heap(trace, tmp_path):
    source = tmp_path / "Fill.java"
    source.write_text(
        "class Fill { public static void main(String[] a) {"
        " var kept = new java.util.ArrayList<byte[]>(); for (;;) kept.add(new byte[100000]); } }"
    )
    job = trace(need("java"), "-cp", ":".join(f"library-{n}.jar" for n in range(400)), "-Xmx2g", source, limit=400)
    assert job.report["outcome"] == "oom_killed" and job.report.explained > 0.95
    assert "-Xmx2g" in job.report.findings["runtime-heap"] and "the Java heap and runtime" in job.text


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


@pytest.mark.parametrize(("stall_s", "fires"), [(30, True), (3000, False)])
def test_a_stall_at_the_limit_is_no_end_of_growth(read, stall_s, fires):
    forge = over_time(lambda step: {"remember": (6.35 * step, 6.35 * step, 100 * step)}, step_s=0.5)
    for part in range(1, 11):
        forge.snapshot(20 + stall_s * part / 10, {"remember": (254, 254, 4000)})
    forge.kill().record("reading", used_bytes=100 * MIB)
    assert ("steady-growth" in read(forge).findings) == fires
