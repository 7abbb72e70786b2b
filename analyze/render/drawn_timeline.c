#include "render/drawn_timeline.h"

#include "base/intern.h"

static struct timeline copy_timeline(const struct timeline *source)
{
    struct timeline copy = {.indexes = table_copy(&source->indexes)};
    FOR_EACH (row, &source->rows)
        vector_push(&copy.rows, *row);
    FOR_EACH (moment, &source->moments) {
        struct moment *added = vector_push(&copy.moments, *moment);
        memset(&added->entries, 0, sizeof added->entries);
        FOR_EACH (entry, &moment->entries)
            vector_push(&added->entries, *entry);
    }
    return copy;
}

/* A ledger includes the step that no snapshot saw, so it replaces a moment of the same time. */
static void insert_ledger(struct timeline *timeline, const struct ledger *ledger, uint64_t time_us)
{
    size_t kept = 0;
    FOR_EACH (moment, &timeline->moments) {
        if (moment->time_us == time_us)
            vector_free(&moment->entries);
        else
            timeline->moments.items[kept++] = *moment;
    }
    timeline->moments.count = kept;
    timeline_add(timeline, ledger);
    struct moment *at = &timeline->moments.items[kept], added = *at;
    added.time_us = time_us;
    for (; at > timeline->moments.items && at[-1].time_us > added.time_us; at--)
        at[0] = at[-1];
    *at = added;
}

static int largest_row_first(const void *a, const void *b, void *rows)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    const struct holder *items = rows;
    int order = compare_u64(items[second].resident_bytes, items[first].resident_bytes);
    return order ? order : compare_u64(first, second);
}

struct drawn_timeline drawn_timeline_of(const struct report *report)
{
    struct drawn_timeline drawn = {.timeline = copy_timeline(&report->timeline)};
    /* Address space peaks before it is written to, and the peak's holders are then those of a later time. */
    if (!limit_is_address_space(&report->limit))
        insert_ledger(&drawn.timeline, &report->peak, report->peak.time_us);
    if (!report->question.pid)
        insert_ledger(&drawn.timeline, &report->shown, report_shown_us(report));
    for (uint32_t row = 0; row < drawn.timeline.rows.count; row++)
        vector_push(&drawn.ranking, row);
    if (drawn.ranking.count)
        qsort_r(drawn.ranking.items, drawn.ranking.count, sizeof(uint32_t), largest_row_first,
                drawn.timeline.rows.items);
    return drawn;
}

void drawn_timeline_free(struct drawn_timeline *drawn)
{
    timeline_free(&drawn->timeline);
    vector_free(&drawn->ranking);
}

const char *drawn_row_label(const struct drawn_timeline *drawn, size_t rank)
{
    const struct holder *rows = drawn->timeline.rows.items;
    const char *label = row_label(&rows[drawn->ranking.items[rank]]);
    size_t alike = 1;
    for (size_t earlier = 0; earlier < rank; earlier++)
        alike += strcmp(row_label(&rows[drawn->ranking.items[earlier]]), label) == 0;
    return alike > 1 ? intern_format("%s (%zu)", label, alike) : label;
}
