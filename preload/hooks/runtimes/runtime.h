/* A provider for one language, whose frames take the place of its interpreter's native ones in a stack.
 *
 * A new language is one file that defines a `struct runtime`, and its name in table.h.
 */
#pragma once

#include "hooks/elf/objects.h"
#include "interpreters/frame.h"

/* One walk of the calling thread. It comes before the real free, realloc or munmap, which may release a frame. */
struct runtime_walk {
    size_t depth;                  /* the most frames to look at */
    uintptr_t caller;              /* the address that called the allocator */
    bool is_called_by_interpreter; /* that address lies in the recognised module */
    bool is_cut;                   /* set by `walk` if it leaves outer frames out */
    size_t count;
    struct interpreted_frame frames[MAX_STACK_FRAMES]; /* innermost first */
};

struct runtime {
    /* Called once for each module. True if it is an interpreter whose frames can be read. */
    bool (*recognise)(const struct object *object);

    /* That module has been unloaded. */
    void (*forget)(void);

    /* Fills in the frames. The interpreter must keep them readable until end_walk, which always follows. */
    void (*walk)(struct runtime_walk *walk);
    void (*end_walk)(void);

    /* Called for each native frame of the interpreter, from the inside out, with `evaluations` starting at 0. Gives the
     * highest `run` whose frames this native frame or one inside it evaluates. */
    uintptr_t (*evaluates)(uintptr_t address, uintptr_t frame_end, uintptr_t *evaluations);

    /* Writes the frame's function and file as two strings, and returns their size; or 0 if they are gone. */
    size_t (*spell)(const struct interpreted_frame *frame, char *buffer, size_t size);

    void (*before_unmap)(void);

    /* In the child, once it has joined the recorder. */
    void (*after_fork)(void);
};
