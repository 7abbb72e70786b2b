/* Keeps a killed process's parent from hearing of its end for a moment.
 *
 * Slurm kills the recorder as soon as a step's last task has ended, which is too soon for a verdict. But the end of a
 * traced thread goes to its tracer first, and to the parent only once the tracer has taken it, or has gone itself. So
 * the recorder becomes the tracer of one thread of the victim. It touches no thread that is not already dying: such a
 * thread never stops or takes a signal again, and gives back its memory as it would have.
 */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

enum { MOST_HELD = 8 }; /* the victim, and what dies with it in the same instant */

/* All zeroes holds none. */
struct victims {
    pid_t threads[MOST_HELD];
    size_t count;
};

/* False if it has ended already, or tracing is forbidden. */
bool victims_hold(struct victims *victims, pid_t pid);

/* Whether all that are held have ended, so that their memory is free. */
bool victims_have_ended(const struct victims *victims);

/* Lets go of those that have ended. Call it again while `count` is not 0. */
void victims_release(struct victims *victims);
