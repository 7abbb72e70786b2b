/* The calls that are under way in a space, at most one for each thread.
 *
 * The private mappings and heap blocks that a GPU driver makes inside a call that pins memory count as pinned until the
 * call ends, and after that only if a pinned block lies in them: a first call also starts the driver. */
#pragma once

#include "recorder/ingest/space.h"

/* `flags` are the event's. */
void pending_call_begin(struct space *space, uint64_t thread, struct block block, uint64_t size, unsigned flags);

/* The thread's innermost call has returned. */
void pending_call_end(struct space *space, uint64_t thread, uint64_t time_us);

/* A call has no address yet. But it can have mapped a new region that is at most `slack_bytes` more than it asked for.
 */
bool pending_call_fits(const struct pending_call *call, uint64_t size, uint64_t slack_bytes);

/* One that fits, among those that pin memory or among the others; or NULL. */
const struct pending_call *pending_calls_find(const struct space *space, bool pins, uint64_t size,
                                              uint64_t slack_bytes);

/* The driver has given out a pinned block at this address, so what a call mapped around it stays pinned. */
void pending_calls_claim(struct space *space, uint64_t address);
