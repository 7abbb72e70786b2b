#include "run/last_words.h"

#define PASSING_ON_US (15 * SECOND_US) /* a launcher takes up to this to stop the other ranks and fail itself */
#define HELPER_US SECOND_US            /* a shell's helper is done sooner */

static const struct phrase *phrase_of(const struct process *process)
{
    return process->phrase.kind ? &process->phrase : NULL;
}

bool process_said(const struct process *process, enum phrase_kind kind)
{
    return phrase_of(process) && phrase_of(process)->kind == kind;
}

const struct phrase *process_shortage_phrase(const struct process *process)
{
    return process_said(process, PHRASE_FAULT) || process_said(process, PHRASE_OTHER_ERROR) ? NULL : phrase_of(process);
}

/* When the job last started something more than a shell's helper. */
static uint64_t last_step_start_us(const struct facts *facts, const struct process *command)
{
    uint64_t start_us = 0;
    FOR_EACH (process, &facts->processes)
        if (process_is_of_job(process) && process->start_us <= command->end_us &&
            (process->peak_bytes >= TRIFLE_BYTES || process->end_us >= process->start_us + HELPER_US ||
             process_said(process, PHRASE_OTHER_ERROR)))
            start_us = max_u64(start_us, process->start_us);
    return start_us;
}

struct last_words last_words_of_job(const struct facts *facts, const struct outcome *outcome)
{
    struct last_words found = {0};
    if (!outcome->first_failure)
        return found;
    const struct process *command = outcome->command;
    uint64_t since_us = max_u64(excess(command->end_us, PASSING_ON_US), last_step_start_us(facts, command));
    FOR_EACH (process, &facts->processes) {
        const struct phrase *phrase = process->words.is_last ? process_shortage_phrase(process) : NULL;
        uint64_t end_us = process->waited_us ? min_u64(process->waited_us, process->end_us) : process->end_us;
        bool is_final = process == command || (end_us >= since_us && process->start_us <= command->end_us);
        /* Others that write to the same file seem to say the same, and the largest is the likeliest to have. */
        if (phrase && is_final && process_has_failed(process) &&
            (!found.process || process->peak_bytes > found.process->peak_bytes))
            found = (struct last_words){process, phrase};
    }
    return found;
}
