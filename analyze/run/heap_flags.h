/* How much memory a program lets itself take, as its command line or its environment says or by default. */
#pragma once

#include "trace/facts.h"

struct heap_flag {
    const char *text; /* interned: "-Xmx8g"; NULL where it is not set and has no fixed default */
    const char *name; /* interned: "-Xmx"; NULL for a program that has no flag */
    uint64_t bytes, copies;
    uint64_t number_unit;   /* of a flag that takes a bare number; 0 for one that takes a size */
    bool is_default;        /* the program was told nothing */
    bool follows_node;      /* and so sizes itself from the node's RAM */
    const char *variable;   /* that holds it, or "a file of options"; NULL for the command line */
    const char *overridden; /* interned: "the command's -Xmx9g" or "-Xmx9g in JAVA_TOOL_OPTIONS"; or NULL */
    uint64_t overridden_bytes;
    const char *stray; /* interned: a like flag among the program's own arguments, which has no effect; or NULL */
    const char *initial_name; /* interned: "-Xms", where that is set */
    uint64_t initial_bytes;
};

/* The heap or buffer flag of a program that the table of cures knows. */
struct heap_flag heap_flag_of(const struct process *process, uint64_t node_bytes);

/* Interned: the flag with at most that size, and the initial size if that must fall too; NULL if it cannot be set so
 * low. */
const char *heap_flag_set_to(const struct heap_flag *flag, uint64_t bytes);

/* Interned: the value of Java's -XX:MaxRAMPercentage, unless -Xmx overrides it; or NULL. */
const char *heap_java_percentage(const struct process *process);

/* The percentage of the job's limit that Java or Node take for their heap; 0 if a flag sets it, if they do not
 * see the limit, and for others. */
uint64_t heap_percent_of_limit(const struct process *process, const struct facts *facts);

/* False for a JVM whose heap is seen to be no default for the node's RAM. */
bool heap_follows_node(const struct process *process, const struct facts *facts);

/* The limit as such a runtime sees it: the cgroup's, or else the node's RAM. */
uint64_t heap_visible_limit_bytes(const struct facts *facts);

/* The most that the heap of Java or Node could take in this run; 0 if that is not known, and for other programs. */
uint64_t heap_most_bytes(const struct process *process, const struct facts *facts);

/* Interned: the flag that sets the heap of this process to that size. */
const char *heap_flag_for(const struct process *process, uint64_t bytes);

/* Interned, to follow the flag in a sentence: which other it overrides, and which has no effect; or empty. */
const char *heap_flag_rivals(const struct heap_flag *flag);

/* Interned: where a flag that takes the place of this one goes, as " in NODE_OPTIONS"; empty for the command line. */
const char *heap_flag_place(const struct heap_flag *flag);
