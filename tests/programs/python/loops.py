"""Loops at module level that stay on one line."""

import itertools

SIZE = 1 << 20
ROUNDS = 48
kept = {}
keep = kept.setdefault
blocks = []
for _ in range(ROUNDS):
    keep(len(kept), b"x" * SIZE)  # range
for _ in [None] * ROUNDS:
    keep(len(kept), b"x" * SIZE)  # list
for _ in itertools.chain([object() for _ in range(ROUNDS)]):
    keep(len(kept), b"x" * SIZE)  # any iterator
while len(blocks) < ROUNDS:
    blocks.append(b"x" * SIZE)  # while
