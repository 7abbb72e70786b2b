/* One step of a call stack, with its names. */
#pragma once

#include "memtrace/records.h"
#include "sources/source.h"

/* How much a frame says to the job's owner, least first. */
enum frame_rank {
    FRAME_RANK_RUNTIME, /* the C and C++ runtimes, allocator wrappers, Python's import machinery */
    FRAME_RANK_LIBRARY, /* native code of a library */
    FRAME_RANK_PYTHON_STDLIB,
    FRAME_RANK_PROGRAM, /* native code outside the system's folders, without lines */
    FRAME_RANK_PYTHON_PACKAGE,
    FRAME_RANK_OWN_NATIVE, /* from here on, the user's own code */
    FRAME_RANK_OWN_INLINE, /* python -c */
    FRAME_RANK_OWN_PYTHON,
};

/* A field that is not known is NULL or 0. */
struct frame {
    const char *function, *file;
    uint64_t line;
    const char *module; /* native frames: the path, and the address in that file */
    uint64_t offset;
    enum frame_language language;
    bool is_inlined;
    enum frame_rank rank;
    struct source source;
    bool is_indirect; /* R: other code made the call that is written here */
    bool is_passing;  /* R: it stands for evaluated code that is not in the user's source */
    bool is_in_cell;  /* of a notebook */
    uint64_t cell;    /* its number */
};

static inline bool frame_is_python(const struct frame *frame)
{
    return frame->language == FRAME_PYTHON;
}

/* Whether it is in a language whose threads are seen running: one call of such a line can be told from a loop. */
static inline bool frame_is_followed(const struct frame *frame)
{
    return frame->language == FRAME_PYTHON || frame->language == FRAME_R;
}

/* As JSON has it. */
const char *frame_language_name(const struct frame *frame);

/* Interned: "pandas/io/parsers.py", "package:stats" or "Base/array.jl"; NULL for the user's code and for native code.
 */
const char *frame_library_file(const struct frame *frame);

/* The name of the R package that it is in, or NULL. */
const char *frame_r_package(const struct frame *frame);

bool frame_is_own(const struct frame *frame);

/* Equal for frames at one line, or without lines, in one function or at one address. */
uint64_t frame_key(const struct frame *frame);

/* Interned: "train.py:11", "pandas/io/parsers.py:620" or "Cell 3, line 1"; or without a line "libfoo.so" or
 * "libfoo.so+0x1a2b". */
const char *frame_place(const struct frame *frame);

/* Interned: the place, and the function if it is known. */
const char *frame_title(const struct frame *frame);
