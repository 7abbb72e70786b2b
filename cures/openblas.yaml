- is: cache
  frame: '* blas_memory_alloc'
  source: https://github.com/xianyi/OpenBLAS/issues/3321
  untested: no job was run into this

- for: [too-big, many-workers]
  frame: '* blas_memory_alloc'
  not-setting: [OPENBLAS_NUM_THREADS=1]
  cure: >
    OpenBLAS keeps a buffer for each of its threads, and for each thread that calls it. Set OPENBLAS_NUM_THREADS and
    OMP_NUM_THREADS to the number of CPUs that each process really has.
  source: https://github.com/xianyi/OpenBLAS/issues/3321
  untested: no job was run into this
