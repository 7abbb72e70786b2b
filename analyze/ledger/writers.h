/* Who took the last page faults, and in whose memory. */
#pragma once

#include "ledger/holder.h"
#include "ledger/replay.h"

struct writer {
    uint64_t share_key, faults, time_us;
    const struct stack *stack;
};

typedef VECTOR(struct writer) writer_list;

writer_list writers_of(const struct replay *replay);

/* A stack of the line that took most faults in this share; NULL if none stands out. */
const struct stack *writer_of(const writer_list *writers, const struct holder *share);
