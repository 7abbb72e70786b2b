/* The memory settings that a process started with: variables such as OMP_STACKSIZE, and the SETTING_ names. */
#pragma once

#include "trace/processes.h"

/* Interned; NULL if it was not set, or is not one that the recorder keeps. */
const char *process_setting(const struct process *process, const char *name);

/* The same as a plain number, or 0. */
uint64_t process_setting_number(const struct process *process, const char *name);

/* The first of a process's own settings replaces all that it has inherited. */
void process_add_setting(struct process *process, const struct setting_record *setting);
