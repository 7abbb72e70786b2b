"""A part of R's and of Julia's own tests gives the same results traced as plain. `make runtime-suites` runs these."""

import os
import re

import pytest

from support.runs import run
from support.runtimes import JULIAS, need_julia, need_r

pytestmark = pytest.mark.skipif(not os.environ.get("MEMTRACE_SUITES"), reason="slow: run `make runtime-suites`")

TIMEOUT_S = 1800
R_EXAMPLES = """
    pdf(NULL)
    topics <- unique(readRDS(file.path(find.package("{package}"), "help", "aliases.rds")))
    for (topic in sort(topics)) {{
        set.seed(1)
        ended <- try(capture.output(example(topic, "{package}", character.only = TRUE, local = TRUE)), silent = TRUE)
        cat("\\nRESULT", topic, if (inherits(ended, "try-error")) "failed" else "passed", "\\n")
    }}
"""


@pytest.fixture
def both(trace, tmp_path):
    """The exit status and the output of a plain run, and of a traced one with eight times the usual samples."""

    def outputs(*command):
        plain = run(*command, cwd=tmp_path, timeout=TIMEOUT_S)
        job = trace(*command, flags=["-q", "--sample", "64K"], timeout=TIMEOUT_S)
        assert job.report["outcome"] != "unknown"
        return (plain.returncode, plain.stdout), (job.status, job.stdout)

    return outputs


@pytest.mark.parametrize("version", ["system", "4.6"])
@pytest.mark.parametrize("package", ["stats", "methods", "parallel", "compiler"])
def test_rs_examples(both, tmp_path, version, package):
    """They are the first part of R's `make check`, and the only part that is installed."""
    (tmp_path / "examples.R").write_text(R_EXAMPLES.format(package=package))
    plain, traced = ((status, re.findall(r"RESULT .*", text)) for status, text in both(need_r(version), "examples.R"))
    print(f"R {version} {package}: {sum('passed' in line for line in plain[1])} of {len(plain[1])} topics pass")
    assert plain == traced and any("passed" in line for line in plain[1])


@pytest.mark.parametrize("version", JULIAS)
def test_julias_tests(both, version):
    names = '["dict", "channels", "exceptions", "backtrace", "gc", "Mmap"]'
    plain, traced = (
        (status, re.findall(r"Overall +\|((?: +\d+)+) ", text))
        for status, text in both(*need_julia(version), "-e", f"Base.runtests({names}; ncores = 1, seed = 1)")
    )
    print(f"Julia {version}: {plain}")
    assert plain == traced and plain[1]
