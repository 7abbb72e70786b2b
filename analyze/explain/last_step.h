/* The way up to one moment: which holders were growing, and which of them took the step that no snapshot saw. */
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
    struct ledger ledger;       /* at the moment itself */
    struct table newest_blocks; /* then: a struct block_record for each share_key */
    struct table latest_by_pid; /* and a struct latest_block, of 1 MiB or more, for each pid's hash */
    writer_list writers;
};

/* The share that was growing, and whether that was seen or only follows from its request. */
struct grower {
    bool is_found, is_measured;
    uint64_t key; /* share_key */
};

/* Brings the ledger up to `bytes`. The step from the last snapshot goes to the shares that were growing, each up to
 * what it asked for; whatever was unexplained before stays so. Returns the one that grew most. */
struct grower last_step_extend(struct last_step *step, uint64_t bytes);

/* The share whose growth took use past a limit, which the ledger is `over_bytes` above. */
struct grower last_step_find_crossing(const struct last_step *step, uint64_t over_bytes);

/* The share that would have taken a step of `step_bytes`. The ledger stays as it is. */
struct grower last_step_find_next(const struct last_step *step, uint64_t step_bytes);

/* Frees the history, and not the ledger. */
void last_step_forget(struct last_step *step);
