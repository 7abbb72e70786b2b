#include "findings/finders.h"

#include "explain/crew.h"

static bool was_stopped(const struct report *report)
{
    return report_has_hit_limit(report) || report->verdict == VERDICT_STALLED;
}

static const char *generic_remedy(const struct report *report, uint64_t fitting)
{
    const char *limit = intern_text(SIZE(report->limit.bytes));
    if (!was_stopped(report))
        return intern_format(
            "That left little of %s: add no more of them, and for larger work run fewer or ask for more memory.",
            limit);
    if (!fitting)
        return intern_format("Not even one is sure to fit under %s: give each less work, or ask for more memory.",
                             limit);
    const char *fit =
        intern_format("With room to grow, %" PRIu64 " fit%s under %s", fitting, fitting == 1 ? "s" : "", limit);
    return has_many_ranks(&report->facts)
               ? intern_format("%s: put no more on a node (--ntasks-per-node), or ask by --mem-per-cpu.", fit)
               : intern_format("%s: run %" PRIu64 " at a time.", fit, fitting);
}

/* What the workers run, and what their parent waits in. */
static struct cure_query query_for(const struct report *report, const struct crew *crew)
{
    const struct ledger *ledger = &report->ledger;
    struct cure_query query = query_about(report, FINDING_MANY_WORKERS, NULL);
    query_set_process(&query, crew->member);
    query.held_bytes = crew->bytes;
    query.room_bytes = excess(report->limit.bytes, excess(ledger->bytes, crew->bytes));
    query.workers = crew->count;
    query.fitting_workers = crew_fitting(report, crew);
    FOR_EACH (line, &ledger->lines)
        if (line->pid == crew->member->pid || line->pid == crew->member->parent_pid)
            cure_query_add(&query, line->running);
    FOR_EACH (share, &ledger->shares)
        if (share->pid == crew->member->pid && share->resident_bytes >= percent_of(crew->full_bytes, VISIBLE_PERCENT))
            cure_query_add(&query, share->stack);
    return query;
}

/* Where each worker leaks, fewer of them only last longer. */
void find_many_workers(const struct report *report, finding_list *found)
{
    if (!report_is_pressed(report) || limit_is_address_space(&report->limit) || report->advice.endless)
        return;
    struct crew crew = crew_find(report);
    if (!crew.member)
        return;
    uint64_t cpus = report->facts.job.cpus ? report->facts.job.cpus : report->facts.header.cpus;
    struct cure_query query = query_for(report, &crew);
    const char *generic = generic_remedy(report, query.fitting_workers),
               *diagnosis = intern_format("%" PRIu64 " %s processes of up to %s each held %s together, on %s%" PRIu64
                                          " CPU%s%s.",
                                          crew.count, process_program(crew.member), SIZE(crew.full_bytes),
                                          SIZE(crew.bytes), crew.count > cpus ? "only " : "", cpus,
                                          cpus == 1 ? "" : "s", *report->facts.job.scheduler ? " allocated" : "");
    finding_add_cured(found,
                      (struct finding){FINDING_MANY_WORKERS, FINDING_RANK_CAUSE, crew.bytes, .message = diagnosis},
                      was_stopped(report) ? cure_find(&query, generic) : (struct cure){.text = generic});
}
