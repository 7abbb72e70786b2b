/* When a hook waits for the recorder. Waiting is what can slow a job, so it is rationed. */
#pragma once

#include "hooks.h"

/* With each new ring. */
void waits_start(void);

/* channel_checkpoint, charged to the ration. */
void waits_checkpoint(void);

/* Whether a new block is so large against the headroom that it should be sent with BLOCK_URGENT and followed by a
 * checkpoint. Says no where this process has waited too much of late. */
bool waits_is_urgent(uint64_t size, uint64_t stack_key);

/* Whether a checkpoint for a call of this size and stack is within the ration. */
bool waits_can_afford(uint64_t size, uint64_t stack_key);

/* Counts bytes as allocated, and wakes the recorder if that is worth a reading. */
void waits_grow(uint64_t size);

/* Call before memory is released: it counts the bytes, and lets the recorder first measure what may be a peak. */
void waits_shrink(uint64_t size);

/* Call before pages are given back that stay mapped. */
void waits_discard(uint64_t size);

/* Whether this much memory may amount to a peak that no reading saw. */
bool waits_may_be_peak(uint64_t size);
