#include "ledger/ledger.h"

#include "ledger/callers.h"

/* How a share is being divided among its portions. */
struct division {
    struct holder left;
    uint64_t measured_bytes, portion_bytes; /* of those that are still to come */
};

static const struct stack *next_line_of(const struct ledger *ledger, const struct holder *share)
{
    const struct stack *running = NULL;
    if (!holder_lacks_line(share))
        return NULL;
    FOR_EACH (line, &ledger->lines)
        if (line->pid == share->pid)
            return share->kind == KIND_HEAP && line->main_key && stack_find(share->stack, line->main_key)
                       ? line->waiting
                       : line->running;
    uint64_t key = share_key(share);
    FOR_EACH (portion, &ledger->portions)
        running = portion->share_key == key ? portion->running : running;
    return running;
}

struct holder ledger_next_of(const struct ledger *ledger, const struct holder *share)
{
    struct holder next = holder_under(share, next_line_of(ledger, share));
    next.caller = caller_of(ledger->splits, &next);
    return next;
}

/* Moves so many resident bytes out of `left`. Of a pool's mappings, a line has asked only for what it used. */
static struct holder take_part(struct holder *left, const struct stack *running, uint64_t bytes)
{
    struct holder part = holder_under(left, running);
    bool is_pool = left->subject == SUBJECT_POOL;
    part.resident_bytes = part.raw_bytes = bytes;
    part.inferred_bytes = 0;
    part.requested_bytes =
        is_pool ? min_u64(bytes, left->requested_bytes) : scale(left->requested_bytes, bytes, left->resident_bytes);
    part.blocks = is_pool ? 0 : scale(left->blocks, bytes, left->resident_bytes);
    part.room_bytes = is_pool ? UNBOUNDED_ROOM_BYTES : 0;
    left->resident_bytes -= bytes;
    left->raw_bytes = excess(left->raw_bytes, bytes);
    left->requested_bytes = excess(left->requested_bytes, part.requested_bytes);
    left->blocks -= part.blocks;
    return part;
}

/* What came after the last snapshot goes to the line that was running last, and so does the room of a block. */
static void add_unmeasured_part(holder_list *parts, const struct ledger *ledger, struct holder *left)
{
    const struct stack *running = ledger->lines.count || left->inferred_bytes ? next_line_of(ledger, left) : NULL;
    if (!holder_under(left, running).during)
        return;
    uint64_t room_bytes =
        left->room_bytes < UNBOUNDED_ROOM_BYTES ? min_u64(left->room_bytes, left->requested_bytes) : 0;
    room_bytes = left->subject == SUBJECT_POOL || !holder_will_be_filled(left) ? 0 : room_bytes;
    left->requested_bytes -= room_bytes;
    left->room_bytes -= room_bytes;
    struct holder *part = vector_push(parts, take_part(left, running, left->inferred_bytes));
    part->inferred_bytes = part->resident_bytes;
    part->requested_bytes += room_bytes;
    part->room_bytes += room_bytes;
    left->inferred_bytes = 0;
}

static holder_list divide_shares(const struct ledger *ledger)
{
    holder_list parts = {0};
    struct table divisions = TABLE_OF(struct division);
    FOR_EACH (portion, &ledger->portions)
        ((struct division *)table_at(&divisions, portion->share_key))->portion_bytes += portion->bytes;
    FOR_EACH (share, &ledger->shares) {
        struct holder left = *share;
        struct division *division = table_find(&divisions, share_key(share));
        add_unmeasured_part(&parts, ledger, &left);
        if (division)
            *division =
                (struct division){left, excess(left.resident_bytes, left.inferred_bytes), division->portion_bytes};
        else
            vector_push(&parts, left);
    }
    FOR_EACH (portion, &ledger->portions) {
        struct division *division = table_find(&divisions, portion->share_key);
        uint64_t bytes = scale(division->measured_bytes, portion->bytes, division->portion_bytes);
        division->measured_bytes -= bytes;
        division->portion_bytes -= portion->bytes;
        if (bytes && holder_under(&division->left, portion->running).during)
            vector_push(&parts, take_part(&division->left, portion->running, bytes));
    }
    TABLE_FOR_EACH (struct division, division, &divisions)
        vector_push(&parts, division->left);
    table_free(&divisions);
    return parts;
}

void ledger_settle(struct ledger *ledger)
{
    holder_list shares = holders_group(&ledger->shares, share_key);
    vector_free(&ledger->shares);
    vector_free(&ledger->holders);
    vector_free(&ledger->rows);
    ledger->shares = shares;
    ledger->unexplained_bytes = (int64_t)(ledger->bytes - holders_resident_bytes(&shares));

    holder_list divided = divide_shares(ledger);
    size_t kept = 0;
    FOR_EACH (part, &divided) {
        part->caller = caller_of(ledger->splits, part);
        if (part->resident_bytes || part->requested_bytes || part->kind == KIND_COPY_ON_WRITE)
            divided.items[kept++] = *part;
    }
    divided.count = kept;
    holder_list parts = holders_group(&divided, share_key);
    ledger->holders = holders_group(&parts, holder_key);
    ledger->rows = holders_group(&parts, row_key);
    vector_free(&divided);
    vector_free(&parts);
}

void ledger_free(struct ledger *ledger)
{
    vector_free(&ledger->shares);
    vector_free(&ledger->holders);
    vector_free(&ledger->rows);
    vector_free(&ledger->portions);
    vector_free(&ledger->lines);
    vector_free(&ledger->threads);
    vector_free(&ledger->inputs);
}

struct ledger ledger_copy(const struct ledger *ledger)
{
    struct ledger copy = {ledger->time_us, ledger->bytes, .cache_bytes = ledger->cache_bytes,
                          .swap_bytes = ledger->swap_bytes, .splits = ledger->splits};
    vector_append(&copy.shares, &ledger->shares);
    vector_append(&copy.portions, &ledger->portions);
    vector_append(&copy.lines, &ledger->lines);
    vector_append(&copy.threads, &ledger->threads);
    vector_append(&copy.inputs, &ledger->inputs);
    ledger_settle(&copy);
    return copy;
}

uint64_t ledger_kind_bytes(const struct ledger *ledger, enum kind kind)
{
    uint64_t bytes = 0;
    FOR_EACH (share, &ledger->shares)
        bytes += share->kind == kind ? share->resident_bytes : 0;
    return bytes;
}

const struct holder *ledger_largest(const struct ledger *ledger, enum kind kind)
{
    FOR_EACH (row, &ledger->rows)
        if (row->kind == kind)
            return row;
    return NULL;
}

uint64_t ledger_process_bytes(const struct ledger *ledger, uint64_t pid)
{
    uint64_t bytes = 0;
    FOR_EACH (share, &ledger->shares)
        bytes += share->pid == pid ? share->resident_bytes : 0;
    return bytes;
}
