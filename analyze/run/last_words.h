/* Which last words are the job's: those of a process whose failure the job did not get over. */
#pragma once

#include "memtrace/phrases.h"
#include "run/outcome.h"

struct last_words {
    const struct process *process; /* NULL if there are none; else its `words` have the figures */
    const struct phrase *phrase;
};

/* Those that speak of memory, the GPU's included, or of a thread. */
struct last_words last_words_of_job(const struct facts *facts, const struct outcome *outcome);

/* Whether the process's output ended with words of this kind, or had them before it went on. */
bool process_said(const struct process *process, enum phrase_kind kind);

/* What the process said of memory, whether or not those were its last words; or NULL. */
const struct phrase *process_shortage_phrase(const struct process *process);
