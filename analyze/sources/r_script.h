/* Finds the lines that R did not keep, in a script and in the files that it names in source(). */
#pragma once

#include "sources/source.h"
#include "trace/catalog.h"

/* Where the function of that name made the call with that position (memtrace/r_calls.h). There is a line only if no
 * other can be meant. `folder` is where the script was run, and may be NULL. The texts are interned. */
struct location r_script_find(struct source script, const char *folder, const char *function, uint64_t position);

void r_scripts_release(void);
