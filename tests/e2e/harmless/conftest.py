import pytest

from support.runs import run


@pytest.fixture(scope="session")
def hazard(build):
    """hazard("calls.c") is a program from tests/programs/hazards."""
    return lambda name, *flags, **options: build(f"hazards/{name}", *flags, **options)


@pytest.fixture
def unharmed(trace, tmp_path):
    """Runs a command plain and traced, checks that both succeed with the same output, and gives the report."""

    def compare(*command, flags=(), **options):
        plain = run(*command, cwd=tmp_path, **options)
        job = trace(*command, flags=["-q", *flags], **options)
        assert plain.returncode == 0, plain.stderr
        assert (job.status, job.stdout, job.stderr) == (0, plain.stdout, plain.stderr)
        assert job.report["outcome"] == "completed"
        return job.report

    return compare
