/* C++'s operator new and delete. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Whether the process's allocator has operators of its own. */
bool operators_are_needed(void);

/* Takes one of our exports away, if it is an operator. */
void operators_withdraw(ElfW(Sym) * symbol, const char *name);
