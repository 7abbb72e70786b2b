/* Which traces the user means. */
#pragma once

#include "job/merge.h"

/* A folder stands for the traces in it, and no argument for the newest one here. A file that is named twice counts
 * once. Returns an interned sentence if there is none, or NULL. */
const char *inputs_find(char *const *arguments, size_t count, path_list *paths);

/* Whether it can be read more than once, unlike stdin or a pipe. */
bool is_plain_file(const char *path);
