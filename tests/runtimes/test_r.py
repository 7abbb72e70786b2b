"""R's functions and lines in the stacks, and its cures."""

import os

import pytest

from support.runs import report_json, run
from support.runtimes import RS, copy_sources, need_r, own_places


def expected_places(places):
    """Two like calls in one function cannot be told apart."""
    functions = {"top": "(top level)", "builtin": "(top level)"}
    named = [f"{place} {functions.get(name, name)}" for name, place in places.items() if name != "twice"]
    return [*named, "stacks.R:None twice"]


def script_job(trace, tmp_path, text, version="system", **options):
    (tmp_path / "job.R").write_text(text)
    return trace(need_r(version), "job.R", **options)


@pytest.mark.parametrize("version", RS)
def test_lines_under_rscript(trace, tmp_path, version):
    places = copy_sources(tmp_path, "stacks.R", "helper.R")
    job = trace(need_r(version), "stacks.R")
    assert (job.status, job.stdout, job.report["notes"]) == (0, "9 \n", [])
    found = [place.replace("(anonymous)", "compiled") for place in own_places(job.report)]
    assert sorted(found) == sorted(expected_places(places))
    (holder,) = job.report.holders("runif")
    assert [frame["file"] for frame in holder["stack"] if frame["function"] == "runif"] == ["package:stats"]
    assert {frame["language"] for frame in holder["stack"]} == {"r", "native"}


@pytest.mark.parametrize("version", RS)
def test_lines_that_r_keeps_need_no_source(trace, tmp_path, version):
    places = copy_sources(tmp_path, "stacks.R", "helper.R")
    code = 'options(keep.source = TRUE); source("stacks.R"); unlink(c("stacks.R", "helper.R"))'
    found = {place.split()[0] for place in own_places(trace(need_r(version), "-e", code).report)}
    assert found >= {places[name] for name in ("direct", "passed", "compiled", "twice", "change", "helper")}
    assert found - {"stacks.R:None", ":None"} <= set(places.values())


def test_lines_outlast_an_edit_of_the_script(trace, tmp_path):
    job = script_job(trace, tmp_path, "load <- function() {\n  runif(1e8)\n}\nx <- load()\n", limit=200)
    (tmp_path / "job.R").write_text("\n\nload <- function() {\n  runif(1e8)\n}\nx <- load()\n")
    assert job.report.crossed("job.R:2") and job.report.crossed("job.R:4")


def test_a_script_that_changes_as_it_runs_gets_no_false_line(trace, tmp_path):
    text = 'load <- function() {\n  runif(1e8)\n}\n{ cat("\\n", file = "job.R", append = TRUE); x <- load() }\n'
    stack = script_job(trace, tmp_path, text, limit=200).report["crossing"]["stack"]
    assert [(frame["function"], frame["line"]) for frame in stack if frame["own"]] == [
        ("load", None),
        ("(top level)", None),
    ]


@pytest.mark.parametrize("saved", ["as it is", "with Windows line ends", "under a name with a blank"])
def test_a_script_as_people_save_it(trace, tmp_path, saved):
    text = "größe <- 2^22\nx <-\n  sum(1) |>\n  rep_len(größe)\ny <- r'(\n)'; z <- rnorm(größe)\nSys.sleep(0.5)\n"
    script = tmp_path / ("my job.R" if "blank" in saved else "job.R")
    script.write_bytes(text.replace("\n", "\r\n" if "Windows" in saved else "\n").encode())
    job = trace(need_r(), script.name, env={"LC_ALL": "C.UTF-8"})
    assert own_places(job.report) == [f"{script.name}:{line} (top level)" for line in (4, 6)], job.stderr


@pytest.mark.parametrize("start", ["R CMD BATCH --no-save job.R", "R --vanilla < job.R"])
def test_other_ways_to_start_a_script(trace, tmp_path, start):
    (tmp_path / "job.R").write_text("\nx <- runif(2^22)\nSys.sleep(0.5)\n")
    assert need_r() and own_places(trace("sh", "-c", start).report) == ["job.R:2 (top level)"]


def test_the_session_is_not_one_of_its_clusters_workers(trace, tmp_path):
    text = (
        f"kept <- runif(1e7)\n{WORK.replace('2^22', '2^24')}parallel::parLapply(parallel::makeCluster(3), 1:3, work)\n"
    )
    findings = script_job(trace, tmp_path, text, flags=["--limit", "450M"]).report.findings
    assert findings["many-workers"].startswith("3 R processes")


WORK = "work <- function(i) {\n  x <- runif(2^22)\n  Sys.sleep(1)\n  sum(x)\n}\n"


@pytest.mark.parametrize(
    ("version", "start"),
    [
        ("system", "parallel::mclapply(1:2, work, mc.cores = 2)"),
        ("system", "parallel::parLapply(parallel::makeCluster(2), 1:2, work)"),
        ("4.5", "library(future); plan(multisession, workers = 2); value(list(future(work(1)), future(work(2))))"),
    ],
    ids=["mclapply", "cluster", "future"],
)
def test_workers(trace, tmp_path, version, start):
    job = script_job(trace, tmp_path, f"{WORK}{start}\n", version)
    vectors = job.report.holders("job.R:2")[0]  # the others are samples of what the first call of runif loads
    # Far from a limit, a last rise of about 2 MiB gets no snapshot of its own. Under load, one run had 62.1 MiB.
    assert job.status == 0 and 61 << 20 <= vectors["resident_bytes"] <= 1.01 * (64 << 20)
    assert {frame["function"] for holder in job.report.holders("job.R:2") for frame in holder["stack"]} >= {"work"}


def test_rcpp_frames_stand_between_rs(trace, tmp_path):
    code = "SEXP call_back(Function f) { return f(); }"
    text = f'Rcpp::cppFunction("{code}")\ninner <- function() runif(2^27)\nx <- call_back(inner)\nSys.sleep(0.5)\n'
    env = {"PATH": f"{need_r('4.5').parent}:{os.environ['PATH']}"}
    (tmp_path / "job.R").write_text(text)
    job = trace(need_r("4.5"), "job.R", env=env)
    holder = max(job.report.holders("job.R:2"), key=lambda holder: holder["resident_bytes"])
    steps = [frame["function"] if frame["language"] == "r" else frame["module"] for frame in holder["stack"]]
    compiled = next(index for index, step in enumerate(steps) if "sourceCpp" in step)
    assert steps.index("runif") < steps.index("inner") < compiled < steps.index("call_back")


def test_other_threads_get_no_frames_of_rs(trace, tmp_path, build):
    library = build("runtimes/r_thread.c", "-shared", "-fPIC", output="r_thread.so")
    text = f'dyn.load("{library}")\nstart <- function() .C("hold_in_thread")\nstart()\nSys.sleep(0.5)\n'
    (holder,) = script_job(trace, tmp_path, text).report.holders("hold")
    assert {frame["language"] for frame in holder["stack"][: -(holder["executing_frames"] or 0) or None]} == {"native"}


@pytest.mark.parametrize("layout", ["garbage", "zeroes"])
def test_an_unknown_layout_falls_back_to_native_stacks(trace, build, layout):
    """The program is a stand-in, which exports R's names for something else."""
    job = trace(build("runtimes/false_r.c", "-rdynamic"), layout)
    assert job.status == 0 and job.report.held("hold") == pytest.approx(16, abs=1)
    assert "This R is a version that memtrace does not know" in " ".join(job.report["notes"])


@pytest.mark.parametrize(
    ("text", "finding", "words"),
    [
        ("x <- NULL\nrepeat x <- rbind(x, matrix(runif(2e5), ncol = 10))", "steady-growth", "do.call(rbind"),
        ("x <- runif(2e7)\nf <- function(v) { v[1] <- 0; v }\ny <- f(x)", "too-big", "R copies a whole object"),
        ("d <- dist(matrix(runif(2e4)))", "too-big", "dist() keeps"),
        ("m <- as.matrix(dist(matrix(runif(5500))))", "too-big", "take the dist object"),
        ("a <- data.frame(k = rep(1:4, 4000))\nb <- merge(a, a, by = 'k')", "multiplied-input", "A join gives"),
        ("x <- strsplit(rep(strrep('ab ', 500), 1e5), ' ', fixed = TRUE)", "too-big", "One call of strsplit"),
        (f"{WORK}x <- parallel::mclapply(1:8, work, mc.cores = 8)", "many-workers", "mc.cores = "),
    ],
    ids=["rbind", "copy on modify", "dense", "square", "join", "one call", "mc.cores"],
)
def test_cures(trace, tmp_path, text, finding, words):
    findings = script_job(trace, tmp_path, text + "\n", limit=300).report.findings
    assert words in findings[finding] and (finding == "steady-growth" or "steady-growth" not in findings)


def test_errors_and_deep_recursion_run_as_they_do_untraced(trace, tmp_path):
    text = """
        down <- function(n) if (n) { x <- numeric(2e4); down(n - 1) } else stop("bottom")
        for (depth in c(5, 400, 1e5)) print(class(try(down(depth), silent = TRUE)))
        reg.finalizer(new.env(), function(e) numeric(1e6)); invisible(gc())
        print(withCallingHandlers(do.call(rbind, list(1:1e6, 2))[2], warning = function(w) numeric(1e6)))
    """
    job = script_job(trace, tmp_path, text, flags=["--sample", "4K"])
    assert (job.status, job.stdout) == (0, run(need_r(), "job.R", cwd=tmp_path).stdout)
    assert report_json(job.trace)["outcome"] == "completed"
