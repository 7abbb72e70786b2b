/* Tells a signal that was sent to the launcher alone from one that went to the command too.
 *
 * Terminals, `timeout` and some of Slurm's modes signal a whole process group or tree. To forward such a signal would
 * deliver it twice, and a second SIGINT or SIGUSR1 often means something else. Nothing in the signal says how it was
 * addressed, so an idle child stands beside the command, and is asked whether it got the signal as well.
 */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* Call with all signals blocked. `arguments` is main's, which the witness blanks so that no search by name finds it. */
void witness_start(char **arguments, pid_t command);

/* `sender` is 0 for the kernel. */
bool witness_saw(int signal, pid_t sender);

/* While it keeps watch, the witness continues the launcher as soon as the command is no longer stopped. False if there
 * is no witness. */
bool witness_keep_watch(bool is_on);

bool witness_is(pid_t pid);
void witness_stop(void);
