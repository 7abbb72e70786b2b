"""A JVM's heap and flags, as the JVM itself has them."""

import pytest

from support.runs import report_text, run
from support.runtimes import JAVAS, SOURCES, need_java


@pytest.fixture
def churn(trace, tmp_path):
    """churn(FLAGS, KEPT_MIB, ARGUMENTS...) gives the findings of a job under a limit of 400 MiB."""

    def findings_of(flags, *arguments, version="system", **options):
        result = run(need_java(version, "javac"), "-d", tmp_path, SOURCES / "Churn.java")
        assert result.returncode == 0, result.stderr
        java = [need_java(version), *flags.split(), "-cp", ".", "Churn", *arguments]
        return trace("sh", "-c", 'exec "$@" 2>log', "sh", *java, limit=400, **options).report.findings

    return findings_of


@pytest.mark.parametrize("version", JAVAS)
@pytest.mark.parametrize("collector", ["Serial", "Parallel", "G1"])
def test_flags_from_a_file(churn, tmp_path, version, collector):
    (tmp_path / "flags").write_text(f"MaxHeapSize=2g\nInitialHeapSize=1g\n+Use{collector}GC\n")
    (tmp_path / "options").write_text(f"-Xms1g -Xmx2g -XX:+Use{collector}GC")
    message = churn("-XX:Flags=flags" if version == "8" else "@options", 50, version=version)["runtime-heap"]
    assert "may take 2 GiB" in message and "Try -Xm" in message
    assert version == "8" or ("-Xmx2g in a file of options" in message and "Try -Xms" in message)


@pytest.mark.parametrize(
    ("env", "flags", "words"),
    [
        ({"_JAVA_OPTIONS": "-Xmx64m"}, "-Xmx300m", "-Xmx64m in _JAVA_OPTIONS, which overrides the command's -Xmx300m"),
        ({"JAVA_TOOL_OPTIONS": "-Xmx300m"}, "-Xmx64m", "-Xmx64m, which overrides -Xmx300m in JAVA_TOOL_OPTIONS"),
        ({"JAVA_TOOL_OPTIONS": "-Xmx64m -Dpassword=x"}, "", "set by -Xmx64m in JAVA_TOOL_OPTIONS."),
    ],
)
def test_which_flag_won(churn, env, flags, words):
    findings = churn(flags, 150, env=env)
    assert words in findings["heap-full"] and "runtime-heap" not in findings


def test_a_flag_after_the_class_is_the_programs(churn):
    findings = churn("", 150, "-Xmx8g")
    assert "runtime-heap" not in findings
    assert "derives from the limit (-Xmx8g stands among the program's arguments" in findings["heap-full"]


def test_a_flag_after_the_class_beside_one_that_was_overridden(churn):
    message = churn("-Xmx64m", 150, "-Xmx8g", env={"JAVA_TOOL_OPTIONS": "-Xmx300m"})["heap-full"]
    assert "overrides -Xmx300m in JAVA_TOOL_OPTIONS (-Xmx8g stands among the program's arguments" in message


def test_a_jvm_that_does_not_see_the_limit(churn):
    message = churn("-XX:-UseContainerSupport -XX:InitialRAMPercentage=10", 50)["runtime-heap"]
    assert "a size that it takes from the node's" in message and "Try -Xmx" in message


def test_without_its_counters_the_command_line_still_counts(churn):
    assert "java -Xmx2g may take 2 GiB" in churn("-XX:-UsePerfData -Xms1g -Xmx2g", 50)["runtime-heap"]


def test_a_trace_has_only_the_flags_on_memory(trace, tmp_path):
    (tmp_path / "options").write_text("-Xmx200m -Dpassword=swordfish")
    job = trace(need_java(), "@options", SOURCES / "Churn.java", 10)
    dump = report_text("--dump", job.trace)
    assert 'flags="-Xmx200m"' in dump and "swordfish" not in dump
