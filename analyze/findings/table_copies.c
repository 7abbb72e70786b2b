/* Lines that each hold the same amount are most likely versions of one table. */
#include "findings/finders.h"

#include "explain/call.h"

enum {
    LEAST_COPIES = 3, /* two are an input and its result */
    ALIKE_PERCENT = 3,
    NAMED_COPIES = 3,
};

static uint64_t size_of(const struct holder *row)
{
    bool is_data = row->kind <= KIND_BRK && row->stack && frame_is_own(row->stack->lead) &&
                   holder_python_line(row) == row->stack->lead;
    return !is_data || row->processes > 1 ? 0
           : holder_will_be_filled(row)   ? max_u64(row->requested_bytes, row->resident_bytes)
                                          : row->resident_bytes;
}

static bool is_alike(const struct holder *row, const struct holder *first)
{
    return row->pid == first->pid &&
           distance(size_of(row), size_of(first)) <= percent_of(size_of(first), ALIKE_PERCENT);
}

void find_table_copies(const struct report *report, finding_list *found)
{
    const holder_list *rows = &report->ledger.rows;
    if (!report_has_hit_limit(report) || report->growth.reading >= GROWTH_UNCLEAR)
        return;
    FOR_EACH (first, rows) {
        uint64_t each_bytes = size_of(first), count = 0;
        const char *places = "";
        if (first->resident_bytes < max_u64(percent_of(report->ledger.bytes, NOTABLE_PERCENT), TRIFLE_BYTES))
            return;
        FOR_EACH (row, rows)
            if (each_bytes && is_alike(row, first) && count++ < NAMED_COPIES)
                places = intern_format("%s%s%s", places, *places ? ", " : "", frame_place(row->stack->lead));
        /* The layers of a model have like sizes too. */
        if (count < LEAST_COPIES || count * each_bytes < percent_of(report->ledger.bytes, MOST_PERCENT) ||
            call_find(&report->ledger, &report->usage, first).is_step)
            continue;
        struct cure_query query = query_about(report, FINDING_TABLE_COPIES, first);
        FOR_EACH (row, rows)
            if (is_alike(row, first))
                cure_query_add(&query, row->stack);
        const char *diagnosis =
            intern_format("%" PRIu64 " lines each hold %s (%s%s), so they are likely versions of one table.", count,
                          SIZE(each_bytes), places, count > NAMED_COPIES ? " and more" : "");
        finding_add_cured(
            found, (struct finding){FINDING_TABLE_COPIES, FINDING_RANK_CAUSE, count * each_bytes, .message = diagnosis},
            cure_find(&query, "Give each result the name of the one that it replaces, or del the old one."));
        return;
    }
}
