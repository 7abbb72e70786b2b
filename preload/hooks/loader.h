/* What our exports hide. These call the dynamic linker, so they are for hooks that the C library itself never calls. */
#pragma once

#include "hooks.h"

bool loader_is_our_code(const void *address);

/* The definition that a call from `caller` would have reached if this library did not export the name; or NULL. */
void *loader_find_hidden_definition(const char *name, const void *caller);
