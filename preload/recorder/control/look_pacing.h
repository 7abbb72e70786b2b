/* When to look at what the job is doing. Pure arithmetic, with no clock of its own.
 *
 * Growth is given to the lines that were seen running meanwhile, so looks follow growth and not time: one before each
 * snapshot that will show growth, and one for each step of a rise, with shorter steps near the limit. A job that does
 * not grow is looked at ever more rarely. Looks are part of a poll, so they draw on the budgets of pacing.h.
 */
#pragma once

#include "recorder/activity/looks.h"
#include "recorder/control/pacing.h"

/* All zeroes is a new one. */
struct look_pacing {
    uint64_t trough_bytes[GAUGE_COUNT]; /* the least since the last look */
    uint64_t looked_us, looked_at_all_us;
    uint64_t cost_us;       /* of the last look */
    bool is_lower_rise;     /* the last decision was for a rise below an earlier peak */
    uint64_t lower_paid_us; /* when the looks at such rises will have been earned */
};

/* Call it after every reading. */
enum look_scope look_pacing_decide(struct look_pacing *looks, const struct pacing *pacing, enum poll_cause cause,
                                   bool wants_snapshot);
void look_pacing_note(struct look_pacing *looks, const struct pacing *pacing, enum look_scope scope, uint64_t cost_us);

/* Whether the job is so near a limit, and rising, that a kill may come before the next look. */
bool look_pacing_may_be_last(const struct pacing *pacing);
