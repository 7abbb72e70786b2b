/* Finds the #SBATCH directives of a batch script, and those that sbatch silently ignores. */
#pragma once

#include "memtrace/records.h"

/* The record's strings last only for the call. */
typedef void sbatch_visitor(const struct directive_record *directive, void *context);

void sbatch_scan(const char *script, sbatch_visitor *visit, void *context);
