/* Does what a launcher does as its command ends, for commands that have none, as under memtrace/auto.
 *
 * Slurm kills the recorder as soon as a step's last task has ended, and any command may be the last. So one that exits
 * waits in its hooks, and one that the kernel has killed is held (see kill_watch.h), until the verdict is out, the
 * names are stored, and the trace is written or withdrawn.
 */
#pragma once

#include "recorder/control/announcer.h"
#include "recorder/control/keeping.h"
#include "recorder/control/names.h"

struct closing {
    struct announcer *announcer;
    struct keeping keeping;
    struct names names;
    uint64_t kills;                        /* those that have been seen here */
    uint64_t since_us;                     /* when the work that is under way began; 0 if there is none */
    uint64_t last_position;                /* of the trace, whose writing ends that work; or 0 */
    uint64_t awaited_position, awaited_us; /* the oldest write that is waited for */
};

void closing_start(struct closing *closing, struct announcer *announcer);

/* Call it before each poll, as a new command goes on once that has answered it. */
void closing_prepare(struct closing *closing);

/* For a process that has gone, before it is removed. */
void closing_note_end(struct closing *closing, const struct process *process);

/* Returns the time until it should be called again. */
uint64_t closing_run(struct closing *closing);

bool closing_is_busy(const struct closing *closing);
