/* Splits a row by its callers.
 *
 * One helper can serve a finished load and a leak, and as one row it hides the leak. The user's own callers of a line
 * form a tree. Where two or more branches at one fork each hold a notable part of the job's memory, each of those
 * becomes a row. The splits are a set of the keys of such branches.
 */
#pragma once

#include "ledger/holder.h"

/* `job_bytes` is what the holders come to. The caller frees the table. */
struct table splits_find(const holder_list *holders, uint64_t job_bytes);

/* The frame that tells this holder's row from the others of its line, or NULL. `splits` may be NULL. */
const struct frame *caller_of(const struct table *splits, const struct holder *holder);
