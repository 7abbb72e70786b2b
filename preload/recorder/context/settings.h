/* The settings that bear on a process's memory. Of its environment, only an allow-list ever leaves this module. */
#pragma once

#include <sys/types.h>

#include "recorder/output/trace.h"

/* Writes the settings of `pid` for that process, unless they have the hash that it inherits. Returns their hash. */
uint64_t settings_write(struct trace *trace, uint32_t process, pid_t pid, uint64_t inherited_hash);

/* Takes all but the flags on memory out of a list of Java's or Node's options, which may hold passwords. */
void settings_keep_memory_flags(char *options);
