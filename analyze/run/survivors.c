#include "run/survivors.h"

const struct heap_record *survivors_until(const struct facts *facts, uint64_t pid, uint64_t time_us)
{
    const struct heap_record *found = NULL;
    FOR_EACH (heap, &facts->survivors)
        found = heap->process == pid && heap->time_us <= time_us ? heap : found;
    return found;
}

const struct heap_record *survivors_after(const struct facts *facts, uint64_t pid, uint64_t time_us)
{
    FOR_EACH (heap, &facts->survivors)
        if (heap->process == pid && heap->time_us > time_us)
            return heap;
    return NULL;
}
