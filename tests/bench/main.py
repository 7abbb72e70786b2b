"""Prints memtrace's costs as Markdown tables. Run it by `make bench`, with nothing else on the machine."""

import argparse
import os
import re
import tempfile

from bench import footprint, overhead, scale, summary
from bench.measure import WORKLOADS

PARTS = {
    "overhead": overhead.overhead,
    "cpu-time": overhead.cpu_time,
    "near-limit": overhead.near_limit,
    "peers": overhead.peers,
    "instructions": overhead.instructions,
    "every-call": overhead.every_call,
    "recorder": footprint.recorder,
    "scale": scale.scale,
    "training": footprint.training,
    "summary": summary.summary,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=9, help="plain and traced runs for each ratio")
    parser.add_argument("parts", nargs="*", choices=[[], *PARTS], help="by default, all")
    parser.add_argument("--only", default="", help="a pattern for the names of the workloads")
    arguments = parser.parse_args()
    for name in [name for name in WORKLOADS if not re.search(arguments.only, name)]:
        del WORKLOADS[name]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.chdir(scratch)
        for part in arguments.parts or PARTS:
            PARTS[part](arguments.pairs)
