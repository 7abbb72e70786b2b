"""Loops at module level that stay on one line."""

import itertools
from time import sleep

SIZE = 1 << 20
ROUNDS = 48
PAUSE = 0.01  # so that each loop outlasts a stall of the recorder
kept = {}
keep = kept.setdefault
blocks = []
for _ in range(ROUNDS):
    keep(len(kept), sleep(PAUSE) or b"x" * SIZE)  # range
for _ in [None] * ROUNDS:
    keep(len(kept), sleep(PAUSE) or b"x" * SIZE)  # list
for _ in itertools.chain([object() for _ in range(ROUNDS)]):
    keep(len(kept), sleep(PAUSE) or b"x" * SIZE)  # any iterator
while len(blocks) < ROUNDS:
    blocks.append(sleep(PAUSE) or b"x" * SIZE)  # while
