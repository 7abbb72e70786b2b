/* --dump: a trace's records as text, one on each line. */
#pragma once

#include <stdio.h>

/* Returns an interned sentence if the trace cannot be read, or NULL. */
const char *render_dump(FILE *out, const char *path);
