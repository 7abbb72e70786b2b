/* The steps that every allocating hook takes around its real call. All of them preserve errno.
 *
 * A release is sent before the real call and an allocation after it, so that the recorder sees an address freed before
 * another thread gets it.
 */
#pragma once

#include "hooks/base/hooks.h"

/* One call that is being recorded. */
struct call {
    uint64_t size, stack_key;
    unsigned flags; /* enum event_flag */
    bool has_intent;
    const void *old_address; /* of mremap */
};

/* Whether a hook may record now: the process is attached, and this is not a call from within a hook. */
bool track_is_on(void);

/* The mean gap between samples from now on; 0 if every call is recorded. */
uint64_t track_sample_bytes(void);

/* Before the real call: captures the stack. A call that `fills` the block before it returns can be killed inside, so it
 * is announced. */
struct call track_begin(uint64_t size, unsigned flags, bool fills);

/* The same for an interpreter's room for its frames. That comes and goes with calls, and adds up only in a deep
 * recursion, so it has its stack sampled: it may be given that of an earlier call. */
struct call track_begin_frames(uint64_t size, unsigned flags);

/* After the real call has succeeded. `type` is EVENT_ALLOCATE, EVENT_MAP or EVENT_PIN. */
void track_succeed(struct call *call, enum event_type type, const void *address);

/* After it has failed. */
void track_fail(struct call *call, uint64_t error);

/* After it has ended with nothing to record. */
void track_end(struct call *call);

/* Whether there is a limit at which even a small call would fail. */
bool track_may_be_refused(void);

/* For a call that failed on the fast path. */
SLOW_PATH void track_refusal(uint64_t size, int error);

/* Before a heap block is released. `new_size` is what realloc is to give for it, or 0. Returns its rough size if it had
 * been recorded, else 0. */
uint64_t track_free(const void *block, uint64_t new_size);

struct resizing {
    const void *block;
    uint64_t size, time_ns;
};

/* Around a call that resizes a large heap block, in place of track_free. The free is sent afterwards, with the earlier
 * time, and so leaves alone a block that another thread has had at that address since. `result` is the call's. */
struct resizing track_begin_resize(const void *block, uint64_t new_size);
void track_end_resize(struct resizing resizing, const void *result);

/* Before a range is released. `type` is EVENT_UNMAP or EVENT_UNPIN. */
void track_release(enum event_type type, const void *address, uint64_t size);

/* Before mremap. Only the recorder knows what sort of mapping it is, so it is told to keep that for the new one. */
void track_remap(struct call *call, const void *old_address);

/* Before madvise drops pages. A snapshot sees that by itself, so nothing is sent. */
void track_discard(uint64_t size);

/* The call that was to release this address has failed. `heap_size` is what track_free returned, or 0 for a mapping. */
void track_restore(const void *address, uint64_t heap_size);
