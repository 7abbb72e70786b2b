/* Who took the last page faults, and in whose memory. */
#pragma once

#include "ledger/holder.h"
#include "ledger/replay.h"

struct writer {
    uint64_t share_key, faults, time_us;
    const struct stack *stack;
};

typedef VECTOR(struct writer) writer_list;

/* Samples come about as often as snapshots while memory grows, so older ones are of an earlier step. */
enum { SNAPSHOTS_OF_A_STEP = 3 };

/* Of the last few, those that at most so many snapshots have followed. */
writer_list writers_of(const struct replay *replay, uint64_t snapshots);

/* A stack of the line that took most faults in this share since then; NULL if none stands out. */
const struct stack *writer_of(const writer_list *writers, const struct holder *share, uint64_t since_us);
