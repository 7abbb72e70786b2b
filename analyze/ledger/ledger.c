#include "ledger/ledger.h"

#include "base/intern.h"

enum { LIKE_PART_PERCENT = 10 }; /* of the largest: a process with less of a holder is not counted as having it */

const char *kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {
        "heap",   "mmap",          "brk",    "pinned",      "copy_on_write",   "shared_memory", "allocator_free",
        "static", "thread_stacks", "kernel", "dirty_cache", "other_processes", "memtrace"};
    return names[kind];
}

uint64_t holder_key(const struct holder *holder)
{
    return hash_add(hash_pair(holder->kind, (uintptr_t)holder->stack), (uintptr_t)holder->name) | 1;
}

uint64_t share_key(const struct holder *share)
{
    return hash_pair(holder_key(share), share->pid) | 1;
}

/* To the user, a line's memory is one thing whether it came from malloc or from mmap. */
uint64_t row_key(const struct holder *holder)
{
    uint64_t subject = holder->name || !holder->stack ? (uintptr_t)holder->name : frame_key(holder->stack->lead);
    return hash_pair(holder->kind <= KIND_BRK ? KIND_HEAP : holder->kind, subject) | 1;
}

static int largest_first(const void *a, const void *b)
{
    const struct holder *first = a, *second = b;
    int order = compare_u64(second->resident_bytes, first->resident_bytes);
    order = order ? order : compare_u64(second->requested_bytes, first->requested_bytes);
    return order ? order : compare_u64(first->pid, second->pid);
}

struct group {
    size_t index_plus_one;
    uint64_t sampled_bytes;
};

static void add_to(struct holder *sum, const struct holder *share)
{
    sum->resident_bytes += share->resident_bytes;
    sum->inferred_bytes += share->inferred_bytes;
    sum->requested_bytes += share->requested_bytes;
    sum->blocks += share->blocks;
    sum->room_bytes = min_u64(sum->room_bytes + share->room_bytes, UNBOUNDED_ROOM_BYTES);
    sum->raw_bytes += share->raw_bytes;
}

struct part {
    size_t index;
    uint64_t pid, bytes;
};

static void count_processes(holder_list *sums, const struct table *parts)
{
    TABLE_FOR_EACH (struct part, part, parts) {
        struct holder *sum = &sums->items[part->index];
        if (part->bytes > sum->largest_bytes) {
            sum->largest_bytes = part->bytes;
            sum->pid = part->pid;
        }
    }
    TABLE_FOR_EACH (struct part, part, parts)
        sums->items[part->index].processes +=
            part->pid && part->bytes &&
            part->bytes >= percent_of(sums->items[part->index].largest_bytes, LIKE_PART_PERCENT);
}

holder_list holders_group(const holder_list *shares, uint64_t (*key_of)(const struct holder *))
{
    holder_list sums = {0};
    struct table groups = TABLE_OF(struct group), parts = TABLE_OF(struct part);
    FOR_EACH (share, shares) {
        uint64_t key = key_of(share);
        struct group *group = table_at(&groups, key);
        if (!sums.items || !group->index_plus_one) {
            vector_push(&sums,
                        (struct holder){share->kind, share->stack, share->name, share->subject, .pid = share->pid});
            group->index_plus_one = sums.count;
        }
        struct holder *sum = &sums.items[group->index_plus_one - 1];
        add_to(sum, share);
        group->sampled_bytes += share->is_sampled ? share->resident_bytes : 0;
        sum->is_sampled = sum->resident_bytes ? group->sampled_bytes > percent_of(sum->resident_bytes, MOST_PERCENT)
                                              : share->is_sampled;
        struct part *part = table_at(&parts, hash_pair(key, share->pid) | 1);
        *part = (struct part){group->index_plus_one - 1, share->pid, part->bytes + share->resident_bytes};
    }
    if (sums.count)
        count_processes(&sums, &parts);
    table_free(&groups);
    table_free(&parts);
    vector_sort(&sums, largest_first);
    return sums;
}

const struct holder *holders_find(const holder_list *list, uint64_t (*key_of)(const struct holder *), uint64_t key)
{
    FOR_EACH (holder, list)
        if (key_of(holder) == key)
            return holder;
    return NULL;
}

uint64_t holders_resident_bytes(const holder_list *holders)
{
    uint64_t bytes = 0;
    FOR_EACH (holder, holders)
        bytes += holder->resident_bytes;
    return bytes;
}

void ledger_settle(struct ledger *ledger)
{
    holder_list shares = holders_group(&ledger->shares, share_key);
    ledger_free(ledger);
    ledger->shares = shares;
    ledger->holders = holders_group(&shares, holder_key);
    ledger->rows = holders_group(&shares, row_key);
    ledger->unexplained_bytes = (int64_t)(ledger->bytes - holders_resident_bytes(&shares));
}

void ledger_free(struct ledger *ledger)
{
    vector_free(&ledger->shares);
    vector_free(&ledger->holders);
    vector_free(&ledger->rows);
}

struct ledger ledger_copy(const struct ledger *ledger)
{
    struct ledger copy = {ledger->time_us, ledger->bytes, .cache_bytes = ledger->cache_bytes,
                          .swap_bytes = ledger->swap_bytes};
    FOR_EACH (share, &ledger->shares)
        vector_push(&copy.shares, *share);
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

const char *holder_label(const struct holder *holder)
{
    const char *what = holder->name    ? holder->name
                       : holder->stack ? frame_title(holder->stack->lead)
                                       : "blocks with no known stack";
    return holder->kind == KIND_COPY_ON_WRITE ? intern_format("copies of %s", what) : what;
}
