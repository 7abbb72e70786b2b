/* A provider for one language. Its frames take the place of its interpreter's native ones in a stack.
 *
 * A new language is one file that defines a `struct runtime`, and its name in table.h. Only `recognise` is required.
 */
#pragma once

#include "hooks/elf/objects.h"
#include "interpreters/frame.h"
#include "memtrace/records.h"

struct code_range {
    uintptr_t start;
    size_t size;
};

static inline bool code_range_has(struct code_range range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* That of an exported function; empty if there is none. */
struct code_range code_range_of(const struct object *object, const char *name);

struct native_frame {
    uintptr_t address;   /* within the call instruction */
    uintptr_t frame_end; /* the frame's local variables lie below this */
    unsigned module;
};

/* One walk of the calling thread. It comes before the real free, realloc or munmap, which may release a frame. */
struct runtime_walk {
    size_t depth;                                   /* the most frames to look at */
    const struct native_frame *native, *native_end; /* the first has called the allocator */
    const struct native_frame *outermost;           /* of those in the recognised module; NULL if there is none */
    bool is_called_by_interpreter;                  /* the first is in that module */
    bool is_cut;                                    /* set by `walk` if it leaves outer frames out */
    size_t left_out; /* set by `walk`: so many of the innermost native frames say nothing to the user */
    size_t count;
    struct interpreted_frame *frames; /* room for MAX_STACK_FRAMES, innermost first */
};

/* A place in code that a runtime has compiled, which keeps a frame pointer. */
struct generated_code {
    const ElfW(Ehdr) * object; /* the ELF file in memory that describes it; NULL if there is none */
    size_t size;
    uint64_t key, offset; /* odd, and of the object; and where the code is in that file */
};

struct runtime {
    enum frame_language language;

    /* Before main, in every program that is being recorded. May allocate. */
    void (*start)(char *const arguments[]);

    /* Called once for each module. True if it is an interpreter whose frames can be read. */
    bool (*recognise)(const struct object *object);

    /* That module has been unloaded. */
    void (*forget)(void);

    /* Fills in the frames. The interpreter must keep them readable until end_walk, which always follows. */
    void (*walk)(struct runtime_walk *walk);
    void (*end_walk)(const struct runtime_walk *walk);

    /* Under native frames in which a walk has found something before, it needs to be given none of them. */
    bool walks_alone;

    /* Called for each native frame of the interpreter, from the inside out, with `evaluations` starting at 0. Gives the
     * highest `run` whose frames this native frame or one inside it evaluates. */
    uintptr_t (*evaluates)(uintptr_t address, uintptr_t frame_end, uintptr_t *evaluations);

    /* Whether a native frame of the interpreter stays beside the interpreted ones. */
    bool (*keeps)(uintptr_t address, bool is_innermost);

    /* Writes the frame's function and file as two strings, and returns their size; or 0 if they are gone. */
    size_t (*spell)(const struct interpreted_frame *frame, char *buffer, size_t size);

    /* For an address that is in no module. */
    struct generated_code (*locate)(uintptr_t address);

    /* Whether this private mapping is room for the interpreter's own frames. */
    bool (*maps_frames)(uintptr_t caller, size_t size);

    void (*before_unmap)(void);

    /* In the child, once it has joined the recorder. */
    void (*after_fork)(void);
};

/* An `evaluates` for a runtime whose runs are addresses on the stack. */
uintptr_t runtime_evaluates_by_address(uintptr_t address, uintptr_t frame_end, uintptr_t *evaluations);

void runtime_send_note(enum note_code code);
