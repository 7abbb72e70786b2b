/* What a language's runtime has told the recorder of itself. Few processes have any. */
#pragma once

#include "recorder/ingest/sites.h"

struct runtime_state {
    /* What its interpreter was last running, until a look has written that. */
    uint64_t thread, unchanged_frames;
    size_t frame_count;
    struct stack_frame frames[MAX_STACK_FRAMES];

    uint64_t heap_written_us;
    bool is_java;
};

/* Makes it if it is not there. */
struct runtime_state *runtime_state_of(struct runtime_state **state);

void runtime_take_running(struct runtime_state *state, const union event *event);

/* Writes that as an executing record, if it is new. */
void runtime_write_running(struct runtime_state *state, struct sites *sites, uint32_t process);

/* Sets the record's time, and leaves it out if the last one is too recent to differ. */
void runtime_write_heap(struct runtime_state *state, struct trace *trace, struct heap_record heap);
