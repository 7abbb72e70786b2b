#include "memtrace/trend.h"

#define LEAST_USER_US (100 * MILLISECOND_US) /* the kernel counts it in ticks of 10 ms */

enum {
    PARTS = 3,
    LEAST_PART_SHARE = 6, /* each gains one part in this many: half of what an even rise gives it */
    LEAST_STEPS = 4,      /* fewer are single events */
    LEVELS = 16,          /* a step is a rise by one of these; a smaller one may be sampling error */
    PAUSE_TIMES = 2,      /* steps come unevenly, so the last pause may be this many times the longest before it */
    MOST_STARTS = 256,    /* to try, which keeps a long series cheap */
};

/* When the ceiling from the first sample on had gained so much. */
static uint64_t reached_us(const struct sample *samples, size_t count, uint64_t gained_bytes)
{
    size_t i = 0;
    while (i + 1 < count && excess(samples[i].bytes, samples->bytes) < gained_bytes)
        i++;
    return samples[i].time_us;
}

enum clock { CLOCK_WALL, CLOCK_USER };

static uint64_t time_on(enum clock clock, const struct sample *sample)
{
    return clock == CLOCK_USER ? sample->user_us : sample->time_us;
}

/* The ceiling's gain if it is even, and else 0. */
static uint64_t even_gain(const struct sample *samples, size_t count, enum clock clock)
{
    uint64_t span_us = time_on(clock, &samples[count - 1]) - time_on(clock, samples);
    if (clock == CLOCK_USER && span_us < LEAST_USER_US)
        return 0;
    uint64_t ceiling = samples->bytes, least = UINT64_MAX;
    uint64_t before = ceiling;
    size_t i = 0;
    for (uint64_t part = 1; part <= PARTS; part++) {
        uint64_t end_us = time_on(clock, samples) + scale(span_us, part, PARTS);
        for (; i < count && time_on(clock, &samples[i]) <= end_us; i++)
            ceiling = max_u64(ceiling, samples[i].bytes);
        uint64_t level = ceiling;
        if (i && i < count) /* between two samples, a rise is taken to be even */
            level += scale(excess(samples[i].bytes, ceiling), end_us - time_on(clock, &samples[i - 1]),
                           time_on(clock, &samples[i]) - time_on(clock, &samples[i - 1]));
        least = min_u64(least, level - before);
        before = level;
    }
    return least >= (ceiling - samples->bytes) / LEAST_PART_SHARE ? ceiling - samples->bytes : 0;
}

static bool goes_on(const struct sample *samples, size_t count, uint64_t gained_bytes)
{
    uint64_t step_us = samples->time_us, longest_us = 0, steps = 0;
    for (uint64_t level = 1; level <= LEVELS; level++) {
        /* The last level lies a little short of the top, which a trickle can reach much later. */
        uint64_t time_us = reached_us(samples, count, scale(gained_bytes, 2 * level - 1, 2 * (uint64_t)LEVELS));
        steps += time_us > step_us;
        longest_us = max_u64(longest_us, time_us - step_us);
        step_us = time_us;
    }
    return steps >= LEAST_STEPS && samples[count - 1].time_us - step_us <= PAUSE_TIMES * longest_us;
}

static struct trend described(const struct sample *samples, size_t count, size_t first, uint64_t gained_bytes)
{
    if (!gained_bytes)
        return (struct trend){0};
    uint64_t from_us = samples[first].time_us, to_us = samples[count - 1].time_us;
    return (struct trend){first, from_us,      reached_us(samples + first, count - first, gained_bytes / 2),
                          to_us, gained_bytes, scale(gained_bytes, SECOND_US, to_us - from_us)};
}

struct trend trend_since(const struct sample *samples, size_t count, uint64_t from_us)
{
    size_t first = 0;
    while (first + 1 < count && samples[first].time_us < from_us)
        first++;
    uint64_t gained_bytes = excess(samples[count - 1].bytes, samples[first].bytes);
    return described(samples, count, first, goes_on(samples + first, count - first, gained_bytes) ? gained_bytes : 0);
}

struct trend trend_of(const struct sample *samples, size_t count)
{
    struct trend best = {0};
    for (size_t first = 0; first + LEAST_STEPS < count; first += count / MOST_STARTS + 1) {
        if (first && samples[first].bytes < samples[first - 1].bytes) /* from a trough, a cycle would count as gain */
            continue;
        uint64_t gained_bytes = even_gain(samples + first, count - first, CLOCK_WALL);
        gained_bytes = gained_bytes ? gained_bytes : even_gain(samples + first, count - first, CLOCK_USER);
        /* A later start that loses next to nothing leaves out the time before the rise. */
        if (gained_bytes && gained_bytes >= best.gained_bytes - best.gained_bytes / LEVELS / LEVELS &&
            goes_on(samples + first, count - first, gained_bytes))
            best = (struct trend){.first = first, .gained_bytes = max_u64(best.gained_bytes, gained_bytes)};
    }
    return described(samples, count, best.first, best.gained_bytes);
}
