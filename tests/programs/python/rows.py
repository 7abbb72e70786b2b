"""Holds well over 150 MiB in small objects."""

import time


def parse(number):
    return {"id": number, "text": str(number) * 12}


def read_rows():
    return [parse(number) for number in range(500000)]


rows = read_rows()
time.sleep(0.3)
