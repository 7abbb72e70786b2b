/* Who holds the memory at one moment, and what the job was doing then. */
#pragma once

#include "ledger/activity.h"
#include "ledger/holder.h"

/* So much of a share grew while this stack was running, which is NULL if it is not known. */
struct share_portion {
    uint64_t share_key, bytes;
    const struct stack *running;
};

/* The stack that answers for what a process takes next. */
struct process_line {
    uint64_t pid;
    const struct stack *running;
    uint64_t main_key;           /* of `running`: a block whose stack has that frame is of the same thread, */
    const struct stack *waiting; /* and goes to this line of another process. May be NULL */
};

/* The three lists of holders have the same bytes, and each has the largest first. */
struct ledger {
    uint64_t time_us, bytes;
    holder_list shares;  /* one for each kind, allocating stack and process */
    holder_list holders; /* one for each kind and stack, with those that lack a line under the one that was running */
    holder_list rows;    /* holders that differ only below or above their lead frame are one row */
    int64_t unexplained_bytes;
    uint64_t user_us;                      /* CPU time of the job's own code so far */
    uint64_t drift_bytes;                  /* how much use rose while the holders were being measured */
    uint64_t cache_bytes, swap_bytes;      /* beside `bytes`, not part of them */
    VECTOR(struct share_portion) portions; /* oldest first */
    VECTOR(struct process_line) lines;
    const struct table *splits; /* see callers.h; may be NULL */
    thread_list threads;
    input_list inputs;
};

/* Derives the holders and rows from the rest. */
void ledger_settle(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
struct ledger ledger_copy(const struct ledger *ledger);

/* The share as the holders show what it takes next. */
struct holder ledger_next_of(const struct ledger *ledger, const struct holder *share);

uint64_t ledger_kind_bytes(const struct ledger *ledger, enum kind kind);

/* The largest row of that kind, or NULL. */
const struct holder *ledger_largest(const struct ledger *ledger, enum kind kind);

uint64_t ledger_process_bytes(const struct ledger *ledger, uint64_t pid);
