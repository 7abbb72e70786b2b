/* pthread_create. The C library maps a thread's stack itself, so no other hook sees that being refused. */
#pragma once

#include "hooks/elf/objects.h"

/* Takes back the export, if it is this one and no library defines the function: programs test for it. */
void threads_withdraw_if_undefined(ElfW(Sym) * symbol, const char *name);
