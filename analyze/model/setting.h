/* How much memory a program lets itself take, as its command line says or by default. */
#pragma once

#include "trace/survey.h"

struct setting {
    const char *text, *name; /* kept: "-Xmx8g" and "-Xmx"; NULL without a setting */
    uint64_t bytes, copies;
};

/* The heap or buffer flag of a known program. */
struct setting setting_of(const struct process *process, uint64_t node_bytes);

/* Kept: the value of Java's -XX:MaxRAMPercentage, unless -Xmx overrides it; or NULL. */
const char *setting_java_percentage(const struct process *process);

/* The percentage of the job's limit that Java or Node take for their heap; 0 if a flag sets it, and for others. */
uint64_t setting_heap_percent(const struct process *process);

/* The limit as such a runtime sees it: the cgroup's, or else the node's RAM. */
uint64_t setting_limit_bytes(const struct facts *facts);

/* The most that the heap of Java or Node could take in this run; 0 if that is not known, and for other programs. */
uint64_t setting_heap_bytes(const struct process *process, const struct facts *facts);

/* Kept: the flag that sets the heap of this Java or Node process to that size. */
const char *setting_heap_flag(const struct process *process, uint64_t bytes);
