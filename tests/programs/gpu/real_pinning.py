"""Pins tensors with PyTorch, and prints how much the kernel says that the process has gained, in MiB."""

import re
from pathlib import Path

import torch

MIB = 1 << 20


def resident_mib():
    status = Path("/proc/self/status").read_text()
    return sum(int(kib) for kib in re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", status)) // 1024


def pin_batches(batch, count):
    return [batch.pin_memory() for _ in range(count)]


torch.empty(1, dtype=torch.uint8).pin_memory()
batch = torch.empty(65 * MIB, dtype=torch.uint8)
before = resident_mib()
pin_batches(batch, 3)
pin_batches(batch, 3)
print(resident_mib() - before)
