#include "symbols/frame_rank.h"

#include <fnmatch.h>

#include "sources/julia_names.h"

#define MATCHES(text, ...) matches(text, (const char *const[]){__VA_ARGS__, NULL})

static bool matches(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

bool is_library_path(const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/lib/",      "/lib64/",        "/usr/bin/",
                                          "/bin/",    "/usr/sbin/", "/usr/local/cuda"};
    for (size_t i = 0; i < LENGTH_OF(folders); i++)
        if (starts_with(path, folders[i]))
            return true;
    return python_module_path(path) || strstr(path, "/envs/") ||
           MATCHES(base_name(path), "python[23]*", "libpython[23]*", "libffi.so*", "libR.so", "libjulia*", "julia",
                   "libjvm.so") ||
           MATCHES(path, "*/lib*/R/*", "*/libs/*.so", "*/lib*/julia/*", "*julia*/artifacts/*", "*julia*/compiled/*");
}

/* Where the whole job is an installed package, its line says more than one in the libraries that it builds on. */
static bool is_foundation(const char *module_path)
{
    return MATCHES(module_path, "numpy/*", "scipy/*", "pandas/*", "torch/*", "pyarrow/*", "polars/*", "h5py/*",
                   "PIL/*");
}

static enum frame_rank python_rank(const struct frame *frame, const struct frame *callee)
{
    const char *file = frame->file ? frame->file : "<unknown>",
               *called_file = callee && frame_is_python(callee) ? callee->file : NULL;
    if (MATCHES(file, "<frozen *", "*/importlib/*bootstrap*", "*/python3.*/runpy.py", "<__array_function__*", "<shim>"))
        return FRAME_RANK_RUNTIME;
    if (python_module_path(file))
        return below_packages(file) && !is_foundation(below_packages(file)) ? FRAME_RANK_PYTHON_PACKAGE
                                                                            : FRAME_RANK_PYTHON_STDLIB;
    /* Dataclasses, named tuples and multiprocessing compile code from strings too. */
    if (file[0] == '<' && !MATCHES(file, "<stdin*", "<ipython-input*", "<python-input*")) {
        bool is_generated = !MATCHES(file, "<string>") || MATCHES(frame->function, "__*", "<lambda>") ||
                            MATCHES(called_file, "*/python3.*/multiprocessing/*");
        return is_generated ? FRAME_RANK_RUNTIME : FRAME_RANK_OWN_INLINE;
    }
    /* A package's launcher script only calls its main function. */
    bool is_launcher = MATCHES(file, "*/bin/*") && !ends_with(file, ".py") && MATCHES(frame->function, "<module>") &&
                       called_file && below_packages(called_file);
    return is_launcher ? FRAME_RANK_RUNTIME : FRAME_RANK_OWN_PYTHON;
}

static enum frame_rank r_rank(const struct frame *frame)
{
    const char *package = frame_r_package(frame);
    if (!package)
        return frame->is_passing ? FRAME_RANK_RUNTIME : FRAME_RANK_OWN_PYTHON;
    return MATCHES(package, "base", "stats", "utils", "methods", "parallel", "compiler", "tools", "graphics", "Matrix",
                   "data.table", "rlang", "vctrs")
               ? FRAME_RANK_PYTHON_STDLIB
               : FRAME_RANK_PYTHON_PACKAGE;
}

static enum frame_rank julia_rank(const struct frame *frame)
{
    if (!frame->file)
        return FRAME_RANK_RUNTIME;
    if (!julia_library_file(frame->file))
        return julia_is_typed_in(frame->file) ? FRAME_RANK_OWN_INLINE : FRAME_RANK_OWN_PYTHON;
    return julia_package_of(frame->file) ? FRAME_RANK_PYTHON_PACKAGE : FRAME_RANK_PYTHON_STDLIB;
}

bool is_comprehension_in(const struct frame *frame, const struct frame *caller)
{
    return frame_is_python(frame) && frame->file == caller->file && frame->line == caller->line &&
           MATCHES(frame->function, "<*comp>", "<genexpr>");
}

static bool is_runtime(const struct frame *frame)
{
    return MATCHES(base_name(frame->module), "libc.so*", "libc-2.*", "ld-*", "libpthread*", "libdl[.-]*", "libstdc++*",
                   "libc++*", "libgcc_s*", "libgfortran*", "libgomp*", "lib[jt][ec]malloc*", "libmimalloc*",
                   GENERATED_MODULE_PATH) ||
           MATCHES(frame->function, "_start", "std::*", "__gnu_cxx::*", "operator new*", "alloc::*", "<alloc::*",
                   "core::*", "hashbrown::*", "__r[dg]*_*alloc*", "__rust*", "*[mMcC]alloc", "*[rR]ealloc", "x*alloc*",
                   "*_alloc", "*malloc_*", "*memalign*", "*::allocate", "xstrdup", "xmemdup") ||
           MATCHES(frame->file, "*/include/c++/*", "/rustc/*", "*/src/runtime/*.go", "*/src/runtime/*.s");
}

/* nvcc links CUDA's runtime into the program, and its header wraps the calls. */
static bool is_gpu_library(const struct frame *frame)
{
    return MATCHES(base_name(frame->module), "libcuda.so*", "libcudart*", "libamdhip*") ||
           MATCHES(frame->function, "libcudart_static_*", "__cudart*", "cudart::*", "cudaMallocHost*", "cudaHostAlloc*",
                   "cudaHostRegister", "cudaMallocManaged*", "cudaMallocFromPoolAsync*") ||
           MATCHES(frame->file, "*/cuda_runtime.h", "*/hip_runtime_api.h");
}

enum frame_rank frame_rank_of(const struct frame *frame, const struct frame *callee)
{
    if (frame_is_python(frame))
        return python_rank(frame, callee);
    if (frame->language != FRAME_NATIVE)
        return frame->language == FRAME_R ? r_rank(frame) : julia_rank(frame);
    if (!frame->module || is_runtime(frame))
        return FRAME_RANK_RUNTIME;
    if (is_library_path(frame->module) || is_gpu_library(frame) ||
        MATCHES(frame->file, "/usr/include/*", "/usr/local/include/*", "*/.cargo/registry/*", "*/Eigen/*", "*/boost/*"))
        return FRAME_RANK_LIBRARY;
    return frame->line ? FRAME_RANK_OWN_NATIVE : FRAME_RANK_PROGRAM;
}
