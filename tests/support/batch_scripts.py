"""Generates batch scripts, for holding memtrace's reader against the real sbatch.

Each asks for memory once, in a way that sbatch may read, pass over or refuse, among options that are meant to mislead.
"""

import random

MEMORY_MIB = 77
MARKS = ["#SBATCH "] * 8 + ["#SBATCH", "#SBATCH\t", "# SBATCH ", " #SBATCH ", "#sbatch ", "#SBTACH ", "#!SBATCH "]
MEMORY = [
    *("--mem=77", "--mem 77", '--mem="77"', "--mem '77'", "--mem=77M", "--mem=77mb", "--mem=7\\7", "--mem=77#MiB"),
    *("--mem-per-cpu=77", "--mem-per-c 77", "\N{EN DASH}mem=77", "--mem = 77"),
]
TIMES = [
    *("--time=5", "--time 1:30", "-t 2:00:00", "-t1-2", "-Ht7", '--time="1-0:10"', "'--time=9'", "--time=0"),
    *("--time=UNLIMITED", "-t infinite", "--time=3 -t 4", "-t 4 --time=3", "--time=0-1:2:3", "--time-min=1"),
]
DECOYS = [
    *('-J "a # b"', "-J 'a --time=8'", "--job-name=a\\#b", '--comment "--time=8"', "--comment='--mem=5 -t 8'"),
    *('-J "it\'s"', "--job 'x\"y'", "-J -t8", "--mem-bind=none", "--no-requeue", "-c 1", "-J a\N{EN DASH}b"),
]
# An option that lacks its value comes only before one word with no blank in it, which sbatch then takes for the value.
UNFINISHED = ["-J", "--comment", '--job-name ""', "-J # none", "--mail-user"]
BETWEEN = ["", "   ", "# a note", "  # it's indented", "##SBATCH --time=11", "#SBATCH", "#SBATCH # --time=12"]
COMMANDS = [
    *("set -e", "N=$((1<<N))", "((N <<= 2))", ": <<END\n#SBATCH --time=13\nit's\nEND", "x='\n#SBATCH --time=14\n'"),
    *('echo "<<END"', ": <<-END\n\t#SBATCH --time=15\n\tEND", 'x="$(echo "it\'s")"'),
]


def generate(number):
    """The script's text, and the number of the line that asks for memory."""
    choose = random.Random(number)
    parts = [f"{choose.choice([*MARKS, '#SLURM '])}{choose.choice(DECOYS)} {choose.choice(TIMES)}" for _ in range(2)]
    parts += choose.sample(BETWEEN, 2) + choose.sample(COMMANDS, choose.random() < 0.3)
    choose.shuffle(parts)
    before = choose.choice(["", "", f"{choose.choice(DECOYS)} "])
    request = f"{choose.choice(MARKS)}{before}{choose.choice(MEMORY)}{choose.choice(['', ' # enough', '  '])}"
    if choose.random() < 0.15:
        request = f"#SBATCH {choose.choice(UNFINISHED)}\n#SBATCH --mem=77"
    place = choose.randrange(len(parts) + 1)
    head = "\n".join(["#!/bin/bash", *parts[:place], request])
    return "\n".join([head, *parts[place:], choose.choice(COMMANDS), ""]), head.count("\n") + 1
