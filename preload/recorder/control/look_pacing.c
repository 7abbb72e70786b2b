#include "recorder/control/look_pacing.h"

#define LEAST_GROWTH_BYTES (256 * KIB)           /* less is noise in the kernel's figure */
#define LEAST_STEP_BYTES (4 * MIB)               /* far from a limit, a line that adds less is in no report */
#define SHORTEST_ROUND_US (100 * MILLISECOND_US) /* between looks at all processes; an interpreter starts meanwhile */
#define LONGEST_ROUND_US (30 * SECOND_US)        /* so that a job that hangs or times out is seen where it stands */

/* A share is one part in this many. */
enum {
    STEP_SHARE = 32,    /* of the use: a line that adds several percent is seen */
    HEADROOM_SHARE = 3, /* of the headroom: the last look is within a few MiB of the kill */
    NEAR_SHARE = 8,     /* of the limit: with less headroom, a rise is likely to be the last */
    ROUND_SHARE = 4,    /* of the run so far, between looks at all processes */

    /* Of the time, what looks may take. */
    LAST_TIME_SHARE = 10,
    RISING_TIME_SHARE = 50,  /* new peaks are few, so over a run this comes to far less */
    UNPAID_TIME_SHARE = 500, /* a rise below an earlier peak, when snapshots have used up the budget */
    USUAL_TIME_SHARE = 1000,

    SNAPSHOTS_RESERVE_BYTES = 16 << 10, /* of the credit for the trace, which such a rise leaves to snapshots */
};

static bool is_near_limit(const struct gauge *gauge)
{
    return gauge->bytes <= gauge->limit_bytes && gauge->limit_bytes - gauge->bytes < gauge->limit_bytes / NEAR_SHARE;
}

static uint64_t step_of(const struct gauge *gauge)
{
    uint64_t step_bytes = max_u64(gauge->bytes / STEP_SHARE, LEAST_STEP_BYTES);
    return is_near_limit(gauge)
               ? clamp_u64((gauge->limit_bytes - gauge->bytes) / HEADROOM_SHARE, LEAST_GROWTH_BYTES, step_bytes)
               : step_bytes;
}

static bool has_rested(const struct look_pacing *looks, const struct pacing *pacing, uint64_t share)
{
    return pacing->now_us - looks->looked_us >= looks->cost_us * share;
}

bool look_pacing_may_be_last(const struct pacing *pacing)
{
    bool is_near = false;
    for (size_t i = 0; i < GAUGE_COUNT; i++)
        is_near |= is_near_limit(&pacing->gauges[i]);
    return is_near && pacing_is_at_new_peak(pacing);
}

enum look_scope look_pacing_decide(struct look_pacing *looks, const struct pacing *pacing, enum poll_cause cause,
                                   bool wants_snapshot)
{
    bool has_grown = false, has_stepped = false, is_above_snapshots = false;
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        const struct gauge *gauge = &pacing->gauges[i];
        uint64_t bytes = gauge->bytes + gauge->doubt_bytes;
        looks->trough_bytes[i] = min_u64(looks->trough_bytes[i], gauge->bytes);
        has_grown |= bytes > looks->trough_bytes[i] + LEAST_GROWTH_BYTES;
        has_stepped |= gauge->bytes > looks->trough_bytes[i] + step_of(gauge);
        is_above_snapshots |= bytes > gauge->snapshot_peak_bytes + LEAST_GROWTH_BYTES;
    }
    uint64_t round_us = clamp_u64(pacing->now_us / ROUND_SHARE, SHORTEST_ROUND_US, LONGEST_ROUND_US);
    if (pacing->now_us - looks->looked_at_all_us >= round_us && has_rested(looks, pacing, USUAL_TIME_SHARE))
        return LOOK_AT_ALL;

    bool is_wanted;
    if (wants_snapshot) /* which takes far longer than a look */
        is_wanted = has_grown || cause == POLL_URGENT;
    else if (cause == POLL_URGENT) /* a refusal, or a request that may be the last; the hooks ration these */
        is_wanted = pacing->trace_credit_bytes > 0;
    else if (is_above_snapshots)
        is_wanted = has_stepped &&
                    has_rested(looks, pacing, look_pacing_may_be_last(pacing) ? LAST_TIME_SHARE : RISING_TIME_SHARE);
    else
        is_wanted = has_stepped && pacing->trace_credit_bytes > SNAPSHOTS_RESERVE_BYTES &&
                    has_rested(looks, pacing, pacing->cpu_credit_us > 0 ? RISING_TIME_SHARE : UNPAID_TIME_SHARE);
    return is_wanted ? LOOK_AT_GROWING : LOOK_NONE;
}

void look_pacing_note(struct look_pacing *looks, const struct pacing *pacing, enum look_scope scope, uint64_t cost_us)
{
    for (size_t i = 0; i < GAUGE_COUNT; i++)
        looks->trough_bytes[i] = pacing->gauges[i].bytes;
    looks->looked_us = pacing->now_us;
    looks->looked_at_all_us = scope == LOOK_AT_ALL ? pacing->now_us : looks->looked_at_all_us;
    looks->cost_us = cost_us;
}
