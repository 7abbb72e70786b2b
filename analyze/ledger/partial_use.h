/* Whether the unwritten part of very many blocks is a need.
 *
 * Blocks that are filled one after the other end up full, and so do those that are all filled in step. But where the
 * holder grows by using the same small part of ever more blocks, the rest was never going to be written.
 */
#pragma once

#include "ledger/timeline.h"

/* What the holder would have in RAM with all its blocks used as far as the others; 0 if they may be filled. */
uint64_t partial_use_bytes(const struct timeline *timeline, const struct holder *holder);
