#include "ledger/gatherers.h"

#include "trace/facts.h"

enum role { IS_GATHERED = 1, GATHERS = 2 };

struct caller {
    uint64_t bytes;
    const struct holder *last; /* a recursion counts once */
};

static uint64_t key_of(const struct frame *frame)
{
    return frame_key(frame) | 1;
}

static bool has_role(const struct catalog *catalog, const struct frame *frame, enum role role)
{
    const unsigned *roles = table_find(&catalog->gatherers, key_of(frame));
    return roles && (*roles & role);
}

static bool is_of_a_line(const struct holder *holder)
{
    return holder->kind <= KIND_BRK && holder->stack && !holder->name && !holder->during;
}

static bool is_small(const struct ledger *ledger, const struct holder *row)
{
    return is_of_a_line(row) &&
           max_u64(row->resident_bytes, row->requested_bytes) < percent_of(ledger->bytes, NOTABLE_PERCENT);
}

static void add_to_callers(struct table *callers, const struct holder *holder)
{
    const struct stack *stack = holder->stack;
    for (const struct frame *frame = stack->lead + 1; frame < stack->frames + stack->count; frame++) {
        struct caller *caller = frame->rank == stack->lead->rank ? table_at(callers, key_of(frame)) : NULL;
        if (caller && caller->last != holder)
            *caller = (struct caller){caller->bytes + holder->resident_bytes, holder};
    }
}

bool gatherers_find(struct catalog *catalog, const struct ledger *ledger)
{
    struct table hidden_rows = TABLE_OF(bool), callers = TABLE_OF(struct caller);
    for (size_t i = SCREEN_ROWS; i < ledger->rows.count; i++)
        if (is_small(ledger, &ledger->rows.items[i]))
            table_at(&hidden_rows, row_key(&ledger->rows.items[i]));
    FOR_EACH (holder, &ledger->holders)
        if (is_of_a_line(holder) && table_find(&hidden_rows, row_key(holder)))
            add_to_callers(&callers, holder);
    catalog->gatherers.value_size = sizeof(unsigned);
    TABLE_FOR_EACH (struct caller, caller, &callers)
        if (caller->bytes >= max_u64(percent_of(ledger->bytes, CAUSE_PERCENT), TRIFLE_BYTES))
            *(unsigned *)table_at(&catalog->gatherers, table_key(caller)) = GATHERS;
    bool any = catalog->gatherers.count > 0;
    FOR_EACH (row, &ledger->rows)
        if (any && is_small(ledger, row))
            *(unsigned *)table_at(&catalog->gatherers, key_of(row->stack->lead)) |= IS_GATHERED;
    table_free(&hidden_rows);
    table_free(&callers);
    return any;
}

size_t gatherers_count_lines(const struct ledger *ledger, const struct holder *row)
{
    struct table lines = TABLE_OF(bool);
    FOR_EACH (holder, &ledger->holders)
        if (holder->stack && holder->stack->inner_lead && row_key(holder) == row_key(row))
            table_at(&lines, key_of(holder->stack->inner_lead));
    size_t count = lines.count;
    table_free(&lines);
    return count;
}

const struct stack *gatherers_apply(const struct catalog *catalog, const struct stack *stack)
{
    if (!catalog->gatherers.count || !stack || !has_role(catalog, stack->lead, IS_GATHERED))
        return stack;
    for (const struct frame *frame = stack->lead; frame < stack->frames + stack->count; frame++)
        if (has_role(catalog, frame, GATHERS))
            return frame == stack->lead ? stack : stack_led_by(stack, frame);
    return stack;
}
