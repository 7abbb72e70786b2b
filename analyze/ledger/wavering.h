/* Sampled shares that free blocks as well as making them, such as a window, a queue or a cache.
 *
 * Their samples come and go, so one of constant size often seems to gain far more than a leak beside it does. But the
 * job's own rise is measured, and such a share can have taken only what the others leave of that.
 */
#pragma once

#include "ledger/ledger.h"

#define NOISE_BYTES (256 * KIB)        /* the kernel counts in batches of this size; such a rise is half a sign */
#define SAMPLING_NOISE_BYTES (2 * MIB) /* a few samples come and go by chance, whatever is growing */

struct wavering {
    bool *wavers;           /* for each share: it has fallen in the history. The caller frees it */
    bool has_leak;          /* another sampled share has risen, and never fallen */
    uint64_t doubted_bytes; /* of the rise, which may be that leak's though no sample has shown it */
};

/* `history` has the snapshots that led up to `shares`, oldest first. */
struct wavering wavering_find(const struct ledger *history, size_t count, const holder_list *shares);

/* For each stretch, from the newest: how much such a share can have gained. `left_bytes` is what the other shares leave
 * of the job's rise, and `shows_leak` says that a sampled one was among them. */
uint64_t wavering_most_bytes(struct wavering *wavering, uint64_t left_bytes, bool shows_leak);
