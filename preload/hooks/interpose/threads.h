/* pthread_create. The C library maps a thread's stack itself, so no other hook sees that being refused. */
#pragma once

#include "hooks/elf/objects.h"

/* Takes back the export, if no library defines the function: programs test for it. */
void threads_withdraw_if_undefined(const struct dynamic_tables *ours);
