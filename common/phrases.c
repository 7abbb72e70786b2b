#include "memtrace/phrases.h"

/* The more particular come first. */
const struct phrase phrases[] = {
    {"gpu-memory", .kind = PHRASE_GPU, .said = "an \"out of memory\" from the GPU",
     .patterns = {"CUDA out of memory. Tried to allocate {size}", "HIP out of memory. Tried to allocate {size}",
                  "CUDA out of memory", "CUDA error: out of memory", "HIP error: out of memory",
                  "CUDA_ERROR_OUT_OF_MEMORY", "CUBLAS_STATUS_ALLOC_FAILED",
                  "cupy.cuda.memory.OutOfMemoryError: Out of memory allocating {size}",
                  "OOM when allocating tensor*device:GPU", "cudaErrorMemoryAllocation"},
     .more_lines = 4},

    {"duckdb-memory-limit", .kind = PHRASE_OWN_LIMIT, .said = "DuckDB's \"Out of Memory Error\"",
     .patterns = {"Out of Memory Error: * of size {size} (*/{limit} used)", "Out of Memory Error: *(*/{limit} used)"},
     .more_lines = 10},
    {"dask-memory-limit", .kind = PHRASE_OWN_LIMIT,
     .said = "dask's KilledWorker, after a worker had exceeded its memory budget",
     .patterns = {"KilledWorker: ", "KilledWorker("}, .after = "exceeded *memory budget"},
    {"java-metaspace", .kind = PHRASE_OWN_LIMIT, .said = "an OutOfMemoryError for Metaspace",
     .patterns = {"OutOfMemoryError: Metaspace", "OutOfMemoryError: Compressed class space"}},
    {"java-direct-buffers", .kind = PHRASE_OWN_LIMIT, .said = "an OutOfMemoryError for direct buffers",
     .patterns = {"OutOfMemoryError: Cannot reserve {size} of direct buffer memory*limit: {limit}",
                  "OutOfMemoryError: Direct buffer memory"}},
    {"java-array-size", .kind = PHRASE_OWN_LIMIT, .said = "an OutOfMemoryError for too long an array",
     .patterns = {"OutOfMemoryError: Requested array size exceeds", "OutOfMemoryError: Required array"}},
    {"r-vector-limit", .kind = PHRASE_OWN_LIMIT, .said = "R's \"vector memory limit reached\"",
     .patterns = {"vector memory limit of {limit} reached", "vector memory exhausted"}},

    {"thread-failed", .kind = PHRASE_THREAD, .said = "a thread that could not start",
     .patterns = {"pthread_create failed", "Thread creation failed", "can't start new thread",
                  "OutOfMemoryError: unable to create *native thread", "failed to create new OS thread",
                  "failed to spawn thread", "OMP: Error #34"},
     .more_lines = 8},

    {"java-map-failed", .kind = PHRASE_ALLOCATION, .said = "an OutOfMemoryError for a mapping",
     .patterns = {"OutOfMemoryError: Map failed"}},
    {"java-native", .kind = PHRASE_ALLOCATION, .said = "Java's report of too little native memory",
     .patterns = {"Native memory allocation (*) failed to * {size}", "insufficient memory for the Java Runtime",
                  "OutOfMemoryError: Unable to allocate {size}"},
     .more_lines = 4},
    {"java-heap", .kind = PHRASE_HEAP_FULL, .said = "an OutOfMemoryError",
     .patterns = {"OutOfMemoryError: Java heap space", "OutOfMemoryError: GC overhead limit exceeded",
                  "OutOfMemoryError thrown from the UncaughtExceptionHandler"}},
    {"node-heap", .kind = PHRASE_HEAP_FULL, .said = "\"JavaScript heap out of memory\"",
     .patterns = {"JavaScript heap out of memory"}, .more_lines = ANY_NUMBER_OF_LINES},
    {"java-other", .kind = PHRASE_ALLOCATION, .said = "an OutOfMemoryError",
     .patterns = {"java.lang.OutOfMemoryError"}},

    {"numpy-allocation", .kind = PHRASE_ALLOCATION, .said = "NumPy's MemoryError",
     .patterns = {"MemoryError: Unable to allocate {size}"}},
    {"torch-allocation", .kind = PHRASE_ALLOCATION, .said = "PyTorch's \"can't allocate memory\"",
     .patterns = {"DefaultCPUAllocator: *you tried to allocate {size}"}},
    {"bad-alloc", .kind = PHRASE_ALLOCATION, .said = "std::bad_alloc", .patterns = {"std::bad_alloc"}},
    {"python-memory-error", .kind = PHRASE_ALLOCATION, .said = "a MemoryError",
     .patterns = {"ArrowMemoryError: *alloc of size {size}", "^MemoryError"}},
    {"duckdb-allocation", .kind = PHRASE_ALLOCATION, .said = "DuckDB's \"Out of Memory Error\"",
     .patterns = {"Out of Memory Error: "}, .more_lines = 10},
    {"r-allocation", .kind = PHRASE_ALLOCATION, .said = "R's \"cannot allocate vector\"",
     .patterns = {"cannot allocate vector of size {size}", "cannot allocate memory block of size {size}"}},
    {"go-allocation", .kind = PHRASE_ALLOCATION, .said = "Go's \"out of memory\"",
     .patterns = {"^fatal error: runtime: out of memory", "^fatal error: out of memory",
                  "^fatal error: runtime: cannot allocate memory"},
     .more_lines = ANY_NUMBER_OF_LINES},
    {"rust-allocation", .kind = PHRASE_ALLOCATION, .said = "Rust's \"memory allocation failed\"",
     .patterns = {"^memory allocation of {size} failed"}, .more_lines = ANY_NUMBER_OF_LINES},
    {"julia-allocation", .kind = PHRASE_ALLOCATION, .said = "Julia's OutOfMemoryError",
     .patterns = {"OutOfMemoryError()"}},
    {"fortran-allocation", .kind = PHRASE_ALLOCATION, .said = "a failed ALLOCATE",
     .patterns = {"Error allocating {size}", "Allocation would exceed memory limit", "insufficient virtual memory"},
     .more_lines = ANY_NUMBER_OF_LINES},

    {"fortran-fault", .kind = PHRASE_FAULT, .said = "gfortran's report of a SIGSEGV",
     .patterns = {"Program received signal SIGSEGV"}},

    {"other-error", .kind = PHRASE_OTHER_ERROR, .said = "another error",
     .patterns = {"^Traceback (most recent call last)", "^Exception in thread \"", "^terminate called", "^Error in ",
                  "^Error: ", "^ERROR: ", "^panic: ", "panicked at", "^Fortran runtime error", "Assertion * failed"}},
    {.kind = PHRASE_LINK, .patterns = {"^The above exception was the direct cause", "^Exception ignored "}},
    {.kind = PHRASE_AFTERMATH,
     .patterns = {"^srun: ", "^slurmstepd", "^make", "^wandb: ", "^Execution halted",
                  "^Calls: ", "^Stacktrace:", "^in expression starting at", "^note: ", "^Backtrace for this error"}},
    {.kind = PHRASE_AFTERMATH,
     .patterns = {"Warning", "WARNING", "Aborted", "Segmentation fault", "^#", "^\"\"\"", "^Caused by: ", "^---"}},
};

const size_t phrase_count = LENGTH_OF(phrases);

const struct phrase *phrase_named(const char *name)
{
    for (size_t i = 0; i < phrase_count; i++)
        if (phrases[i].name && strcmp(phrases[i].name, name) == 0)
            return &phrases[i];
    return NULL;
}
