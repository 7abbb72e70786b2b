/* The writing end of this process's ring. */
#pragma once

#include "hooks/base/hooks.h"

/* Makes a ring, in place of the one inherited by fork if there is one. Returns its descriptor, or -1. */
int channel_create(pid_t pid, uint64_t sample_bytes, bool is_held);

/* Starts or stops writing. Once stopped, every other call here does nothing. */
void channel_open(pid_t recorder);
void channel_close(void);

/* False if the recorder is gone, or this is a child that a raw clone made. */
bool channel_is_open(void);

/* False in a child of vfork, which writes to its parent's ring. */
bool channel_is_owner(void);

/* Sends `event`, whose first word is set here, and then `extra`. False if it was lost; the loss is counted. */
bool channel_send(enum event_type type, unsigned flags, const void *event, size_t size, const void *extra,
                  size_t extra_size);

void channel_count_loss(void);

/* For its thresholds and counters; NULL unless the channel is open. */
struct ring *channel_ring(void);

/* Waits while the ring's `is_held` is set, and the recorder is at work. */
void channel_wait_while_held(void);

/* Has the recorder look at the ring soon. */
void channel_wake(void);

/* Waits, bounded, until the recorder has read all events, taken a reading, and written any urgent event. Returns
 * the nanoseconds that it took, or 0 if nothing was asked. */
uint64_t channel_checkpoint(void);
