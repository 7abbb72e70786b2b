/* What the table of cures knows of a holder. */
#pragma once

#include "cures/match.h"
#include "ledger/holder.h"

/* The word for the table's `fact` that says how the holder got its memory; or NULL. */
const char *holder_fact(const struct holder *holder);

/* For TRAIT_CACHE and TRAIT_GARBAGE. */
bool holder_has_trait(const struct holder *holder, const process_list *processes, enum trait trait);
