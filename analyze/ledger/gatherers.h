/* Gathers many small rows under their caller.
 *
 * A model may allocate each of its thousand fields on a line of its own. No such row says anything, and most of the job
 * would be among the smaller holders. So where the rows that a screen has no room for add up to a cause under one
 * caller, the innermost such caller leads all the small rows below it.
 */
#pragma once

#include "ledger/ledger.h"
#include "trace/catalog.h"

/* Notes in the catalog which rows of this ledger are to be gathered. False if none are. */
bool gatherers_find(struct catalog *catalog, const struct ledger *ledger);

/* How many lines a row of the ledger has gathered. */
size_t gatherers_count_lines(const struct ledger *ledger, const struct holder *row);

/* The stack as a holder has it: led by its gatherer, if it has one. It may be NULL. */
const struct stack *gatherers_apply(const struct catalog *catalog, const struct stack *stack);
