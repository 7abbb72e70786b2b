/* --format: the report for other tools. docs/reports.md describes each. */
#pragma once

#include <stdio.h>

#include "job/merge.h"

/* How many holders get a column or a counter of their own, unless --top says otherwise. */
enum { EXPORTED_HOLDERS = 10 };

void render_folded(FILE *out, const struct report *report);
void render_pprof(FILE *out, const struct report *report);
void render_perfetto(FILE *out, const struct job *job, size_t top);
void render_csv(FILE *out, const struct job *job, size_t top);
