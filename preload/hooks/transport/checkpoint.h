/* When a hook waits for the recorder. Waiting is what can slow a job, so it is rationed. */
#pragma once

#include "hooks/base/hooks.h"

/* With each new ring. */
void checkpoint_start(void);

/* channel_checkpoint, charged to the ration. */
void checkpoint_wait(void);

/* Whether a new block is so large against the headroom that it should be sent with BLOCK_URGENT and followed by a
 * checkpoint. Says no where this process has waited too much of late. */
bool checkpoint_is_urgent(uint64_t size, uint64_t stack_key);

/* Whether a checkpoint for a call of this size and stack is within the ration. */
bool checkpoint_is_affordable(uint64_t size, uint64_t stack_key);

/* Counts bytes as allocated, and wakes the recorder if that is worth a reading. */
void checkpoint_count_growth(uint64_t size);

/* Call before memory is released: it counts the bytes, and lets the recorder first measure what may be a peak. */
void checkpoint_before_release(uint64_t size);

/* The same for a block that another of `new_size` replaces. One that grows cannot be the way down from a peak. */
void checkpoint_before_resize(uint64_t size, uint64_t new_size);

/* Call before pages are given back that stay mapped. */
void checkpoint_before_discard(uint64_t size);

/* Whether this much memory may amount to a peak that no reading saw. */
bool checkpoint_may_be_peak(uint64_t size);
