/* The one rule for the crossing: which share took a step that no snapshot saw.
 *
 * The trace has three kinds of sign that a share is growing: page faults in it, a new request, and a rise between two
 * snapshots. They are read from the newest to the oldest. Each stretch of time has a weight, which it divides among the
 * shares that show signs in it, and the clearer those signs are, the less weight is left for earlier times. A sign
 * counts only as far as the share had room for the step. Room alone is the weakest claim of all. Readings say how much
 * of the step was the kernel's own memory, and no claim counts for the part that is known to be on the other side.
 *
 * So a claim near 1 rests on the latest signs and has no rival, and a small one says that the trace does not know.
 */
#pragma once

#include "ledger/ledger.h"
#include "ledger/writers.h"

enum { LAST_STEP_SNAPSHOTS = 12 };

struct latest_block {
    uint64_t time_us, share_key;
};

struct last_step {
    struct ledger history[LAST_STEP_SNAPSHOTS]; /* the last snapshots, oldest first */
    size_t count;
    struct mark full;           /* before a kill, as in struct kill */
    struct ledger ledger;       /* at the moment itself */
    struct table newest_blocks; /* then: a struct block_record for each share_key */
    struct table latest_by_pid; /* and a struct latest_block, of 1 MiB or more, for each pid's hash */
    writer_list writers;
    uint64_t read_bytes, read_kernel_bytes; /* how far readings rose after the last snapshot, and the kernel's part */
};

/* One for each share of the ledger, in its order. */
struct claim {
    double weight, seen_weight; /* the second is the part that rests on faults or on a rise */
    uint64_t sure_bytes;        /* of a request that was filled before its process made the next */
    bool is_run;                /* it grows by asking for block after block */
};

typedef VECTOR(struct claim) claim_list;

/* The claims to a step of this size after the last snapshot. */
claim_list claims_to_step(const struct last_step *step, uint64_t step_bytes);

/* The claims to having passed a limit, which the measured ledger is `over_bytes` above. `below` snapshots were not. */
claim_list claims_to_excess(const struct last_step *step, size_t below, uint64_t over_bytes);

/* How much more a share can take. */
uint64_t likely_room(const struct holder *share);

enum certainty { CERTAINTY_GUESS, CERTAINTY_INFERRED, CERTAINTY_MEASURED };

struct grower {
    bool is_found, is_run;
    enum certainty certainty;
    uint64_t key;       /* share_key */
    uint64_t rival_key; /* of a guess: the next strongest, or 0 */
};

/* The claims of one row's shares, which have several stacks or lie in several processes, count together. */
struct grower claims_strongest(const struct ledger *ledger, const claim_list *claims);

/* A weighed size as whole bytes. Rounding cannot take it past `most_bytes`, or out of range. */
static inline uint64_t at_most(double bytes, uint64_t most_bytes)
{
    return bytes < (double)most_bytes ? (uint64_t)bytes : most_bytes;
}
