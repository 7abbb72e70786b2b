/* Keeps a killed process's parent from hearing of its end for a moment.
 *
 * Slurm kills the recorder as soon as a step's last task has ended, which is too soon for a verdict. But the end of a
 * traced thread goes to its tracer first, and to the parent only once the tracer has taken it, or has gone itself. So
 * the recorder becomes the tracer of one thread of the victim. It touches no thread that is not already dying: such a
 * thread never stops or takes a signal again, and gives back its memory as it would have.
 */
#pragma once

#include <sys/types.h>

#include "recorder/linux/procfs.h"

/* Ask it ahead of time, and hold nothing if it is false. */
bool victim_may_be_held(void);

/* Returns the thread that is held; or 0 if the process has ended already, or tracing is forbidden. `first` has just
 * been read of the process. */
pid_t victim_hold(pid_t pid, const struct process_stat *first);

/* Whether that thread has ended, so that it holds no memory. */
bool victim_has_ended(pid_t thread);

/* False if it has yet to end: call it again. */
bool victim_release(pid_t thread);
