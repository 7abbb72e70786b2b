- for: too-big
  frame: [libgomp*, lib@(i|)omp* __kmp_invoke_microtask]
  not-frame: '*.py'
  priority: -1
  cure: >
    This was allocated inside an OpenMP parallel region, where each thread may take its own copy. Lower OMP_NUM_THREADS,
    or share the array among the threads.
  source: the OpenMP specification, on private variables and OMP_NUM_THREADS
