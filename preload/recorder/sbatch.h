/* Finds the #SBATCH directives of a batch script, and those that sbatch silently ignores. */
#pragma once

#include "memtrace/records.h"

/* Calls `visit` for each. The record's strings last only for the call. */
void sbatch_scan(const char *script, void (*visit)(const struct directive_record *directive, void *context),
                 void *context);
