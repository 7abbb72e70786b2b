"""Runs CPython's own tests plain and under memtrace, and lists every test whose result differs.

usage: compare.py MEMTRACE PYTHON...    (interpreters from 3.8 on that have the `test` package)
"""

import collections
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

MODULES = """
    thread threading threading_local fork1 wait3 wait4 subprocess popen mmap ctypes
    multiprocessing_fork multiprocessing_forkserver multiprocessing_spawn
""".split()  # noqa: SIM905
TIMEOUT_S = 1800


def results(python, module, memtrace=None):
    """The outcome of each test by its name."""
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "results.xml")
        tracer = [memtrace, "-q", "-o", Path(folder, "trace.zst")] if memtrace else []
        command = [*tracer, python, "-m", "test", f"--timeout={TIMEOUT_S}", f"--junit-xml={listing}", f"test_{module}"]
        ended = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
        found = {"exit status": str(ended.returncode)}
        for case in ElementTree.parse(listing).iter("testcase") if listing.exists() else []:
            marks = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
            found[case.get("name", "?")] = marks[0] if marks else "passed"
        return found


def compare(memtrace, python, module):
    """Prints a summary and the differences, and says whether all is well."""
    with ThreadPoolExecutor() as pool:
        plain, traced = pool.map(lambda tracer: results(python, module, tracer), (None, memtrace))
    different = sorted(name for name in plain.keys() | traced.keys() if plain.get(name) != traced.get(name))
    counts = collections.Counter(outcome for name, outcome in plain.items() if name != "exit status")
    summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or "no tests ran"
    print(f"{python} test_{module}: {summary}; {len(different)} differ", flush=True)
    for name in different:
        print(f"    {name}: {plain.get(name)} plain, {traced.get(name)} traced", flush=True)
    return bool(counts) and not different


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    verdicts = [compare(sys.argv[1], python, module) for python in sys.argv[2:] for module in MODULES]
    sys.exit(0 if all(verdicts) else 1)
