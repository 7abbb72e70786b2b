/* Marks: a job's own word for where it is, such as "epoch 3". Everything here may be used inside a hook.
 *
 * A job may make millions, so each kind of mark has an allowance, in the process and again in the recorder. The kind is
 * the text before the number, so a hot "step 9731" does not crowd out "epoch 3". The latest mark must never be lost, so
 * every mark is also put in a slot of the ring, where the next ones overwrite it.
 */
#pragma once

#include <stdatomic.h>

#include "memtrace/base.h"

enum {
    MARK_ADVICE = 0x6d61726b,           /* to madvise. Users have copies of marks/memtrace.h, so it never changes */
    MARK_OF_PARENT_ADVICE = 0x6d61726c, /* from memtrace --mark, which speaks for the shell */
    MARK_TEXT_BYTES = 256,              /* with its NUL */
    MARK_SLOTS = 4, /* a writer may be killed halfway through the latest, and so may other threads */
    MARK_KINDS = 64,
};

#define MARK_INTERVAL_NS SECOND_NS /* for each kind, once its burst is spent: finer than any chart of a long job */

struct mark_event {
    uint64_t head, time_ns;
    uint64_t serial; /* counts all the process's marks, from 1 */
    uint64_t is_of_parent;
    char text[MARK_TEXT_BYTES]; /* sent cut short */
};

/* Stands in the `head` of a slot. */
static inline uint64_t mark_check(const struct mark_event *mark, size_t length)
{
    return hash_bytes(hash_pair(mark->time_ns, mark->serial ^ mark->is_of_parent << 63), mark->text, length);
}

/* The length of the text before its first digit, or else of its first word. */
static inline size_t mark_stem_length(const char *text)
{
    size_t length = 0, word = 0;
    for (; text[length] && (text[length] < '0' || text[length] > '9'); length++)
        word = word || text[length] != ' ' ? word : length;
    return text[length] || !word ? length : word;
}

static inline uint64_t mark_kind(const char *text)
{
    return hash_bytes(0, text, mark_stem_length(text));
}

/* Allows `burst` at once, and then one in each interval. *paid_ns starts as 0. */
static inline bool allowance_take(_Atomic uint64_t *paid_ns, uint64_t time_ns, uint64_t interval_ns, uint64_t burst)
{
    for (uint64_t paid = atomic_load_explicit(paid_ns, memory_order_relaxed);;) {
        uint64_t until_ns = max_u64(paid, time_ns) + interval_ns;
        if (until_ns > time_ns + burst * interval_ns)
            return false;
        if (atomic_compare_exchange_weak(paid_ns, &paid, until_ns))
            return true;
    }
}
