/* Reads a process's ring, and acts on each event. */
#pragma once

#include "recorder/ingest/processes.h"

/* Reads what is there, within a bound. `is_abandoned`: no writer is left, so half-written events are skipped. */
void events_drain(struct processes *processes, struct process *process, bool is_abandoned);

/* Reads all that has been reserved by now, waiting a little for a writer in mid-event. Says whether it got there. */
bool events_drain_to_head(struct processes *processes, struct process *process);
