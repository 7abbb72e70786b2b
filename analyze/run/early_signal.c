#include "run/early_signal.h"

/* A checkpoint takes a part of the time that it saves. A job that goes on for longer has chosen to. */
#define BRIEF_CHECKPOINT_US (10 * SECOND_US)
#define LONGEST_CHECKPOINT_US (900 * SECOND_US)

const struct process *early_signal_receiver(const struct facts *facts, const struct early_signal_record *record)
{
    FOR_EACH (process, &facts->processes)
        if (process->pid == record->pid && process->start_us <= record->time_us &&
            (!process->has_ended || process->end_us >= record->time_us))
            return process;
    return NULL;
}

struct early_signal early_signal_find(const struct facts *facts, const struct outcome *outcome,
                                      enum cancellation cancellation)
{
    const struct process *command = outcome->command;
    uint64_t start_us = command ? command->start_us : 0;
    struct early_signal early = {.asked = facts->signal_request.signal ? &facts->signal_request : NULL};
    FOR_EACH (record, &facts->early_signals) {
        early.sent = early.sent || record->time_us < start_us ? early.sent : record;
        early.receivers += record->time_us >= start_us;
    }
    if (!early.sent)
        return early;
    early.asked = early.sent;
    early.receiver = early_signal_receiver(facts, early.sent);
    uint64_t end_us = outcome->kill                   ? outcome->kill->mark.time_us
                      : command && command->has_ended ? command->end_us
                                                      : facts->end.time_us;
    early.after_us = excess(end_us, early.sent->time_us);
    bool is_over = cancellation ? cancellation == CANCELLATION_REQUEUED : outcome->kind != OUTCOME_UNKNOWN;
    early.has_ended_it =
        is_over && !outcome->kill && !outcome->refused &&
        early.after_us <= clamp_u64(early.sent->time_us - start_us, BRIEF_CHECKPOINT_US, LONGEST_CHECKPOINT_US);
    return early;
}
