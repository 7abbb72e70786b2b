/* Carries the library into the containers of Apptainer and Singularity.
 *
 * They pass LD_PRELOAD on to a place where its path leads nowhere, and they read their variables before any hook could
 * change them. So when the library finds itself in one of them, it starts that program again, without itself, and with
 * the variables that bind it into the container and preload it there.
 */
#pragma once

#include <stdbool.h>

/* Before main. Returns only if this is another program, or cannot be started again. */
void apptainer_restart(char *const arguments[], bool is_recording);
