"""Programs whose heap or buffer has a set size: too large for the limit, too small for the work, or derived from it."""

import pytest

from support.cures import side_by_side
from support.forge import Forge
from support.paths import need
from support.runs import MIB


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
        ("java -cp 'my libs' -Xms1g -Xmx1g Tool", "-Xms614M -Xmx614M"),
        ("java -jar tool.jar -Xmx8g", None),
        ("java -cp . Tool -Xmx8g", None),
        ("node -r setup app.js --max-old-space-size=4096", None),
        ("julia -t 4 --heap-size-hint=2G job.jl", "--heap-size-hint=614M"),
        ("julia -t 4 job.jl --heap-size-hint=2G", None),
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


@pytest.mark.parametrize(
    ("command", "is_advised"),
    [("julia job.jl", True), ("julia job.jl --heap-size-hint=50M", True), ("julia --heap-size-hint=50M job.jl", False)],
)
def test_a_cure_names_the_flag_unless_it_is_in_force(read, command, is_advised):
    message = read(side_by_side([(command, 199)] * 4)).findings["many-workers"]
    assert ("--heap-size-hint" in message) == is_advised


@pytest.mark.parametrize(
    ("programs", "words"),
    [
        ([("java -Xmx600m -jar a.jar", 398)] * 2, "Try -Xmx238M and lower the others alike, or keep the settings"),
        ([("samtools sort in.bam", 500), ("java -Xmx400m A", 296)], "samtools -m 768M (its default) may take 768 MiB"),
        ([("java -jar a.jar", 199)] * 4, "Try -Xmx119M and lower the others alike."),
        ([("java -Xmx300m -jar a.jar", 398)] * 2, None),
        ([("java -Xmx600m -jar a.jar", 790), ("java -Xmx600m -jar b.jar", 6)], None),
        ([("python job.py", 280), *[("java -Xmx400m -jar a.jar", 258)] * 2], None),
    ],
    ids=["two flags", "a default", "shares of the limit", "they fit", "one is idle", "another took the room"],
)
def test_several_programs_that_each_size_themselves_from_the_whole_limit(read, programs, words):
    message = read(side_by_side(programs)).findings.get("runtime-heap")
    assert f"{len(programs)} programs that ran side by side" in message and words in message if words else not message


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


@pytest.mark.parametrize(("kept", "words"), [(200, "in use. Try -Xmx614M"), (800, "would be too small. Ask for --mem")])
def test_a_smaller_heap_is_advised_only_if_the_data_fits(read, kept, words):
    forge = Forge(1024, "java -Xmx4g Tool").record("heap", process=1, kept_bytes=kept * MIB)
    assert words in read(forge.snapshot(1, {"heap": 1000}).kill()).findings["runtime-heap"]


def test_the_advice_for_a_real_java_job_is_enough(trace, tmp_path):
    source = tmp_path / "Keep.java"
    source.write_text("class Keep { public static void main(String[] a) { var kept = new byte[2000][100000]; } }")
    assert "heap-full" in trace(need("java"), source, limit=400).report.findings
    advised = trace(need("java"), source, limit=4096).report["advice"]["mem_bytes"] // MIB
    assert advised < 4096 and trace(need("java"), source, limit=advised).status == 0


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
