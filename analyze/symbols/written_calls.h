/* The calls that are written on one line of Python. */
#pragma once

#include "memtrace/base.h"

enum { MOST_WRITTEN_CALLS = 16 };

/* For np.random.rand(n): "np", "random.rand" and "rand". All are interned; `root` is NULL for a bare name. */
struct written_call {
    const char *root, *below_root, *name;
};

struct written_calls {
    struct written_call items[MOST_WRITTEN_CALLS];
    size_t count;
    bool has_operator; /* or a subscript: something other than a call may have run a library's code */
};

/* `line` may be NULL. */
struct written_calls written_calls_in(const char *line);
