#include "hooks/track/track.h"

#include "hooks/base/live_set.h"
#include "hooks/elf/next.h"
#include "hooks/runtimes/table.h"
#include "hooks/stack/stack.h"
#include "hooks/transport/attach.h"
#include "hooks/transport/channel.h"
#include "hooks/transport/checkpoint.h"

#define INTENT_BYTES (4 * MIB) /* a smaller block is filled too soon for a kill to be likely inside the call */
#define SHALLOW_MAPPING_BYTES (64 * KIB) /* above the 16 KiB that Python maps for its frames */
/* With --sample 0, counting each smaller block would slow it by more than recording it does. A filling ring wakes the
 * recorder instead. */
#define COUNTED_BYTES (4 * KIB)
#define QUICK_ROUNDS_NS                                                                                                \
    (REPEAT_ROUNDS * (10 * MICROSECOND_NS)) /* too short for each to write much of a large block                       \
                                             */

#define NO_DETAIL ((union block_detail){0})

/* Signal handlers and the hooks' own calls must not start a second record inside the first. */
struct guard {
    int saved_errno;
    bool was_in_hook;
};

static inline struct guard enter(void)
{
    struct guard guard = {errno, thread.in_hook};
    thread.in_hook = true;
    atomic_signal_fence(memory_order_seq_cst);
    return guard;
}

static inline void leave(struct guard guard)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread.in_hook = guard.was_in_hook;
    errno = guard.saved_errno;
}

/* With --sample 0, the precise clock would be a large part of each small call. */
static uint64_t event_time_ns(uint64_t size)
{
    return clock_ns(sample_bytes == 0 && size < EXACT_BLOCK_BYTES ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC);
}

uint64_t track_sample_bytes(void)
{
    const struct ring *ring = channel_ring();
    return clamp_u64(ring ? ring->sample_bytes : 0, sample_bytes, widest_sample_bytes);
}

/* The bytes that a recorded heap block stands for, roughly. */
static uint64_t weight_of(uint64_t size)
{
    return size < EXACT_BLOCK_BYTES ? max_u64(size, track_sample_bytes()) : size;
}

static void send_range(enum event_type type, unsigned flags, const void *address, uint64_t size)
{
    struct range_event event = {.time_ns = event_time_ns(size), .address = (uintptr_t)address, .size = size};
    channel_send(type, flags, &event, sizeof event, NULL, 0);
}

static bool send_block(enum event_type type, const struct call *call, const void *address, union block_detail detail)
{
    bool takes_memory = !(call->flags & BLOCK_RESERVED) && (call->flags & (BLOCK_FILE | BLOCK_PINNED)) != BLOCK_FILE;
    uint64_t weight = !takes_memory ? 0 : type == EVENT_ALLOCATE ? weight_of(call->size) : call->size;
    if (call->size >= EXACT_BLOCK_BYTES)
        thread.samples_to_check = 0;
    bool is_urgent = weight >= COUNTED_BYTES && checkpoint_is_urgent(weight, call->stack_key);
    struct block_event event = {0, event_time_ns(call->size), (uintptr_t)address, call->size, call->stack_key, detail};
    if (!channel_send(type, call->flags | (is_urgent ? BLOCK_URGENT : 0), &event, sizeof event, NULL, 0))
        return false;
    if (is_urgent)
        checkpoint_wait();
    else if (weight >= COUNTED_BYTES && type != EVENT_INTENT)
        checkpoint_count_growth(weight);
    return true;
}

bool track_is_on(void)
{
    return !thread.in_hook && attach_is_recording();
}

struct call track_begin(uint64_t size, unsigned flags, bool fills)
{
    struct guard guard = enter();
    uint64_t stack_key = thread.pinning_stack_key;
    if (stack_key && !(flags & BLOCK_ALLOCATOR) && ((flags & BLOCK_SHARED) || size >= EXACT_BLOCK_BYTES))
        flags |= BLOCK_PINNED; /* what the driver may be cutting the pinned block from */
    else
        stack_key =
            (flags & BLOCK_MAPPING) && size < SHALLOW_MAPPING_BYTES ? stack_capture_shallow() : stack_capture(size);
    bool has_intent =
        fills && size >= INTENT_BYTES &&
        send_block(EVENT_INTENT, &(struct call){size, stack_key, flags, .has_intent = false}, &thread, NO_DETAIL);
    leave(guard);
    return (struct call){size, stack_key, flags, .has_intent = has_intent};
}

struct call track_begin_frames(uint64_t size, unsigned flags)
{
    if (thread.frames.until_walk <= size) {
        thread.frames.stack_key = track_begin(size, flags, false).stack_key;
        thread.frames.until_walk = sample_bytes;
    } else {
        thread.frames.until_walk -= size;
    }
    return (struct call){size, thread.frames.stack_key, flags, .has_intent = false};
}

void track_end(struct call *call)
{
    if (call->has_intent) {
        struct guard guard = enter();
        send_range(EVENT_INTENT_END, 0, &thread, call->size);
        leave(guard);
    }
    call->has_intent = false;
}

/* The last of a run of repeats may have stayed. Another thread can free it at any moment. */
static void send_unsent_block(struct repeats *repeats)
{
    if (live_set_size(repeats->block) != LIVE_UNSENT)
        return;
    struct call call = {repeats->size, repeats->stack_key, .flags = 0};
    bool is_sent = send_block(EVENT_ALLOCATE, &call, repeats->block, NO_DETAIL);
    if (is_sent && !live_set_mark_sent(repeats->block, call.size))
        send_range(EVENT_FREE, BLOCK_RESIZED, repeats->block, call.size);
}

static SLOW_PATH void end_repeats(struct repeats *repeats)
{
    bool is_parked = repeats->state == REPEAT_PARKED;
    repeats->state = REPEAT_SENT;
    if (is_parked)
        live_slot_give_up(repeats->slot, repeats->block);
    else
        send_unsent_block(repeats);
}

static bool keep_unsent(struct repeats *repeats)
{
    if (LIKELY(repeats->state == REPEAT_PARKED))
        live_slot_resume(repeats->slot, repeats->block);
    else
        repeats->slot = live_set_add(repeats->block, LIVE_UNSENT);
    repeats->state = repeats->slot ? REPEAT_UNSENT : REPEAT_SENT;
    return repeats->slot;
}

/* A call that gets the address that it got last time has freed that block. Where it does so again and again, too
 * quickly to have used the block, few rounds are sent. Returns true for the others. */
static bool skips_repeat(struct call *call, const void *block)
{
    struct repeats *repeats = &thread.repeats;
    if (block != repeats->block || call->size != repeats->size || call->stack_key != repeats->stack_key) {
        if (repeats->state != REPEAT_SENT)
            end_repeats(repeats);
        if (call->size >= EXACT_BLOCK_BYTES && call->size < INTENT_BYTES && !call->flags && sample_bytes)
            *repeats = (struct repeats){block, call->size, call->stack_key, .rounds = 0};
        return false;
    }
    if (++repeats->rounds % REPEAT_ROUNDS)
        return repeats->are_quick && keep_unsent(repeats);
    uint64_t time_ns = now_ns();
    call->flags |= repeats->are_quick ? BLOCK_REPEATED : 0U;
    repeats->are_quick = time_ns - repeats->timed_ns < QUICK_ROUNDS_NS;
    repeats->timed_ns = time_ns;
    if (repeats->state == REPEAT_PARKED)
        live_slot_give_up(repeats->slot, block);
    repeats->state = REPEAT_SENT;
    return false;
}

static union block_detail describe_heap_block(const void *block, uint64_t size)
{
    static atomic_uint numbered_threads;
    if (size >= EXACT_BLOCK_BYTES) {
        thread.number = thread.number ? thread.number : ++numbered_threads;
        return (union block_detail){.thread = thread.number};
    }
    size_t usable = next.malloc_usable_size ? next.malloc_usable_size((void *)(uintptr_t)block) : 0;
    /* glibc's usable sizes are 8 short of a multiple of 16, which is its header; other allocators have none. */
    uint64_t footprint = usable % 16 == 8 && usable > 8 ? usable + 8 : max_u64(usable, size);
    return (union block_detail){.sample = {(uint32_t)footprint, thread.last_gap_bytes}};
}

static void send_heap_block(const struct call *call, const void *block)
{
    if ((sample_bytes || call->size >= EXACT_BLOCK_BYTES) && !live_set_add(block, call->size)) {
        channel_count_loss();
        return;
    }
    if (!send_block(EVENT_ALLOCATE, call, block, describe_heap_block(block, call->size)))
        live_set_remove(block);
}

void track_succeed(struct call *call, enum event_type type, const void *address)
{
    if (call->has_intent)
        track_end(call);
    struct guard guard = enter();
    if (type != EVENT_ALLOCATE)
        send_block(type, call, address, (union block_detail){(uintptr_t)call->old_address});
    else if (!skips_repeat(call, address))
        send_heap_block(call, address);
    leave(guard);
}

static uint64_t soft_limit(__rlimit_resource_t resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : 0;
}

bool track_may_be_refused(void)
{
    const struct ring *ring = channel_ring();
    return ring && (ring->is_commit_strict || soft_limit(RLIMIT_AS) || soft_limit(RLIMIT_DATA));
}

void track_fail(struct call *call, uint64_t error)
{
    track_end(call);
    if (thread.pinning_stack_key) /* the driver's own attempt: the call that pins reports what came of it */
        return;
    struct guard guard = enter();
    struct refusal_event event = {
        0, now_ns(), call->size, call->stack_key, error, soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA)};
    bool is_urgent =
        (error == ENOMEM || (call->flags & BLOCK_PINNED)) && checkpoint_is_affordable(call->size, call->stack_key);
    if (channel_send(EVENT_REFUSAL, call->flags | (is_urgent ? BLOCK_URGENT : 0), &event, sizeof event, NULL, 0) &&
        is_urgent)
        checkpoint_wait();
    leave(guard);
}

void track_refusal(uint64_t size, int error)
{
    if (track_is_on()) {
        struct call call = track_begin(size, 0, false);
        track_fail(&call, (uint64_t)error);
    }
}

static SLOW_PATH uint64_t send_free(const void *block, uint64_t new_size)
{
    uint64_t size = live_set_remove(block);
    if (size == LIVE_UNSENT || (!size && (sample_bytes != 0 || !block)))
        return 0;
    struct guard guard = enter();
    uint64_t weight = weight_of(size);
    if (weight >= COUNTED_BYTES)
        checkpoint_before_resize(weight, new_size);
    send_range(EVENT_FREE, 0, block, size);
    leave(guard);
    return size ? size : 1;
}

/* Runs inside other hooks too: a free that goes unrecorded would be a false leak. */
uint64_t track_free(const void *block, uint64_t new_size)
{
    struct repeats *repeats = &thread.repeats;
    if (block != repeats->block || repeats->state != REPEAT_UNSENT || thread.in_hook)
        return send_free(block, new_size);
    thread.in_hook = true; /* a signal handler's malloc must not see the slot and the state disagree */
    atomic_signal_fence(memory_order_seq_cst);
    bool is_parked = live_slot_park(repeats->slot, block);
    repeats->state = is_parked ? REPEAT_PARKED : REPEAT_SENT;
    atomic_signal_fence(memory_order_seq_cst);
    thread.in_hook = false;
    return is_parked ? 0 : send_free(block, new_size);
}

struct resizing track_begin_resize(const void *block, uint64_t new_size)
{
    struct guard guard = enter();
    uint64_t size = live_set_remove(block);
    checkpoint_before_resize(size, new_size);
    send_range(EVENT_REMAP, BLOCK_RESIZED, block, new_size);
    leave(guard);
    return (struct resizing){block, size, now_ns()};
}

void track_end_resize(struct resizing resizing, const void *result)
{
    struct guard guard = enter();
    struct range_event event = {.time_ns = resizing.time_ns, .address = (uintptr_t)resizing.block};
    if (result || !live_set_add(resizing.block, resizing.size))
        channel_send(EVENT_FREE, BLOCK_RESIZED, &event, sizeof event, NULL, 0);
    leave(guard);
}

void track_release(enum event_type type, const void *address, uint64_t size)
{
    struct guard guard = enter();
    if (!guard.was_in_hook)
        RUNTIMES_CALL(before_unmap);
    /* A coroutine's stack goes, and a smaller one may take its place. */
    if ((uintptr_t)address < thread.readable_end && (uintptr_t)address + size > thread.readable_start)
        thread.readable_start = thread.readable_end = 0;
    checkpoint_before_release(size);
    send_range(type, 0, address, size);
    leave(guard);
}

void track_remap(struct call *call, const void *old_address)
{
    struct guard guard = enter();
    call->old_address = old_address;
    send_range(EVENT_REMAP, 0, old_address, 0);
    leave(guard);
}

void track_discard(uint64_t size)
{
    if (thread.in_hook)
        return;
    struct guard guard = enter();
    checkpoint_before_discard(size);
    leave(guard);
}

void track_restore(const void *address, uint64_t heap_size)
{
    struct guard guard = enter();
    if (heap_size <= 1 || live_set_add(address, heap_size))
        send_range(EVENT_RESTORE, heap_size ? 0 : BLOCK_MAPPING, address, heap_size);
    leave(guard);
}
