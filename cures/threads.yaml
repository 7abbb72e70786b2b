# Threads, in any language.

- for: [steady-growth, unclear-growth]
  fact: threads
  priority: 1
  cure: >
    The job keeps starting threads that never end. Make one pool and use it throughout, or shut each pool down when its
    work is done.
  source: Java's API documentation, java.util.concurrent.ExecutorService

- for: too-big
  fact: threads
  frame: concurrent/futures/thread.py _worker
  not-frame: '@(dask|distributed|transformers|zarr|fsspec)/*'
  priority: -1
  cure: >
    Each thread of the pool needs this memory for its own task. Lower max_workers=, whose default follows the node's
    CPUs. If these are the tasks' results, write each out and drop it.
  source: Python 3.12, Lib/concurrent/futures/thread.py

- for: too-big
  fact: threads
  priority: -3
  cure: >
    Each of those threads holds its own. Run fewer at once, or ask for more memory.
  source: Python's documentation, threading
