/* --signal and MEMTRACE_SIGNAL: tells each command that asked for it, once, that the limit is near.
 *
 * Most signals end a process that does not handle them, and a script's helpers inherit the variable too. So the signal
 * goes to the command if it handles it, and else to the topmost processes below it that do. Only where nothing in the
 * job handles it does it go to a command as it is. srun and an inner memtrace never get it: they would pass it on to
 * processes that get it from their own recorder.
 */
#pragma once

#include "memtrace/signals.h"
#include "recorder/control/announcer.h"
#include "recorder/control/forecast.h"

struct early_signal {
    struct announcer *announcer;
    VECTOR(struct signal_wish) wishes; /* of the commands that are yet to get it */
    struct table seen, signalled;      /* of bool, by pid */
    struct forecast forecast;
    uint32_t last_id; /* of the processes that have been seen */
    uint64_t next_try_us;
    bool is_script;     /* commands with no launcher are those of a batch script, and not a step's tasks */
    bool is_handled;    /* by any process so far */
    bool has_announced; /* since there were last no wishes */
};

struct early_signal early_signal_new(struct announcer *announcer);

/* Call it after each poll. It brings the next one forward if a share is near, and returns the time until then, or
 * UINT64_MAX. */
uint64_t early_signal_run(struct early_signal *early);
