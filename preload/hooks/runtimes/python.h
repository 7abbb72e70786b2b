/* Reads the calling thread's Python frames from the interpreter's own structures, with or without the GIL.
 *
 * Walk before the real free, realloc or munmap, never after: the call may release the current frame.
 */
#pragma once

#include "hooks/runtimes/python_code.h"
#include "hooks/stack/unwind.h"

/* Called once for each module. True if it is an interpreter whose frames can be read. */
bool python_recognise(const struct object *object);
void python_forget(void);
bool python_is_present(void);

/* Every walk lies between these, which keep an exiting interpreter from unmapping frames under it. */
bool python_begin_walk(void);
void python_end_walk(void);
void python_before_unmap(void);
void python_after_fork(void);

/* Fills in at most `capacity` frames, innermost first, from at most `depth` of the thread's. Deep in a recursion only
 * calls that were not seen before are kept, which leaves room for the code that started it. `caller` is the address
 * that called the allocator. */
size_t python_walk(struct python_frame *frames, size_t capacity, size_t depth, uintptr_t caller);

/* For memory that the interpreter takes while no Python code runs. A free-threaded one maps room for all of the job's
 * objects as it starts, which its native frames would not tell anybody. Returns 1 if the frame applies, or 0. */
size_t python_stand_in(struct python_frame *frame);

/* Called for each native frame of the interpreter, from the inside out, with `evaluations` starting at 0. Gives the
 * highest `run` whose frames this native frame or one inside it evaluates. */
uintptr_t python_evaluates(const struct native_frame *frame, uintptr_t *evaluations);

/* Sends EVENT_CODE. `buffer` is scratch space. */
bool python_announce(const struct python_frame *frame, char *buffer, size_t size);
