#include "interpreters/cpython_walk.h"

enum {
    OWNED_BY_C_STACK = 3,
    EXACT_FRAMES = 96, /* this many are kept whether or not they repeat: half of a recorded stack */
    SEEN_CALLS = 128,  /* more than the frames that fit beyond those */
};

/* An exiting interpreter frees the states of daemon threads, so a pointer counts only if it was read before that. */
static inline uintptr_t follow(struct cpython *python, uintptr_t object, size_t offset)
{
    uintptr_t pointer = object ? word_at(python, object, offset) : 0;
    return is_pointer(pointer) && (READS_CAN_FAIL || !python->is_finalizing()) ? pointer : 0;
}

/* Adds the frame's call site to a small set, and says whether it was there. */
static bool is_repeat(struct cpython *python, uintptr_t frame, uint32_t seen[SEEN_CALLS])
{
    uint64_t hash = hash_pair(word_at(python, frame, python->layout.code),
                              (uint32_t)int_at(python, frame, python->layout.position));
    uint32_t mark = (uint32_t)(hash >> 32) | 1;
    for (size_t i = 0; i < SEEN_CALLS; i++) {
        uint32_t *slot = &seen[(hash + i) % SEEN_CALLS];
        if (*slot == mark)
            return true;
        if (!*slot) {
            *slot = mark;
            break;
        }
    }
    return false;
}

uintptr_t cpython_innermost_frame(struct cpython *python, uintptr_t state)
{
    uintptr_t frame = follow(python, state, python->layout.current_frame);
    return python->layout.has_c_frame ? follow(python, frame, python->layout.c_frame_current) : frame;
}

size_t cpython_walk(struct cpython *python, uintptr_t state, struct interpreted_frame *frames, size_t capacity,
                    size_t depth, bool *is_cut)
{
    uintptr_t frame = cpython_innermost_frame(python, state);
    uintptr_t c_frame = python->layout.first_c_frame ? follow(python, state, python->layout.first_c_frame) : 0;
    return cpython_walk_from(python, frame, c_frame, frames, capacity, depth, is_cut);
}

size_t cpython_walk_from(struct cpython *python, uintptr_t frame, uintptr_t c_frame, struct interpreted_frame *frames,
                         size_t capacity, size_t depth, bool *is_cut)
{
    const struct cpython_layout *layout = &python->layout;
    uint32_t seen[SEEN_CALLS] = {0};
    uintptr_t skipped = 0, runs = 0;
    size_t count = 0, run_start = 0;
    for (; frame && count < capacity && depth; depth--, frame = follow(python, frame, layout->caller)) {
        bool is_shim = layout->entries == ENTRY_SHIM && byte_at(python, frame, layout->owner) >= OWNED_BY_C_STACK;
        if (!is_shim && (count < EXACT_FRAMES || !is_repeat(python, frame, seen))) {
            if (skipped && count + 1 < capacity) /* what this frame called */
                count += cpython_describe(python, skipped, &frames[count]);
            count += cpython_describe(python, frame, &frames[count]);
            skipped = 0;
        } else if (!is_shim) {
            if (skipped && frames[count - 1].function)
                frames[count++] = (struct interpreted_frame){.key = KEY_LEFT_OUT};
            skipped = frame;
        }
        if (is_shim || layout->entries == ENTRY_EVERY_FRAME ||
            (layout->is_entry && byte_at(python, frame, layout->is_entry))) {
            runs++;
            while (run_start < count)
                frames[run_start++].run = is_shim ? frame : c_frame ? c_frame : runs;
            c_frame = follow(python, c_frame, layout->next_c_frame);
        }
    }
    while (run_start < count)
        frames[run_start++].run = UINTPTR_MAX;
    if (frame)
        *is_cut = true;
    return count;
}
