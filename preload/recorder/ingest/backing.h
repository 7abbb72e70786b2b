/* The mappings and heap blocks that a GPU driver makes inside a call that pins memory. Private ones count as pinned
 * until the call ends, and after that only if a pinned block lies in them: a first call also starts the driver. */
#pragma once

#include "recorder/ingest/space.h"

/* The call with this intent has ended. */
void backing_disown(struct space *space, const struct block *intent);

/* The driver has given out a block at this address. */
void backing_claim(struct space *space, uint64_t address);

/* A driver keeps its shared mappings from a child. If the child does have one, it is counted with the parent's. */
void backing_drop_shared(struct space *child);
