/* Writes the marks that the job makes, as far as their allowance goes: see memtrace/marks.h. */
#pragma once

#include "recorder/ingest/processes.h"

/* Takes in EVENT_MARK. */
void marks_take(struct processes *processes, struct process *process, const union event *event);

/* Writes the process's latest mark if that was left out. With `is_last`, whatever the allowance. */
void marks_write_latest(struct processes *processes, struct process *process, bool is_last);
