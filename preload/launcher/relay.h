/* Passes signals on to the command, and stops when it stops. Call with all signals blocked. */
#pragma once

#include <sys/types.h>

/* Returns the command's status, as wait gives it. Prints the recorder's notices meanwhile. */
int relay_until_end(pid_t command);

/* Takes the signal's default action. */
void relay_suffer(int signal);
