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

struct survivors_rise survivors_last_rise(const struct facts *facts, uint64_t pid, uint64_t time_us)
{
    struct survivors_rise rise = {0};
    uint64_t kept_bytes = UINT64_MAX;
    FOR_EACH (heap, &facts->survivors) {
        if (heap->process != pid || heap->time_us > time_us)
            continue;
        rise = heap->kept_bytes > kept_bytes ? (struct survivors_rise){rise.from_us, rise.collections + 1}
                                             : (struct survivors_rise){heap->time_us, 0};
        kept_bytes = heap->kept_bytes;
    }
    return rise;
}
