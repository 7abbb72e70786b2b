/* The writing end of this process's ring, and every way in which a hook may wait for the recorder. */
#pragma once

#include "hooks.h"

/* Makes a ring, in place of the one inherited by fork if there is one. Returns its descriptor, or -1. */
int channel_create(uint64_t sample_bytes);

/* Starts or stops writing. Once stopped, every other call here does nothing. */
void channel_open(void);
void channel_close(void);

/* Nothing waits for the recorder until it has answered once. */
void channel_expect_no_answer(void);

/* False if the recorder is gone, or this is a child that a raw clone made. */
bool channel_is_open(void);

/* False in a child of vfork, which writes to its parent's ring. */
bool channel_is_owner(void);

/* Sends `event`, whose first word is set here, and then `extra`. False if it was lost; the loss is counted. */
bool channel_send(enum event_type type, unsigned flags, const void *event, size_t size, const void *extra,
                  size_t extra_size);

void channel_count_loss(void);

/* Whether a new block is so large against the headroom that it should be sent with BLOCK_URGENT and followed by a
 * checkpoint. Says no where this process has waited too much of late. */
bool channel_is_urgent(uint64_t size, uint64_t stack_key);

/* Whether a checkpoint for a call of this size and stack is within the ration. */
bool channel_can_afford_wait(uint64_t size, uint64_t stack_key);

/* Counts bytes as allocated, and wakes the recorder if that is worth a reading. */
void channel_grow(uint64_t size);

/* Call before memory is released: it counts the bytes, and lets the recorder first measure what may be a peak. */
void channel_shrink(uint64_t size);

/* Call before pages are given back that stay mapped. */
void channel_discard(uint64_t size);

/* Whether this much memory may amount to a peak that no reading saw. */
bool channel_may_be_peak(uint64_t size);

/* Waits, bounded, until the recorder has read all events, taken a reading, and written any urgent event. */
void channel_checkpoint(void);
