#include "hooks/runtimes/runtime.h"

#include "hooks/transport/channel.h"

void runtime_send_note(enum note_code code)
{
    struct process_event event = {.time_ns = now_ns(), .value = code};
    channel_send(EVENT_NOTE, 0, &event, sizeof event, NULL, 0);
}

struct code_range code_range_of(const struct object *object, const char *name)
{
    struct code_range range = {0};
    range.start = object_symbol(object, name, &range.size);
    return range;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): another provider counts there */
uintptr_t runtime_evaluates_by_address(uintptr_t address, uintptr_t frame_end, uintptr_t *evaluations)
{
    (void)address, (void)evaluations;
    return frame_end;
}
