# multiprocessing and concurrent.futures.

- for: [steady-growth, unclear-growth, too-big]
  frame:
    - 'multiprocess?(ing)/pool.py _handle_results'
    - concurrent/futures/process.py @(wait_result_broken_or_wakeup|_queue_management_worker)
  priority: -1
  cure: >
    These are the results that a pool's workers return. Have the workers write theirs to files, and return only what is
    small.
  source: Python 3.12, Lib/multiprocessing/pool.py

- for: [steady-growth, unclear-growth, too-big]
  frame: 'multiprocess?(ing)/pool.py _handle_results'
  near: '.imap?(_unordered)('
  not-line: list(*.imap
  cure: >
    imap does not wait for your loop: if the workers are faster, their results pile up. Give it the input a slice at a
    time, so that few are in flight, and do not keep the results.
  source: Python 3.12, Lib/multiprocessing/pool.py

- for: [steady-growth, unclear-growth, too-big]
  frame: 'multiprocess?(ing)/pool.py _handle_results'
  line: '.?(star)map('
  priority: 1
  cure: >
    Pool.map keeps every result until the last one is in. Loop over imap_unordered in its place, and write out or add up
    each result as it comes.
  source: Python 3.12, Lib/multiprocessing/pool.py

- for: [steady-growth, unclear-growth]
  near: '.@(apply|map|starmap)_async('
  not-frame: 'multiprocess?(ing)/pool.py @(_handle_results|worker|wait)'
  cure: >
    The pool takes in all of its tasks and their arguments at once, however far behind the workers are. Give it the
    input a slice at a time, so that few tasks are in flight.
  source: Python 3.12, Lib/multiprocessing/pool.py

- for: [steady-growth, unclear-growth, too-big]
  frame: concurrent/futures/process.py @(wait_result_broken_or_wakeup|_queue_management_worker)
  near: ['.submit(', '.map(', as_completed(]
  cure: >
    These are the workers' results. The executor does not wait for you to take them, and each Future keeps its own.
    Submit a slice of the tasks at a time, so that few are in flight, and drop each Future once it is read.
  source: Python 3.12, Lib/concurrent/futures/_base.py

- for: [steady-growth, unclear-growth, too-big]
  frame:
    - concurrent/futures/_base.py map
    - concurrent/futures/@(thread|process).py submit
  not-frame:
    - concurrent/futures/process.py _process_worker
    - '@(dask|transformers)/*'
  priority: -1
  cure: >
    Executor.map and submit take in every task and its arguments at once, however far behind the workers are. Submit a
    slice of the tasks at a time, so that few are in flight.
  source: Python 3.12, Lib/concurrent/futures/_base.py

- for: [steady-growth, unclear-growth]
  near: '@(executor|pool|ex).submit('
  not-frame:
    - concurrent/futures/process.py _process_worker
    - '@(dask|distributed)/*'
  priority: -1
  cure: >
    If these are the tasks' arguments or results, they pile up because submit() never waits. Submit a slice of the tasks
    at a time, so that few are in flight, and drop each Future once it is read.
  source: Python 3.12, Lib/concurrent/futures/thread.py

- for: [steady-growth, unclear-growth]
  frame: concurrent/futures/thread.py _worker
  not-frame: '@(dask|distributed|transformers|zarr|fsspec)/*'
  priority: -2
  cure: >
    This runs in a thread pool. If these are the tasks' results, each stays as long as its Future does: submit a slice
    of the tasks at a time, so that few are in flight, and drop each Future once it is read.
  source: Python 3.12, Lib/concurrent/futures/thread.py
  untested: checked against the source, but no failing job was run

- for: many-workers
  frame: multiprocessing/pool.py
  priority: -1
  cure: >
    Use Pool({fit}): that many fit under {limit}. Pool() without a number, like os.cpu_count(), goes by the node's CPUs
    and not by the job's.
  source: Python 3.12, Lib/multiprocessing/pool.py

- for: many-workers
  frame: multiprocessing/spawn.py _main
  and-frame: '* @(_pickle_load|load_counted_*)'
  not-frame: '@(torch|distributed|joblib)/*'
  cure: >
    Each worker that is spawned gets its own copy of its arguments, initargs included. Pass the path of a file that each
    maps (np.load with mmap_mode="r"), or use multiprocessing.shared_memory. Or else start fewer.
  source: Python 3.12, Lib/multiprocessing/spawn.py

- for: many-workers
  frame: concurrent/futures/process.py
  priority: -1
  cure: >
    Use ProcessPoolExecutor(max_workers={fit}): that many fit under {limit}. Without it, the pool starts a worker for
    each CPU that it sees.
  source: Python 3.12, Lib/concurrent/futures/process.py

- is: loop
  frame:
    - multiprocessing/pool.py worker
    - concurrent/futures/process.py _process_worker
  source: Python 3.12, Lib/multiprocessing/pool.py
