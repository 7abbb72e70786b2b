/* How much memory a program lets itself take, as its command line or its environment says or by default. */
#pragma once

#include "trace/facts.h"

struct heap_flag {
    const char *text, *name; /* interned: "-Xmx8g" and "-Xmx"; NULL without a setting */
    uint64_t bytes, copies;
    bool takes_bare_mib;    /* and no unit */
    const char *variable;   /* that holds it; NULL for the command line */
    const char *overridden; /* interned: the flag on the command line that this one overrides; or NULL */
};

/* The heap or buffer flag of a known program. */
struct heap_flag heap_flag_of(const struct process *process, uint64_t node_bytes);

/* Interned: the value of Java's -XX:MaxRAMPercentage, unless -Xmx overrides it; or NULL. */
const char *heap_java_percentage(const struct process *process);

/* The percentage of the job's limit that Java or Node take for their heap; 0 if a flag sets it, and for others. */
uint64_t heap_percent_of_limit(const struct process *process);

/* The limit as such a runtime sees it: the cgroup's, or else the node's RAM. */
uint64_t heap_visible_limit_bytes(const struct facts *facts);

/* The most that the heap of Java or Node could take in this run; 0 if that is not known, and for other programs. */
uint64_t heap_most_bytes(const struct process *process, const struct facts *facts);

/* Interned: the flag that sets the heap of this Java or Node process to that size. */
const char *heap_flag_for(const struct process *process, uint64_t bytes);

/* Interned: where a flag that takes the place of this one goes, as " in NODE_OPTIONS"; empty for the command line. */
const char *heap_flag_place(const struct heap_flag *flag);

/* The flag of a program that otherwise sizes itself from the node's RAM, or NULL. */
const char *heap_default_flag(const struct process *process);
