"""A recursion that allocates from ever new call stacks. Needs numpy."""

import sys

import numpy as np

random = np.random.default_rng(0)


def grow(values):
    if len(values) < 2:
        return 1
    scratch = np.empty(20000)
    cut = values[random.integers(len(values))]
    left = grow(values[values < cut])
    return left + grow(values[values > cut]) + len(scratch[:0])


for _ in range(int(sys.argv[1])):
    grow(random.random(20000))
