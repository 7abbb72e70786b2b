#include "recorder/ingest/runtime_state.h"

#define LONGEST_HEAP_GAP_US (30 * SECOND_US)

enum { HEAP_GAP_SHARE = 64 }; /* of the run so far: a trend needs no more points than this */

struct runtime_state *runtime_state_of(struct runtime_state **state)
{
    return *state = *state ? *state : allocate_zeroed(1, sizeof **state);
}

void runtime_take_running(struct runtime_state *state, const union event *event)
{
    const struct running_event *running = &event->running;
    size_t bytes = excess(event_words(event->head) * sizeof(uint64_t), sizeof *running);
    state->unchanged_frames =
        min_u64(running->unchanged_frames, state->frame_count ? state->unchanged_frames : UINT64_MAX);
    state->thread = running->thread;
    state->frame_count = min_u64(bytes / sizeof *state->frames, MAX_STACK_FRAMES);
    memcpy(state->frames, running + 1, state->frame_count * sizeof *state->frames);
}

void runtime_write_running(struct runtime_state *state, struct sites *sites, uint32_t process)
{
    if (!state || !state->frame_count)
        return;
    uint32_t stack = sites_stack(sites, state->frames, state->frame_count, false);
    trace_write(sites->trace, RECORD_EXECUTING,
                &(struct executing_record){trace_now_us(sites->trace), process, state->thread, stack, THREAD_RUNNING,
                                           state->unchanged_frames});
    state->frame_count = 0;
}

void runtime_write_heap(struct runtime_state *state, struct trace *trace, struct heap_record heap)
{
    heap.time_us = trace_now_us(trace);
    if (heap.time_us - state->heap_written_us < min_u64(heap.time_us / HEAP_GAP_SHARE, LONGEST_HEAP_GAP_US) &&
        !heap.flags)
        return;
    state->heap_written_us = heap.time_us;
    trace_write(trace, RECORD_HEAP, &heap);
}
