
# The library itself stays idle outside a job, so the module may be loaded before sbatch as well as in the script.
setenv MEMTRACE_AUTO 1
# LD_PRELOAD splits at blanks, and the search path does not.
if {[string first " " $prefix] < 0} {
    prepend-path LD_PRELOAD $prefix/lib/libmemtrace.so
} else {
    prepend-path LD_LIBRARY_PATH $prefix/lib
    prepend-path LD_PRELOAD libmemtrace.so
}
