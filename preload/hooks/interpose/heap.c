/* The malloc family. Each hook is a fast path that only counts bytes, and a slow path that is kept out of line. */
#include "hooks/interpose/heap.h"

#include <malloc.h>
#include <stdlib.h>

#include "hooks/base/live_set.h"
#include "hooks/elf/next.h"
#include "hooks/track/sampler.h"
#include "hooks/transport/attach.h"

/* A program may set a limit on itself at any time, and then reaches it by growing. */
enum { LIMIT_CHECK_SAMPLES = 8 };

/* Older C libraries declare none of these. */
EXPORT void *reallocarray(void *block, size_t count, size_t size); /* NOLINT(readability-redundant-declaration) */
EXPORT void free_sized(void *block, size_t size);
EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size);

bool heap_should_record(size_t size)
{
    if (track_is_on())
        return size >= EXACT_BLOCK_BYTES || sampler_takes(size, track_sample_bytes());
    if (attach_has_given_up())
        sampler_rest();
    return false;
}

void *heap_finish(struct call *call, void *block)
{
    if (block)
        track_succeed(call, EVENT_ALLOCATE, block);
    else
        track_fail(call, (uint64_t)errno);
    return block;
}

static RARE_PATH void *refused(size_t size)
{
    if (size)
        track_refusal(size, errno);
    void *volatile nothing = NULL; /* a known result would be merged with the other, at the cost of a saved register */
    return nothing;
}

static inline void *checked(void *block, size_t size)
{
    return LIKELY(block) ? block : refused(size);
}

static void *checked_malloc(size_t size)
{
    return checked(next.malloc(size), size);
}

/* To see the result costs the fast path a frame, so it jumps straight to the real malloc where that cannot fail. */
static _Atomic(void *(*)(size_t)) unsampled_malloc = checked_malloc;

static SLOW_PATH void *malloc_slowly(size_t size)
{
    next_resolve();
    if (!heap_should_record(size))
        return checked_malloc(size);
    if (size < EXACT_BLOCK_BYTES && sample_bytes && thread.samples_to_check-- == 0) {
        thread.samples_to_check = LIMIT_CHECK_SAMPLES;
        void *(*chosen)(size_t) = track_may_be_refused() ? checked_malloc : next.malloc;
        if (chosen != unsampled_malloc)
            unsampled_malloc = chosen;
    }
    struct call call = track_begin(size, 0, false);
    return heap_finish(&call, next.malloc(size));
}

EXPORT FAST_PATH void *malloc(size_t size)
{
    return LIKELY(sampler_skips(size)) ? atomic_load_explicit(&unsampled_malloc, memory_order_relaxed)(size)
                                       : malloc_slowly(size);
}

static SLOW_PATH void free_slowly(void *block)
{
    if (track_free(block, 0) && thread.samples_to_check < LIMIT_CHECK_SAMPLES)
        thread.samples_to_check++;
    next.free(block);
}

EXPORT FAST_PATH void free(void *block)
{
    if (UNLIKELY(live_filter_may_hold(block)))
        free_slowly(block);
    else
        next.free(block);
}

void free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    free_sized(block, size);
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static SLOW_PATH void *calloc_slowly(size_t count, size_t size)
{
    size_t total = product(count, size);
    next_resolve();
    if (!heap_should_record(total))
        return checked(next.calloc(count, size), total);
    struct call call = track_begin(total, 0, true);
    return heap_finish(&call, next.calloc(count, size));
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t total = product(count, size);
    return LIKELY(sampler_skips(total)) ? checked(next.calloc(count, size), total) : calloc_slowly(count, size);
}

/* glibc gives a large block a mapping of its own, behind a header of two words, and resizes that without copying. */
static bool will_be_remapped(const void *old, size_t size)
{
    return size >= EXACT_BLOCK_BYTES && (uintptr_t)old % (uintptr_t)getpagesize() == 2 * sizeof(size_t) &&
           live_set_size(old) >= EXACT_BLOCK_BYTES && live_set_size(old) != LIVE_UNSENT;
}

/* The recorder keeps the old block until the call has returned, or a buffer that grows all the time would seldom be
 * there when it looks. */
static void *remap(void *old, size_t size)
{
    struct call call = track_begin(size, BLOCK_RESIZED, false);
    struct resizing resizing = track_begin_resize(old, size);
    void *block = next.realloc(old, size);
    track_end_resize(resizing, block);
    return heap_finish(&call, block);
}

static SLOW_PATH void *realloc_slowly(void *old, size_t size, bool was_skipped)
{
    next_resolve();
    bool recorded = !was_skipped && heap_should_record(size);
    if (recorded && will_be_remapped(old, size))
        return remap(old, size);
    uint64_t old_size = track_free(old, size);
    struct call call = recorded ? track_begin(size, 0, old != NULL) : (struct call){0};
    void *block = next.realloc(old, size);
    if (!block && old && !size) /* that was a free */
        return NULL;
    if (!block && old_size)
        track_restore(old, old_size);
    return recorded ? heap_finish(&call, block) : checked(block, size);
}

EXPORT void *realloc(void *old, size_t size)
{
    bool is_skipped = sampler_skips(size);
    if (LIKELY(is_skipped && !live_filter_may_hold(old)))
        return checked(next.realloc(old, size), size);
    return realloc_slowly(old, size, is_skipped);
}

void *reallocarray(void *block, size_t count, size_t size)
{
    return realloc(block, product(count, size));
}

/* The aligned forms differ only in the call that they pass on. */
static inline void *allocate_aligned(void *(*const *allocate)(size_t, size_t), size_t alignment, size_t size)
{
    if (LIKELY(sampler_skips(size)))
        return checked((*allocate)(alignment, size), size);
    next_resolve();
    if (!heap_should_record(size))
        return checked((*allocate)(alignment, size), size);
    struct call call = track_begin(size, 0, false);
    return heap_finish(&call, (*allocate)(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return allocate_aligned(&next.memalign, alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return allocate_aligned(&next.aligned_alloc, alignment, size);
}

EXPORT void *valloc(size_t size)
{
    return allocate_aligned(&next.memalign, (size_t)getpagesize(), size);
}

EXPORT void *pvalloc(size_t size)
{
    size_t page_size = (size_t)getpagesize();
    return allocate_aligned(&next.memalign, page_size, max_u64(size, round_up(size, page_size)));
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    bool is_skipped = sampler_skips(size);
    if (!is_skipped)
        next_resolve();
    bool recorded = !is_skipped && heap_should_record(size);
    struct call call = recorded ? track_begin(size, 0, false) : (struct call){0};
    int error = next.posix_memalign(result, alignment, size);
    if (UNLIKELY(error))
        track_refusal(size, error);
    else if (recorded && *result)
        track_succeed(&call, EVENT_ALLOCATE, *result);
    return error;
}
