- for: many-workers
  frame: distributed/@(worker|client|nanny).py
  priority: 1
  cure: >
    dask's workers spill to disk only near their own memory_limit, which is for each one. Keep {workers} times
    memory_limit well under {limit}; if it is already, use smaller chunks.
  source: distributed 2026.8.0, distributed/deploy/local.py

- for: [too-big, steady-growth, unclear-growth]
  frame: dask/base.py persist
  priority: 1
  cure: >
    persist() keeps every chunk in memory. Leave it out, and dask makes each chunk when it is needed and then drops it.
  source: dask 2026.8.0, dask/base.py

- for: [too-big, unclear-growth]
  frame:
    - dask/@(local|threaded|base).py
    - distributed/worker.py
  priority: -1
  cure: >
    Each of dask's threads holds a few chunks at once, so use smaller chunks. If the result itself is large, write it to
    a file in place of compute(), which returns all of it.
  source: dask 2026.8.0, dask/base.py

- for: [too-big, unclear-growth]
  frame: dask/dataframe/*
  cure: >
    Each of dask's threads holds a few partitions at once, so make them smaller (blocksize=) and read fewer columns. If
    the result itself is large, write it with to_parquet in place of compute().
  source: dask 2026.8.0, dask/base.py
