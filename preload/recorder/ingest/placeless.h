/* Keeps a space's blocks that have no address. The key is a call's thread, or a handle. */
#pragma once

#include "recorder/ingest/space.h"

/* `flags` are the event's. */
void placeless_add(struct space *space, uint64_t key, struct placeless_block placeless, unsigned flags);
void placeless_remove(struct space *space, uint64_t key, uint64_t time_us);

/* The thread's innermost call has returned. */
void placeless_end_intent(struct space *space, uint64_t key, uint64_t time_us);
