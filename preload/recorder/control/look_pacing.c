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
    RISING_TIME_SHARE = 100, /* for one step to a new peak; less is waited for after more steps, as those are few */
    LOWER_TIME_SHARE = 500,  /* on average, for rises below an earlier peak, which a job may repeat for ever */
    USUAL_TIME_SHARE = 1000,

    LEAST_REST_COSTS = 4,               /* however fast the rise, readings get most of the time */
    LOWER_BURST_US = 3000,              /* what such rises may take at once: a dozen looks */
    SNAPSHOTS_RESERVE_BYTES = 16 << 10, /* of the credit for the trace, which they leave to snapshots */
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
    bool has_grown = false, is_above_snapshots = false;
    uint64_t steps = 0;
    for (size_t i = 0; i < GAUGE_COUNT; i++) {
        const struct gauge *gauge = &pacing->gauges[i];
        uint64_t bytes = gauge->bytes + gauge->doubt_bytes;
        looks->trough_bytes[i] = min_u64(looks->trough_bytes[i], gauge->bytes);
        has_grown |= bytes > looks->trough_bytes[i] + LEAST_GROWTH_BYTES;
        steps = max_u64(steps, (gauge->bytes - looks->trough_bytes[i]) / step_of(gauge));
        is_above_snapshots |= bytes > gauge->snapshot_peak_bytes + LEAST_GROWTH_BYTES;
    }
    uint64_t round_us = clamp_u64(pacing->now_us / ROUND_SHARE, SHORTEST_ROUND_US, LONGEST_ROUND_US);
    if (pacing->now_us - looks->looked_at_all_us >= round_us && has_rested(looks, pacing, USUAL_TIME_SHARE))
        return LOOK_AT_ALL;

    bool is_wanted;
    uint64_t rising_share = look_pacing_may_be_last(pacing) ? LAST_TIME_SHARE : RISING_TIME_SHARE;
    looks->is_lower_rise = false;
    if (wants_snapshot) /* which takes far longer than a look */
        is_wanted = has_grown || cause == POLL_URGENT;
    else if (cause == POLL_URGENT) /* a refusal, or a request that may be the last; the hooks ration these */
        is_wanted = pacing->trace_credit_bytes > 0;
    else if (is_above_snapshots)
        is_wanted = steps && has_rested(looks, pacing, max_u64(rising_share / steps / steps, LEAST_REST_COSTS));
    else
        is_wanted = looks->is_lower_rise =
            steps && pacing->trace_credit_bytes > SNAPSHOTS_RESERVE_BYTES &&
            looks->lower_paid_us <= pacing->now_us + (uint64_t)LOWER_BURST_US * LOWER_TIME_SHARE;
    return is_wanted ? LOOK_AT_GROWING : LOOK_NONE;
}

void look_pacing_note(struct look_pacing *looks, const struct pacing *pacing, enum look_scope scope, uint64_t cost_us)
{
    for (size_t i = 0; i < GAUGE_COUNT; i++)
        looks->trough_bytes[i] = pacing->gauges[i].bytes;
    looks->looked_us = pacing->now_us;
    looks->looked_at_all_us = scope == LOOK_AT_ALL ? pacing->now_us : looks->looked_at_all_us;
    looks->cost_us = cost_us;
    if (scope == LOOK_AT_GROWING && looks->is_lower_rise)
        looks->lower_paid_us =
            max_u64(looks->lower_paid_us, pacing->now_us) + pacing_at_leisure(pacing, cost_us * LOWER_TIME_SHARE);
}
