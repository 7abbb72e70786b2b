#include "recorder/output/call_records.h"

#include "recorder/output/trace.h"

enum { PROCESS, TIME, FIRST_CALL, MOST_NUMBERS_PER_CALL = 3 };

static uint64_t numbers[MAX_RECORD_NUMBERS];
static size_t count;
static uint64_t last_time_us, allocations;

void call_records_flush(void)
{
    if (count)
        trace_write_numbers(RECORD_CALLS, numbers, count);
    count = 0;
}

/* `size` is NULL for a free. */
static void add(uint32_t process, uint64_t time_us, uint64_t subject, const uint64_t *size)
{
    if (count && (numbers[PROCESS] != process || count + MOST_NUMBERS_PER_CALL > LENGTH_OF(numbers)))
        call_records_flush();
    if (!count) {
        numbers[PROCESS] = process;
        numbers[TIME] = last_time_us = time_us;
        count = FIRST_CALL;
    }
    uint64_t delay_us = excess(time_us, last_time_us);
    numbers[count++] = subject << CALL_FLAG_BITS | (size ? 0U : CALL_IS_FREE) | (delay_us ? CALL_HAS_DELAY : 0U);
    if (size)
        numbers[count++] = *size;
    if (delay_us)
        numbers[count++] = delay_us;
    last_time_us += delay_us;
}

uint64_t call_records_allocate(uint32_t process, uint64_t time_us, uint32_t site, uint64_t size)
{
    add(process, time_us, site, &size);
    return ++allocations;
}

void call_records_free(uint32_t process, uint64_t time_us, uint64_t number)
{
    add(process, time_us, allocations - number, NULL);
}
