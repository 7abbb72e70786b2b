/* --attach: the recorder of a job that has no hooks. It only reads /proc, so the job is neither changed nor stopped.
 *
 * The launcher names the process in ENV_ATTACHED, so that only that one's cgroup is ever followed, and then sends it as
 * its command. The trace ends when that process does, or when the launcher says so or has gone.
 */
#pragma once

#include "recorder/control/announcer.h"
#include "recorder/outside/line_catcher.h"

struct attachment {
    struct announcer *announcer;
    struct line_catcher catcher;
    struct table searches; /* for each process's Python, by its id */
    uint64_t chores_us;
    unsigned noted_gaps; /* enum gap */
    bool has_greeted, is_leaving;
};

/* The process to attach to, or 0. */
pid_t attachment_target(void);

void attachment_start(struct attachment *attachment, struct announcer *announcer);

/* For a process that has gone, before it is removed. */
void attachment_note_end(struct attachment *attachment, const struct process *process);

/* Call it after each poll, with the time until the next. Returns the time that is left of that. */
uint64_t attachment_run(struct attachment *attachment, uint64_t timeout_us);
