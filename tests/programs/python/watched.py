"""watched.py CASE: holds 40 MB, prints its pid, and then grows by 2 MB in each round until it is ended."""

import multiprocessing
import os
import sys
import time

table = b"t" * 40_000_000
kept = []


def think():
    return sum(range(200_000))


def remember():
    kept.append(b"x" * 2_000_000)


def plain(_=None):
    while True:
        remember()
        think()
        time.sleep(0.03)


def beside_a_temporary():
    while True:
        scratch = b"y" * 40_000_000
        remember()
        del scratch
        time.sleep(0.03)


def workers():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(plain, [1, 2])


print(os.getpid(), flush=True)
globals()[sys.argv[1]]()
