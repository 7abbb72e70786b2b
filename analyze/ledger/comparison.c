#include "ledger/comparison.h"

#include "base/intern.h"

static const struct frame *lead_of(const struct holder *holder)
{
    return holder->stack ? holder->stack->lead : NULL;
}

static const char *home_of(const struct frame *frame)
{
    return frame->file ? base_name(frame->file) : frame->module ? base_name(frame->module) : frame_place(frame);
}

/* A block that grows moves from malloc to mmap, and is still the same function's. */
static uint64_t kind_key(const struct holder *holder)
{
    return holder->stack && holder->kind <= KIND_BRK ? KIND_HEAP : holder->kind;
}

static uint64_t close_key(const struct holder *holder)
{
    const struct frame *lead = lead_of(holder);
    uint64_t key = hash_text(hash_pair(kind_key(holder), 0), holder->name);
    return (lead ? hash_text(hash_text(key, lead->function), home_of(lead)) : key) | 1;
}

/* For a function that moved to another file, or whose shared memory has a new name in each run. 0 without a name. */
static uint64_t loose_key(const struct holder *holder)
{
    const struct frame *lead = lead_of(holder);
    return lead && lead->function ? hash_text(hash_pair(kind_key(holder), 0), lead->function) | 1 : 0;
}

static void add_ledger(comparison *rows, struct table *places, const struct ledger *ledger, bool is_new)
{
    FOR_EACH (holder, &ledger->rows) {
        size_t *place = table_at(places, close_key(holder));
        if (!rows->items || !*place) {
            vector_push(rows, (struct change_row){.holder = *holder});
            *place = rows->count;
        }
        struct change_row *row = &rows->items[*place - 1];
        *(is_new ? &row->new_bytes : &row->old_bytes) += holder->resident_bytes;
        *(is_new ? &row->is_in_new : &row->is_in_old) = true;
    }
}

/* A row that only the old run has joins the largest of its function that only the new run has. */
static void match_loosely(comparison *rows)
{
    struct table newcomers = TABLE_OF(size_t);
    size_t kept = 0;
    FOR_EACH (row, rows) {
        uint64_t key = loose_key(&row->holder);
        size_t *place = key ? table_find(&newcomers, key) : NULL;
        if (place && !row->is_in_new) {
            rows->items[*place].old_bytes += row->old_bytes;
            rows->items[*place].is_in_old = true;
            continue;
        }
        if (key && !place && !row->is_in_old)
            *(size_t *)table_at(&newcomers, key) = kept;
        rows->items[kept++] = *row;
    }
    rows->count = kept;
    table_free(&newcomers);
}

static int most_grown_first(const void *a, const void *b)
{
    const struct change_row *first = a, *second = b;
    int order = compare_u64(second->new_bytes + first->old_bytes, first->new_bytes + second->old_bytes);
    return order ? order : compare_u64(second->new_bytes, first->new_bytes);
}

comparison compare_ledgers(const struct ledger *old, const struct ledger *new)
{
    comparison rows = {0};
    struct table places = TABLE_OF(size_t);
    add_ledger(&rows, &places, new, true);
    add_ledger(&rows, &places, old, false);
    table_free(&places);
    match_loosely(&rows);
    vector_sort(&rows, most_grown_first);
    return rows;
}

const char *change_label(const struct change_row *row)
{
    const struct frame *lead = lead_of(&row->holder);
    if (!lead || row->holder.name)
        return holder_label(&row->holder);
    return intern_format("%s%s%s%s", row->holder.kind == KIND_COPY_ON_WRITE ? "copies of " : "", home_of(lead),
                         lead->function ? " " : "", lead->function ? lead->function : "");
}
