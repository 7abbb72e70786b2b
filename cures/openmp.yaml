- for: too-big
  frame: [libgomp* gomp_thread_start, lib@(i|)omp* __kmp_launch_*]
  priority: -1
  cure: >
    This was allocated inside an OpenMP parallel region, where each thread may take its own copy. Lower OMP_NUM_THREADS,
    or share the array among the threads.
  source: the OpenMP specification, on private variables and OMP_NUM_THREADS
  untested: no job was run into this
