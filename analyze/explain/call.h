/* Whether a row's memory came inside one call that is still running. A thread's frames tell: a loop that goes round
 * changes its frame, and one call leaves it as it was. */
#pragma once

#include "ledger/ledger.h"
#include "run/usage_series.h"

/* All zeroes where there is none. */
struct call {
    const struct frame *line;  /* that made the call */
    const struct stack *stack; /* of the thread that is in it */
    uint64_t since_us;
    uint64_t held_bytes; /* by all that was allocated below that line */
    bool is_step;        /* the table of cures knows that it has an end, whatever loops are inside it */
};

struct call call_find(const struct ledger *ledger, const struct usage_series *usage, const struct holder *row);

/* How many threads of the row's process were in the function of its line. */
size_t call_count_threads(const struct ledger *ledger, const struct holder *row);
