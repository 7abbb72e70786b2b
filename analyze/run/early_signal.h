/* What became of --signal. */
#pragma once

#include "run/cancellation.h"

/* Its pointers lead into the facts. All zeroes where no signal was asked for. */
struct early_signal {
    const struct early_signal_record *asked;
    const struct early_signal_record *sent; /* the first to the command that decided the outcome; or NULL */
    const struct process *receiver;         /* of that one; may be NULL */
    size_t receivers;
    uint64_t after_us; /* from then to the kill, or to the command's end */
    bool has_ended_it; /* as far as can be told: the command ended so soon that the signal is the likely cause */
};

struct early_signal early_signal_find(const struct facts *facts, const struct outcome *outcome,
                                      enum cancellation cancellation);

/* The process that the record is about, or NULL. */
const struct process *early_signal_receiver(const struct facts *facts, const struct early_signal_record *record);
