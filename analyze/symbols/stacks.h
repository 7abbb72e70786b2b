/* Call stacks with names. They are interned, and equal ones are one object, also across traces. */
#pragma once

#include "symbols/frame.h"
#include "trace/catalog.h"

struct stack {
    const struct frame *frames; /* innermost first */
    size_t count;
    const struct frame *lead; /* the innermost of the highest rank */
    bool is_cut;              /* outer frames are missing */
};

/* NULL for id 0. */
const struct stack *stack_resolve(struct catalog *catalog, uint64_t id);
void stacks_release(void);
