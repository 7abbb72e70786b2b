/* A library's own allocator is full of pages from a line that has finished, and something else does not fit. The trace
 * cannot see into such a pool, so whether those pages are still in use is left open. */
#include "findings/finders.h"

/* A row is named after the pool of its largest part, which may be a small one: an import has thousands. */
static uint64_t pooled_bytes(const struct ledger *ledger, const struct holder *row)
{
    uint64_t bytes = 0;
    FOR_EACH (holder, &ledger->holders)
        bytes += row->pool && holder->pool == row->pool && row_key(holder) == row_key(row) ? holder->resident_bytes : 0;
    return bytes;
}

void find_pool_retention(const struct report *report, finding_list *found)
{
    const struct crossing *crossing = &report->crossing;
    if (!crossing->is_found || crossing->share.subject == SUBJECT_POOL || report->growth.reading >= GROWTH_UNCLEAR)
        return;
    FOR_EACH (row, &report->ledger.rows) {
        if (row->resident_bytes < percent_of(report->ledger.bytes, CAUSE_PERCENT))
            return;
        uint64_t bytes = pooled_bytes(&report->ledger, row);
        if (!bytes || row->subject == SUBJECT_WATCHED || row_key(row) == row_key(&crossing->holder) ||
            bytes < percent_of(report->ledger.bytes, CAUSE_PERCENT))
            continue;
        struct cure_query query = query_about(report, FINDING_POOL_RETENTION, row);
        struct cure cure = cure_find(&query, NULL);
        const char *diagnosis = intern_format("%s is in %s, which %s filled. That may be data that you have dropped: "
                                              "such a pool keeps freed pages for its own use.",
                                              describe_share(report, bytes), row->pool, row_label(row));
        if (cure.text)
            finding_add_cured(
                found, (struct finding){FINDING_POOL_RETENTION, FINDING_RANK_CAUSE, bytes, .message = diagnosis}, cure);
        return;
    }
}
