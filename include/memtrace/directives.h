/* Reading the options of an #SBATCH line. */
#pragma once

#include "memtrace/base.h"

/* The start of the option's value, within the line; or NULL. `name` is "--mem" or "-t". Of repeats, the last counts. */
const char *directive_value(const char *line, const char *name);

/* Whether the line has --mem, --mem-per-cpu or --mem-per-gpu. */
bool directive_asks_for_memory(const char *line);

/* The time limit that the line sets, in whole minutes as Slurm does; or 0. */
uint64_t directive_time_limit_s(const char *line);
