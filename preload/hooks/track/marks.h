/* Takes in a mark that the job has made. */
#pragma once

#include "hooks/base/hooks.h"

/* The text need not end with a NUL. False if this process is not recorded. Preserves errno. */
bool marks_note(const char *text, size_t size, bool is_of_parent);
