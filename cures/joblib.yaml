- for: many-workers
  frame:
    - joblib/parallel.py
    - joblib/externals/loky/*
  cure: >
    Set n_jobs={fit}: that many fit under {limit}. Each worker is a process with its own copy of what it works on.
  source: joblib 1.6.0, joblib/parallel.py

- for: [steady-growth, unclear-growth, too-big]
  frame: joblib/externals/loky/process_executor.py wait_result_broken_or_wakeup
  not-frame: sklearn/*
  priority: -1
  cure: >
    Parallel keeps every result until the last one is in. Pass return_as="generator", and write out or add up each
    result as it comes.
  source: joblib 1.6.0, joblib/parallel.py

- for: too-big
  frame: joblib/numpy_pickle.py load
  line: joblib.load(
  cure: >
    If the file holds large arrays and is not compressed, joblib.load(path, mmap_mode="r") reads them from disk as they
    are used.
  source: joblib 1.6.0, joblib/numpy_pickle.py
