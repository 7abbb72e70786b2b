#include "findings/finders.h"

#include "explain/verdict.h"

static const char *what_took_the_room(const struct report *report)
{
    const struct holder *largest = report->ledger.rows.count ? report->ledger.rows.items : NULL;
    if (!largest || report->ledger.bytes < percent_of(report->limit.bytes, MOST_PERCENT))
        return intern_format("The files that it keeps mapped do not fit beside the %s that it holds.",
                             SIZE(report->ledger.bytes));
    return intern_format("It holds %s, which leaves too little for its code and mapped files; %s has %s.",
                         SIZE(report->ledger.bytes), holder_label(largest), SIZE(largest->resident_bytes));
}

static const char *remedy_for(const struct report *report)
{
    return report->advice.mem_bytes > report->limit.bytes
               ? intern_format("More time would not cure that: try --mem=%s.",
                               format_mem_option(report->advice.mem_bytes).text)
               : "More time would not cure that: hold less, or ask for more memory.";
}

void find_stalled(const struct report *report, finding_list *found)
{
    struct stall stall = report_stall(report);
    if (!stall.is_found)
        return;
    finding_add(found, FINDING_STALLED, report->outcome.kill ? FINDING_RANK_CONTEXT : FINDING_RANK_VERDICT, 0,
                "The job lost %s of its %s at the %s limit: the kernel kept evicting pages that it needed (%" PRIu64
                " major faults%s). %s %s",
                DURATION(stall.lost_us), DURATION(report->facts.end.time_us), SIZE(report->limit.bytes),
                stall.major_faults,
                stall.refault_bytes ? intern_format(", %s read again", SIZE(stall.refault_bytes)) : "",
                what_took_the_room(report), remedy_for(report));
}
