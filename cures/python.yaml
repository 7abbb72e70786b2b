- for: copy-on-write
  fact: python
  cure: >
    Python writes to an object even to read it, so keep large collections in a NumPy or Arrow array and not in lists or
    dicts.
  source: https://docs.pytorch.org/docs/stable/data.html#multi-process-data-loading

- for: steady-growth
  frame:
    - multiprocessing/pool.py _handle_results
    - concurrent/futures/process.py @(wait_result_broken_or_wakeup|_queue_management_worker)
  cure: >
    These are the results that a pool's workers return. Take each as it comes (imap, as_completed) and do not keep it,
    or have the workers write theirs to files.
  source: https://docs.python.org/3/library/multiprocessing.html#multiprocessing.pool.Pool.imap

- is: loop
  frame:
    - multiprocessing/pool.py worker
    - concurrent/futures/process.py _process_worker
  source: https://github.com/python/cpython/blob/main/Lib/multiprocessing/pool.py
