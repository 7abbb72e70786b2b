/* Call stacks with names. They are kept, and equal ones are one object, also across traces. */
#pragma once

#include "source.h"
#include "trace/catalog.h"

/* How much a frame says to the job's owner, least first. */
enum standing {
    STANDING_RUNTIME, /* the C and C++ runtimes, allocator wrappers, Python's import machinery */
    STANDING_LIBRARY, /* native code of a library */
    STANDING_PYTHON_STDLIB,
    STANDING_PROGRAM, /* native code outside the system's folders, without lines */
    STANDING_PYTHON_PACKAGE,
    STANDING_OWN_NATIVE, /* from here on, the user's own code */
    STANDING_OWN_INLINE, /* python -c */
    STANDING_OWN_PYTHON,
};

/* A field that is not known is NULL or 0. */
struct frame {
    const char *function, *file;
    uint64_t line;
    const char *module; /* native frames: the path, and the address in that file */
    uint64_t offset;
    bool is_python, is_inlined;
    enum standing standing;
    struct source source;
};

struct stack {
    const struct frame *frames; /* innermost first */
    size_t count;
    const struct frame *lead; /* the innermost of the highest standing */
    bool is_cut;              /* outer frames are missing */
};

/* NULL for id 0. */
const struct stack *stack_resolve(struct catalog *catalog, uint64_t id);
void stacks_release(void);

bool frame_is_own(const struct frame *frame);

/* Equal for frames at one line, or without lines, in one function or at one address. */
uint64_t frame_key(const struct frame *frame);

/* Kept: "train.py:11", or without a line "libfoo.so" or "libfoo.so+0x1a2b". */
const char *frame_place(const struct frame *frame);

/* Kept: the place, and the function if it is known. */
const char *frame_title(const struct frame *frame);
