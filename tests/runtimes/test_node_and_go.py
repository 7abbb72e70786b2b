"""Collectors that do not see the job's limit."""

import re

import pytest

from support.paths import need
from support.runs import limited, run
from support.runtimes import SOURCES


def test_node_below_a_limit_on_an_ancestor(trace):
    """As under Slurm. The inner limit is more than any node has."""
    node = [*limited(1 << 30), need("node")]
    most_mib = int(run(*limited(250), *node, "-p", "v8.getHeapStatistics().heap_size_limit").stdout) >> 20
    message = trace(*node, SOURCES / "garbage.js", limit=250).report.findings["runtime-heap"]
    said_mib = 1024 * float(re.search(r"node may take ([\d.]+) GiB, a size that it takes from the node's", message)[1])
    assert said_mib == pytest.approx(most_mib, rel=0.1)
    assert trace(*node, re.search(r"Try (--[\w=-]+)", message)[1], SOURCES / "garbage.js", limit=250).status == 0


@pytest.mark.parametrize("linking", ["static", "stripped, with cgo"])
def test_go_is_told_of_the_limit(trace, tmp_path, linking):
    env = {"CGO_ENABLED": int(linking != "static"), "GOCACHE": tmp_path.parent / "go-cache"}
    flags = [] if linking == "static" else ["-ldflags=-s -w -linkmode=external"]
    result = run(need("go"), "build", *flags, "-o", "garbage", SOURCES / "garbage.go", cwd=tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    findings = trace("./garbage", limit=230).report.findings
    advised = re.search(r"GOMEMLIMIT=(\w+)", " ".join(findings.values()))[1]
    assert "steady-growth" not in findings and trace("./garbage", limit=230, env={"GOMEMLIMIT": advised}).status == 0
