#include "recorder/output/call_records.h"

enum { PROCESS, TIME, FIRST_CALL, MOST_NUMBERS_PER_CALL = 3 };

void call_records_flush(struct call_records *calls)
{
    if (calls->count)
        trace_write_numbers(calls->trace, RECORD_CALLS, calls->numbers, calls->count);
    calls->count = 0;
}

/* `size` is NULL for a free. */
static void add(struct call_records *calls, uint32_t process, uint64_t time_us, uint64_t subject, const uint64_t *size)
{
    if (calls->count &&
        (calls->numbers[PROCESS] != process || calls->count + MOST_NUMBERS_PER_CALL > LENGTH_OF(calls->numbers)))
        call_records_flush(calls);
    if (!calls->count) {
        calls->numbers[PROCESS] = process;
        calls->numbers[TIME] = calls->last_time_us = time_us;
        calls->count = FIRST_CALL;
    }
    uint64_t delay_us = excess(time_us, calls->last_time_us);
    calls->numbers[calls->count++] =
        subject << CALL_FLAG_BITS | (size ? 0U : CALL_IS_FREE) | (delay_us ? CALL_HAS_DELAY : 0U);
    if (size)
        calls->numbers[calls->count++] = *size;
    if (delay_us)
        calls->numbers[calls->count++] = delay_us;
    calls->last_time_us += delay_us;
}

uint64_t call_records_allocate(struct call_records *calls, uint32_t process, uint64_t time_us, uint32_t site,
                               uint64_t size)
{
    add(calls, process, time_us, site, &size);
    return ++calls->allocations;
}

void call_records_free(struct call_records *calls, uint32_t process, uint64_t time_us, uint64_t number)
{
    add(calls, process, time_us, calls->allocations - number, NULL);
}
