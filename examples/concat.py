"""Loads shards that fit into 512 MiB, then joins them into a copy that does not."""

import numpy as np
from numpy.typing import NDArray


def load_shards() -> list[NDArray[np.float64]]:
    return [np.ones(5_000_000) for _ in range(8)]


def join_shards(shards: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    return np.concatenate(shards)


reserved = np.zeros(500_000_000)
join_shards(load_shards())
