"""Julia's functions and lines, through the code that it compiles."""

import pytest

from support.runs import report_text
from support.runtimes import JULIAS, copy_sources, need_julia, own_places


@pytest.mark.parametrize("version", JULIAS)
def test_functions_and_lines(trace, tmp_path, version):
    places = copy_sources(tmp_path, "stacks.jl")
    job = trace(*need_julia(version), "-t2", "stacks.jl")
    assert (job.status, job.stdout, job.report["notes"]) == (0, "5\n", [])
    (tmp_path / "stacks.jl").unlink()
    assert own_places(job.report) == sorted(
        f"{place} {'top-level scope' if name == 'top' else name}" for name, place in places.items()
    )
    (holder,) = job.report.holders("inlined")
    own = [(frame["language"], frame["function"], frame["line"]) for frame in holder["stack"] if frame["own"]]
    assert own[:2] == [("julia", "inlined", 5), ("julia", "outer", 8)] and own[-1] == ("julia", "top-level scope", 11)
    (holder,) = job.report.holders("in_task")
    assert "top-level scope" not in [frame["function"] for frame in holder["stack"]]


def test_a_trace_has_none_of_the_constants_in_the_code(trace, tmp_path):
    code = "f(x) = fill(x * reinterpret(Float64, 0x4142434445464748), 2^22); x = f(rand()); sleep(0.5)"
    job = trace(*need_julia(), "-e", code)
    pieces = [line for line in report_text("--dump", job.trace).splitlines() if " object " in line]
    assert job.report.held("f") > 31 and pieces and not any("4847464544434241" in line for line in pieces)
    assert any(b".debug_info".hex() in line for line in pieces)


def test_without_the_list_of_code_there_is_a_note(trace):
    code = 'f() = rand(2^22); x = f(); sleep(0.5); print(ENV["ENABLE_GDBLISTENER"])'
    job = trace(*need_julia(), "-e", code, env={"ENABLE_GDBLISTENER": 0})
    assert job.stdout == "0" and not job.report.holders("f") and job.report.held("ijl_gc_managed_malloc") > 31
    assert "Run again with ENABLE_GDBLISTENER=1" in " ".join(job.report["notes"])


def test_other_programs_do_not_get_the_variable(trace):
    assert "ENABLE_GDBLISTENER" not in trace("env").stdout


@pytest.mark.parametrize("version", JULIAS)
def test_what_survives_collections_is_a_leak(trace, tmp_path, version):
    (tmp_path / "job.jl").write_text(
        "function run(kept)\n  for i in 1:4000\n    push!(kept, rand(20_000))\n"
        "    i % 400 == 0 && GC.gc()\n  end\nend\nrun(Any[])\n"
    )
    message = trace(*need_julia(version), "job.jl", flags=["--limit", "600M"]).report.findings["steady-growth"]
    assert message.startswith("job.jl:3 run grew") and "This is not garbage" in message


@pytest.mark.parametrize(("step", "words"), [("Matrix(m)", "Keep it sparse"), ("m .* fill(Inf, 20000)", "Diagonal(v)")])
def test_a_sparse_matrix_that_is_made_dense(trace, step, words):
    job = trace(*need_julia(), "-e", f"using SparseArrays; m = sprand(20000, 20000, 1e-5); {step}", limit=700)
    assert words in job.report.findings["too-big"]
