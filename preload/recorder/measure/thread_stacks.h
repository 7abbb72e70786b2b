/* Finds the stacks of threads that have no guard beside them in /proc/PID/maps. From glibc 2.42 on Linux 6.13 none has,
 * and stacks merge into one region. Nor has one that the program made itself.
 *
 * Every version of glibc keeps a thread's descriptor at the top of its stack, whoever allocated that, and tells the
 * kernel where in it the thread's list of robust mutexes begins. Anyone who may read the maps may ask for that address.
 */
#pragma once

#include "recorder/ingest/processes.h"
#include "recorder/linux/regions.h"

/* Splits such stacks off from the regions of no known use, and gives the role of a stack to a block that ends in one.
 * `eldest` is the first of the process's family: a child of fork has the stacks of its threads too. */
void thread_stacks_mark(struct region_list *list, struct process *process, const struct process *eldest);
