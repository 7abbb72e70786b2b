/* Tells whether a Python frame is still in the call that it was in before, or has gone round a loop since.
 *
 * A frame that waits for a call changes nothing of its own. So its mark is a hash of its address, its instruction, and
 * the addresses in its variables and on its value stack. Addresses are soon reused, so the mark also takes in how far
 * the iterators of its `for` loops have come, and the length of a list that it is about to append to.
 *
 * A module's variables are globals, which other frames can change. They count only while no other frame has them.
 */
#pragma once

#include "interpreters/cpython.h"
#include "interpreters/frame.h"
#include "memtrace/containers.h"

struct call_mark {
    uint64_t own;
    uintptr_t globals;      /* the address of the frame's dictionary */
    uint64_t globals_state; /* of a module's frame; else 0 */
};

/* `kinds` remembers the process's types, and is a table of `unsigned`. Never sets python->has_failed. */
struct call_mark python_call_mark(struct cpython *python, struct table *kinds, const struct interpreted_frame *frame);

/* The address of the frame's first variable. */
uintptr_t python_frame_slots(const struct cpython *python, uintptr_t frame);

static inline bool python_is_same_call(const struct call_mark *before, const struct call_mark *now)
{
    return before->own == now->own &&
           (!before->globals_state || !now->globals_state || before->globals_state == now->globals_state);
}
