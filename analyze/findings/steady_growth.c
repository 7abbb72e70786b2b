/* Growth with no end, and growth of which the trace cannot tell that. */
#include "findings/finders.h"

enum { KEPT_SITE_PERCENT = 10, KEPT_SITE_BLOCKS = 3 }; /* with less of the gain, or fewer blocks, it is a temporary */

static const char *rate_of(uint64_t bytes_per_second)
{
    if (bytes_per_second >= MIB)
        return intern_format("%s a second", SIZE(bytes_per_second));
    return bytes_per_second * 60 >= MIB ? intern_format("%s a minute", SIZE(bytes_per_second * 60))
                                        : intern_format("%s an hour", SIZE(bytes_per_second * 3600));
}

static const char *outlook(const struct report *report)
{
    uint64_t rate = max_u64(report->growth.bytes_per_second, 1), limit_bytes = report->limit.bytes;
    uint64_t used_bytes = report->outcome.is_running ? report->usage.last.used_bytes : report->peak.bytes;
    if (report->growth.reading == GROWTH_UNCLEAR)
        return "If that has an end, as a load does, more memory is the answer; if it keeps something each time round, "
               "more memory only buys time.";
    if (report->outcome.kind == OUTCOME_COMPLETED && !report_has_hit_limit(report))
        return "A longer run needs more memory.";
    if (report_has_hit_limit(report) || report->verdict == VERDICT_STALLED || used_bytes >= limit_bytes)
        return intern_format("If that has no end, more memory only delays the kill: twice the limit buys %s.",
                             DURATION(scale(limit_bytes, SECOND_US, rate)));
    return intern_format("At that rate it %s the %s limit in %s.",
                         report->outcome.is_running ? "reaches" : "would have reached", SIZE(limit_bytes),
                         DURATION(scale(limit_bytes - used_bytes, SECOND_US, rate)));
}

/* A result that is kept comes from one allocation. A graph that is kept has those of the steps before it too. */
static bool keeps_several_kinds(const struct report *report)
{
    const struct growth *growth = &report->growth;
    size_t sites = 0;
    FOR_EACH (holder, &report->ledger.holders)
        sites += (row_key(holder) == row_key(&growth->row) || row_key(holder) == row_key(&growth->other_row)) &&
                 holder->resident_bytes >= percent_of(growth->gained_bytes, KEPT_SITE_PERCENT) &&
                 holder->blocks >= KEPT_SITE_BLOCKS;
    return sites > 1 || growth->rows > 2;
}

static struct cure cure_for(const struct report *report, enum finding_id id)
{
    const struct holder *row = &report->growth.row;
    struct cure_query query = query_about(report, id, row);
    query.facts[0] = keeps_several_kinds(report) ? "several-allocations" : "one-allocation";
    /* The kernel keeps more for an idle thread than its stack takes. */
    bool is_of_threads = report->growth.has_threads && (row->kind == KIND_THREAD_STACKS || row->kind == KIND_KERNEL);
    query.facts[1] = row->kind == KIND_SHARED_MEMORY ? "shared-memory" : is_of_threads ? "threads" : NULL;
    /* What was being done with the memory of a thread that has no line. */
    FOR_EACH (thread, &report->executing)
        if (thread->pid == row->pid && frame_is_own(thread->stack->lead) && row->stack &&
            !frame_is_own(row->stack->lead))
            cure_query_add(&query, thread->stack);
    struct cure cure = cure_find(&query, NULL);
    /* Of the two readings, the cure for the load does no harm to a leak. */
    query.mechanism = FINDING_TOO_BIG;
    cure = id == FINDING_UNCLEAR_GROWTH && !cure.text ? cure_find(&query, NULL) : cure;
    return cure.text ? cure
                     : (struct cure){.text = "Free or write out what it allocates as the job goes; if it is loading "
                                             "its input, split that."};
}

void find_steady_growth(const struct report *report, finding_list *found)
{
    const struct growth *growth = &report->growth;
    bool is_doubt_worth_telling = growth->reading == GROWTH_UNCLEAR && report->outcome.kind != OUTCOME_COMPLETED &&
                                  report_is_pressed(report) && !report->is_set_too_high;
    if (!report_leaks(report) && !is_doubt_worth_telling)
        return;
    enum finding_id id = report_leaks(report) ? FINDING_STEADY_GROWTH : FINDING_UNCLEAR_GROWTH;
    bool is_cause = report->outcome.kind != OUTCOME_COMPLETED || report_has_hit_limit(report);
    const char *keepers = keepers_phrase(&report->keepers);
    const char *diagnosis = intern_format("%s grew by %s for %s, and was still growing.%s %s", growth_label(growth),
                                          rate_of(growth->bytes_per_second), DURATION(growth->to_us - growth->from_us),
                                          keepers ? intern_format(" It is kept by %s.", keepers) : "", outlook(report));
    finding_add_cured(found,
                      (struct finding){id, is_cause ? FINDING_RANK_CAUSE : FINDING_RANK_CONTEXT, growth->gained_bytes,
                                       .message = diagnosis},
                      cure_for(report, id));
}
