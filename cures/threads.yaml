# Threads, in any language.

- for: [steady-growth, unclear-growth]
  fact: threads
  priority: 1
  cure: >
    The job keeps starting threads that never end, or that are never joined. Make one pool and use it throughout, shut
    each pool down when its work is done, or join each thread.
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

- for: too-big
  fact: recursion
  priority: 2
  cure: >
    If that recursion has no end, more memory will not help: check its stopping condition. Under a lower ulimit -s
    it would end in a SIGSEGV that a debugger can show.
  source: Linux man-pages, getrlimit(2)

- for: too-big
  fact: one-stack
  priority: 2
  cure: >
    A stack holds local arrays and every level of a recursion, and keeps its pages once they are used. Look for a very
    large local array, or for a recursion with no end.
  source: Linux man-pages, getrlimit(2)

- for: too-big
  fact: stacks
  priority: 2
  cure: >
    Each stack holds its thread's local and private arrays and its recursions, and keeps its pages once they are used.
    Run fewer threads, or put the large arrays on the heap, from where they can be given back.
  source: Linux man-pages, pthread_create(3)
