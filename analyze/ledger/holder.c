#include "ledger/holder.h"

#include "base/intern.h"
#include "run/last_words.h"
#include "symbols/library_call.h"

enum { LIKE_PART_PERCENT = 10 }; /* of the largest: a process with less of a holder is not counted as having it */

enum { USUAL_GROUPS = 512 }; /* a table for so many costs less than growing it step by step */

enum {
    FEW_MAPPINGS = 4,   /* in a process; more from one line are an allocator's */
    RESERVE_TIMES = 64, /* a mapping this much larger than what is in RAM is address space that was set aside */
};

const char *kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {
        "heap",   "mmap",          "brk",    "pinned",      "copy_on_write",   "shared_memory", "allocator_free",
        "static", "thread_stacks", "kernel", "dirty_cache", "other_processes", "memtrace"};
    return names[kind];
}

uint64_t holder_key(const struct holder *holder)
{
    return hash_text(hash_pair(holder->kind, holder->stack ? holder->stack->key : 0), holder->name) | 1;
}

uint64_t share_key(const struct holder *share)
{
    return hash_pair(holder_key(share), share->pid) | 1;
}

/* To the user, a line's memory is one thing whether it came from malloc or from mmap. */
uint64_t row_key(const struct holder *holder)
{
    uint64_t subject = holder->name || !holder->stack ? hash_text(0, holder->name) : frame_key(holder->stack->lead);
    uint64_t key = hash_pair(holder->kind <= KIND_BRK ? KIND_HEAP : holder->kind, subject);
    return (holder->caller ? hash_add(key, frame_key(holder->caller)) : key) | 1;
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
    uint64_t sampled_bytes, sampled_blocks;
};

/* What only grew while a line ran must not make two of the one block that the line asked for. */
static uint64_t blocks_for(const struct holder *sum, const struct holder *share)
{
    return share->during && !sum->during ? 0 : share->blocks;
}

static void add_to(struct holder *sum, const struct holder *share)
{
    sum->fill_per_mille = share->resident_bytes > sum->resident_bytes ? share->fill_per_mille : sum->fill_per_mille;
    sum->resident_bytes += share->resident_bytes;
    sum->inferred_bytes += share->inferred_bytes;
    sum->requested_bytes += share->requested_bytes;
    sum->blocks += blocks_for(sum, share);
    sum->room_bytes = min_u64(sum->room_bytes + share->room_bytes, UNBOUNDED_ROOM_BYTES);
    sum->raw_bytes += share->raw_bytes;
    sum->threads = max_u64(sum->threads, share->threads);
    sum->threads_bytes += share->threads_bytes;
    const struct stack *first = sum->during ? sum->during : sum->stack,
                       *other = share->during ? share->during : share->stack;
    bool is_same_call = first == other || library_callee(first) == library_callee(other);
    sum->other_call_bytes += is_same_call ? share->other_call_bytes : share->resident_bytes;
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
    TABLE_FOR_EACH (struct part, part, parts) {
        struct holder *sum = &sums->items[part->index];
        if (!part->pid || !part->bytes)
            continue;
        bool is_minor = part->bytes < percent_of(sum->largest_bytes, LIKE_PART_PERCENT);
        sum->processes += !is_minor;
        sum->minor_processes += is_minor;
        sum->minor_bytes += is_minor ? part->bytes : 0;
    }
}

/* Nor must the small objects that come with a large block make thousands of it. */
static void leave_out_trifles(holder_list *sums, const struct table *groups)
{
    TABLE_FOR_EACH (struct group, group, groups) {
        struct holder *sum = &sums->items[group->index_plus_one - 1];
        if (group->sampled_bytes < percent_of(sum->resident_bytes, NOTABLE_PERCENT))
            sum->blocks -= group->sampled_blocks;
    }
}

holder_list holders_group(const holder_list *shares, uint64_t (*key_of)(const struct holder *))
{
    holder_list sums = {0};
    struct table groups = TABLE_OF(struct group), parts = TABLE_OF(struct part);
    table_expect(&groups, min_u64(shares->count, USUAL_GROUPS));
    table_expect(&parts, min_u64(shares->count, USUAL_GROUPS));
    FOR_EACH (share, shares) {
        uint64_t key = key_of(share);
        struct group *group = table_at(&groups, key);
        if (!sums.items || !group->index_plus_one) {
            vector_push(&sums,
                        (struct holder){share->kind, share->stack, share->name, share->subject, .pid = share->pid,
                                        .during = share->during, .pool = share->pool, .caller = share->caller});
            group->index_plus_one = sums.count;
        }
        struct holder *sum = &sums.items[group->index_plus_one - 1];
        add_to(sum, share);
        group->sampled_bytes += share->is_sampled ? share->resident_bytes : 0;
        group->sampled_blocks += share->is_sampled ? blocks_for(sum, share) : 0;
        sum->is_sampled = sum->resident_bytes ? group->sampled_bytes > percent_of(sum->resident_bytes, MOST_PERCENT)
                                              : share->is_sampled;
        struct part *part = table_at(&parts, hash_pair(key, share->pid) | 1);
        *part = (struct part){group->index_plus_one - 1, share->pid, part->bytes + share->resident_bytes};
    }
    if (sums.count) {
        count_processes(&sums, &parts);
        leave_out_trifles(&sums, &groups);
    }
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

bool holder_lacks_line(const struct holder *holder)
{
    return holder->kind <= KIND_BRK && holder->subject != SUBJECT_WATCHED &&
           (holder->subject == SUBJECT_POOL ||
            (!holder->name && !(holder->stack && frame_is_own(holder->stack->lead)) &&
             !is_of_pool_results(holder->stack)));
}

struct holder holder_under(const struct holder *holder, const struct stack *running)
{
    const struct stack *own = holder->stack;
    bool is_pool = holder->subject == SUBJECT_POOL;
    /* A line of a package stands in for the user's only where there is no line at all. */
    if (!running || !holder_lacks_line(holder) ||
        (own && !is_pool && !frame_is_own(running->lead) && holder_python_line(holder)))
        return *holder;
    /* Of a pool's stack only the allocator's frames count: the rest is whoever happened to need it first. */
    size_t count = 0;
    while (own && count < own->count && (!is_pool || own->frames[count].module == own->frames->module) &&
           own->frames[count].rank < running->lead->rank)
        count++;
    struct holder shown = *holder;
    shown.stack = stack_join(own, count, running);
    shown.during = running;
    shown.pool = holder->name;
    shown.name = NULL;
    return shown;
}

const struct frame *holder_python_line(const struct holder *holder)
{
    const struct stack *stack = holder->stack;
    const struct frame *line = NULL;
    for (const struct frame *frame = stack ? stack->lead : NULL; frame && frame < stack->frames + stack->count; frame++)
        line = frame_is_followed(frame) && (!line || frame->rank > line->rank) ? frame : line;
    return line;
}

const char *holder_call(const struct holder *holder)
{
    enum { OTHER_CALLS_PERCENT = 20 }; /* beyond this, to name one call would send the reader to the wrong one */
    if (holder->kind == KIND_COPY_ON_WRITE || holder->name ||
        holder->other_call_bytes > percent_of(holder->resident_bytes, OTHER_CALLS_PERCENT))
        return NULL;
    return library_call(holder->during ? holder->during : holder->stack);
}

uint64_t holder_asked_bytes(const struct holder *holder)
{
    return holder->is_sampled && holder->requested_bytes ? max_u64(holder->requested_bytes, holder->resident_bytes)
                                                         : holder->requested_bytes;
}

bool holder_is_written_file(const struct holder *holder)
{
    return holder->kind == KIND_MMAP && holder->stack && !holder->name && !holder->during && !holder->requested_bytes;
}

uint64_t holder_threads(const struct holder *holder)
{
    uint64_t measured_bytes = excess(holder->resident_bytes, holder->inferred_bytes);
    return holder->threads_bytes > percent_of(measured_bytes, MOST_PERCENT) ? holder->threads : 0;
}

bool holder_has_long_tail(const struct holder *holder)
{
    return holder->minor_bytes > percent_of(holder->resident_bytes, LIKE_PART_PERCENT);
}

bool holder_is_import(const struct holder *holder)
{
    const char *call = holder_call(holder);
    return call && starts_with(call, "import");
}

const char *holder_label(const struct holder *holder)
{
    const char *what = holder->name    ? holder->name
                       : holder->stack ? frame_title(holder->stack->lead)
                                       : "blocks with no known stack";
    return holder->kind == KIND_COPY_ON_WRITE ? intern_format("copies of %s", what) : what;
}

const char *row_label(const struct holder *row)
{
    return row->caller ? intern_format("%s (from %s)", holder_label(row), frame_place(row->caller)) : holder_label(row);
}

bool holder_will_be_filled(const struct holder *holder)
{
    if (holder->room_bytes == UNBOUNDED_ROOM_BYTES || holder->kind == KIND_COPY_ON_WRITE)
        return false;
    const struct frame *caller = holder->stack ? holder->stack->frames : NULL;
    return holder->kind != KIND_MMAP || (caller && caller->language == FRAME_NATIVE &&
                                         (frame_is_own(caller) || caller->rank == FRAME_RANK_PROGRAM) &&
                                         holder->blocks <= FEW_MAPPINGS * (holder->processes + 1) &&
                                         holder->requested_bytes < RESERVE_TIMES * holder->resident_bytes);
}

const char *holder_fact(const struct holder *holder)
{
    return holder->kind == KIND_MMAP ? "mapped" : holder->kind == KIND_OTHER_PROCESSES ? "untraced" : NULL;
}

bool holder_has_trait(const struct holder *holder, const process_list *processes, enum trait trait)
{
    struct cure_query query = {.stacks = {holder->stack}, .facts = {holder_fact(holder)}, .processes = processes};
    FOR_EACH (process, processes)
        query.process = holder->pid && process->pid == holder->pid ? process : query.process;
    /* A runtime collects all its garbage before it calls its heap full. */
    if (trait == TRAIT_GARBAGE && query.process && process_said(query.process, PHRASE_HEAP_FULL))
        return false;
    return query_has_trait(&query, trait);
}
