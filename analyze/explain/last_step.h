/* The way up to one moment, and which holders took the step that no snapshot saw. claims.h has the rule. */
#pragma once

#include "explain/claims.h"

/* Brings the ledger up to `bytes`. The step from the last snapshot goes to the shares by their claims, each up to
 * what it asked for; whatever was unexplained before stays so. Returns the strongest. */
struct grower last_step_extend(struct last_step *step, uint64_t bytes);

/* The share whose growth took use past a limit, which the ledger is `over_bytes` above. */
struct grower last_step_find_crossing(const struct last_step *step, uint64_t over_bytes);

/* The share that would have taken a step of `step_bytes`. The ledger stays as it is. */
struct grower last_step_find_next(const struct last_step *step, uint64_t step_bytes);

/* Adds a snapshot to the history, in place of the oldest if that is full. */
void last_step_remember(struct last_step *step, const struct ledger *ledger);

/* Frees the history, and not the ledger. */
void last_step_forget(struct last_step *step);
