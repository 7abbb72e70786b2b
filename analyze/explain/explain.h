/* From a trace to its report, in three passes. */
#pragma once

#include "explain/report.h"

/* NULL, with an interned sentence in *error, if the trace cannot be read. */
struct report *report_read(const char *path, const struct question *question, const char **error);
