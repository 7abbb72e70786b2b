# Where several match a line, the highest priority counts, and then the first.
- words:
    - CUDA out of memory. Tried to allocate {size}
    - HIP out of memory. Tried to allocate {size}
    - CUDA out of memory
    - 'CUDA error: out of memory'
    - 'HIP error: out of memory'
    - CUDA_ERROR_OUT_OF_MEMORY
    - CUBLAS_STATUS_ALLOC_FAILED
    - 'cupy.cuda.memory.OutOfMemoryError: Out of memory allocating {size}'
    - OOM when allocating tensor*device:GPU
    - cudaErrorMemoryAllocation
  means: gpu
  name: gpu-memory
  called: an "out of memory" from the GPU
  priority: 1
  more-lines: 4

- words: ['Out of Memory Error: * of size {size} (*/{limit} used)', 'Out of Memory Error: *(*/{limit} used)']
  means: own-limit
  name: duckdb-memory-limit
  called: DuckDB's "Out of Memory Error"
  more-lines: 10

- for: own-limit
  fact: duckdb-memory-limit
  cure: >
    DuckDB's memory_limit is 80% of the job's limit unless you set it, so raise --mem, or the setting if you made one.
    To need less, SET threads lower, or SET preserve_insertion_order=false.
  source: https://duckdb.org/docs/stable/guides/troubleshooting/oom_errors

- words: ['KilledWorker: ', KilledWorker(]
  means: own-limit
  name: dask-memory-limit
  called: dask's KilledWorker, after a worker had exceeded its memory budget
  after: exceeded *memory budget

- for: own-limit
  fact: dask-memory-limit
  cure: >
    dask ends a worker at 95% of its memory_limit, which by default is an equal share of the job's. Run fewer workers
    with a larger memory_limit each, or use smaller chunks.
  source: https://distributed.dask.org/en/stable/worker-memory.html

- words: ['OutOfMemoryError: Metaspace', 'OutOfMemoryError: Compressed class space']
  means: own-limit
  name: java-metaspace
  called: an OutOfMemoryError for Metaspace

- words:
    - 'OutOfMemoryError: Cannot reserve {size} of direct buffer memory*limit: {limit}'
    - 'OutOfMemoryError: Direct buffer memory'
  means: own-limit
  name: java-direct-buffers
  called: an OutOfMemoryError for direct buffers

- words: ['OutOfMemoryError: Requested array size exceeds', 'OutOfMemoryError: Required array']
  means: own-limit
  name: java-array-size
  called: an OutOfMemoryError for too long an array

- words: ['vector memory limit of {limit} reached', vector memory exhausted]
  means: own-limit
  name: r-vector-limit
  called: R's "vector memory limit reached"

- words:
    - pthread_create failed
    - Thread creation failed
    - can't start new thread
    - 'OutOfMemoryError: unable to create *native thread'
    - failed to create new OS thread
    - failed to spawn thread
    - 'OMP: Error #34'
  means: thread
  name: thread-failed
  called: a thread that could not start
  more-lines: 8

- words: 'OutOfMemoryError: Map failed'
  means: allocation
  name: java-map-failed
  called: an OutOfMemoryError for a mapping

- words:
    - Native memory allocation (*) failed to * {size}
    - insufficient memory for the Java Runtime
    - 'OutOfMemoryError: Unable to allocate {size}'
  means: allocation
  name: java-native
  called: Java's report of too little native memory
  more-lines: 4

- words:
    - 'OutOfMemoryError: Java heap space'
    - 'OutOfMemoryError: GC overhead limit exceeded'
    - OutOfMemoryError thrown from the UncaughtExceptionHandler
  means: heap-full
  name: java-heap
  called: an OutOfMemoryError

- words: JavaScript heap out of memory
  means: heap-full
  name: node-heap
  called: '"JavaScript heap out of memory"'
  more-lines: any

- words: java.lang.OutOfMemoryError
  means: allocation
  name: java-other
  called: an OutOfMemoryError
  priority: -1

- words: 'MemoryError: Unable to allocate {size}'
  means: allocation
  name: numpy-allocation
  called: NumPy's MemoryError

- words: 'DefaultCPUAllocator: *you tried to allocate {size}'
  means: allocation
  name: torch-allocation
  called: PyTorch's "can't allocate memory"

- words: std::bad_alloc
  means: allocation
  name: bad-alloc
  called: std::bad_alloc

- words: ['ArrowMemoryError: *alloc of size {size}', '^MemoryError']
  means: allocation
  name: python-memory-error
  called: a MemoryError

- words: 'Out of Memory Error: '
  means: allocation
  name: duckdb-allocation
  called: DuckDB's "Out of Memory Error"
  priority: -1
  more-lines: 10

- words: ['cannot allocate vector of size {size}', 'cannot allocate memory block of size {size}']
  means: allocation
  name: r-allocation
  called: R's "cannot allocate vector"

- words:
    - '^fatal error: runtime: out of memory'
    - '^fatal error: out of memory'
    - '^fatal error: runtime: cannot allocate memory'
  means: allocation
  name: go-allocation
  called: Go's "out of memory"
  more-lines: any

- words: '^memory allocation of {size} failed'
  means: allocation
  name: rust-allocation
  called: Rust's "memory allocation failed"
  more-lines: any

- words: OutOfMemoryError()
  means: allocation
  name: julia-allocation
  called: Julia's OutOfMemoryError

- words: ['Error allocating {size}', Allocation would exceed memory limit, insufficient virtual memory]
  means: allocation
  name: fortran-allocation
  called: a failed ALLOCATE
  more-lines: any

- words:
    - out of memory allocating {size} after a total
    - '^virtual memory exhausted'
    - '^sort: memory exhausted'
    - '^Out of memory during '
  means: allocation
  name: gnu-allocation
  called: a report that it got no memory
  untested: no job was run into this

# What programs that have no entry of their own say. Advice such as "if you run out of memory" must not match.
- words: ['CUDA*ut of memory', 'cuda*ut of memory', 'GPU*ut of memory', 'ut of memory*GPU', 'ut of memory*CUDA']
  means: gpu
  name: gpu-memory
  called: an "out of memory" from the GPU
  priority: -8

- words:
    - Out of memory
    - '^out of memory'
    - ': out of memory'
    - ran out of memory
    - Cannot allocate memory
    - Not enough memory
    - ': not enough memory'
    - Insufficient memory
    - ': insufficient memory'
    - emory allocation failed
    - ailed to allocate memory
    - nable to allocate memory
    - ould not allocate memory
  means: allocation
  name: other-allocation
  called: a message that it lacked memory
  priority: -9

- words: Program received signal SIGSEGV
  means: fault
  name: fortran-fault
  called: gfortran's report of a SIGSEGV
  priority: -10

- words:
    - '^Traceback (most recent call last)'
    - '^Exception in thread "'
    - '^terminate called'
    - '^Error in '
    - '^Error: '
    - '^ERROR: '
    - '^panic: '
    - panicked at
    - '^Fortran runtime error'
    - Assertion * failed
  means: other-error
  name: other-error
  called: another error
  priority: -10

# The error that comes next follows from the one before, or is beside the point.
- words: ['^The above exception was the direct cause', '^Exception ignored ']
  means: link
  priority: -10

# What is printed while a failed job is cleared up.
- words:
    - '^make'
    - '^wandb: '
    - '^Execution halted'
    - '^Calls: '
    - '^Stacktrace:'
    - '^in expression starting at'
    - '^note: '
    - '^Backtrace for this error'
    - Warning
    - WARNING
    - Aborted
    - Segmentation fault
    - '^#'
    - '^"""'
    - '^Caused by: '
    - '^---'
  means: aftermath
  priority: -10

# A warning or the scheduler's remark is not the program's reason to end, whatever it says of memory.
- words: ['^srun: ', '^slurmstepd', 'Warning*emory', 'warning*emory', 'WARN*emory']
  means: aftermath
  priority: -7

- words: not enough memory, please set -M option
  means: own-limit
  name: cd-hit-limit
  called: CD-HIT's "not enough memory"
  more-lines: 2
  untested: no job was run into this

- words: cache resources exhausted
  means: own-limit
  name: imagemagick-cache
  called: ImageMagick's "cache resources exhausted"

- words: ['^Error: Out of memory.  The --memory flag', '^Error: Out of memory.  Consider "--pca approx"']
  means: own-limit
  name: plink-workspace
  called: PLINK's "Out of memory"
  more-lines: 4
  untested: no job was run into this

- words: not enough memory for BAM sorting
  means: own-limit
  name: star-sort-limit
  called: STAR's "not enough memory for BAM sorting"
  more-lines: 3
  untested: the program was not at hand

- words: limitGenomeGenerateRAM=*is too small
  means: own-limit
  name: star-index-limit
  called: STAR's "limitGenomeGenerateRAM is too small"
  more-lines: 3
  source: https://github.com/alexdobin/STAR/issues/256
  untested: the program was not at hand

- words: ['xz*: Memory usage limit reached', '^xz: Memory usage limit is too low']
  means: own-limit
  name: xz-memory-limit
  called: xz's "Memory usage limit"

- words: Frame requires too much memory for decoding
  means: own-limit
  name: zstd-window
  called: zstd's "Frame requires too much memory for decoding"
  more-lines: 4
