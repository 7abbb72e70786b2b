/* C++'s operator new and delete. */
#pragma once

#include "hooks/elf/dynamic.h"

/* Takes our exports of them away, unless the process's allocator has operators of its own. */
void operators_withdraw_unless_needed(const struct dynamic_tables *ours);
