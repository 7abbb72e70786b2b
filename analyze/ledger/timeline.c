#include "ledger/timeline.h"

enum { ROWS_PER_MOMENT = 40 };

static uint32_t index_of(struct timeline *timeline, const struct holder *row)
{
    timeline->indexes.value_size = sizeof(uint32_t);
    uint32_t *index_plus_one = table_at(&timeline->indexes, row_key(row));
    if (!*index_plus_one) {
        vector_push(&timeline->rows, *row);
        *index_plus_one = (uint32_t)timeline->rows.count;
    }
    struct holder *known = &timeline->rows.items[*index_plus_one - 1];
    *known = row->resident_bytes > known->resident_bytes ? *row : *known;
    return *index_plus_one - 1;
}

/* The process that holds the row may be a worker of the one that runs its line. */
static uint64_t call_since_us(const struct ledger *ledger, const struct holder *row)
{
    const struct frame *line = ledger->threads.count ? holder_python_line(row) : NULL;
    uint64_t since_us = 0;
    FOR_EACH (thread, &ledger->threads) {
        const struct frame *frame =
            line && (thread->pid == row->pid || row->during) ? thread_frame_at(thread, line) : NULL;
        if (frame && (!since_us || thread_since_us(thread, frame) < since_us))
            since_us = thread_since_us(thread, frame);
    }
    return since_us;
}

void timeline_add(struct timeline *timeline, const struct ledger *ledger)
{
    struct moment moment = {ledger->time_us, ledger->bytes, ledger->cache_bytes, ledger->user_us, .threads = 0};
    FOR_EACH (row, &ledger->rows) {
        moment.threads += row->kind == KIND_THREAD_STACKS ? row->blocks : 0;
        bool is_shared = row->kind == KIND_SHARED_MEMORY;
        if (moment.entries.count < ROWS_PER_MOMENT && row->resident_bytes)
            vector_push(&moment.entries,
                        (struct timeline_entry){
                            index_of(timeline, row), is_shared ? 1 : (uint32_t)row->processes, row->resident_bytes,
                            row->requested_bytes, row->blocks, is_shared ? row->resident_bytes : row->largest_bytes,
                            call_since_us(ledger, row), holder_asked_bytes(row), row->fill_per_mille});
    }
    FOR_EACH (thread, &ledger->threads)
        if (!moment.running || thread->stack->lead->rank > moment.running->lead->rank)
            moment.running = thread->stack;
    vector_push(&timeline->moments, moment);
}

void timeline_free(struct timeline *timeline)
{
    FOR_EACH (moment, &timeline->moments)
        vector_free(&moment->entries);
    vector_free(&timeline->moments);
    vector_free(&timeline->rows);
    table_free(&timeline->indexes);
}

struct timeline_entry moment_entry(const struct moment *moment, size_t row)
{
    FOR_EACH (entry, &moment->entries)
        if (entry->row == row)
            return *entry;
    return (struct timeline_entry){0};
}

uint64_t timeline_first_held_us(const struct timeline *timeline, const struct holder *row, uint64_t bytes)
{
    const uint32_t *index_plus_one = table_find(&timeline->indexes, row_key(row));
    FOR_EACH (moment, &timeline->moments)
        if (index_plus_one && moment_entry(moment, *index_plus_one - 1).resident_bytes > bytes)
            return moment->time_us;
    return UINT64_MAX;
}
