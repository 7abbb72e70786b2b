/* What the text of cgroup files means, in both versions. No file is read here. */
#pragma once

#include "memtrace/records.h"

/* Finds the memory controller in the text of /proc/PID/cgroup. Returns the version, or 0; *path is a new string. */
unsigned cgroup_parse_membership(const char *text, char **path);

/* Where the group lies if this line of mountinfo shows it: a new string, or NULL. Sets the mount point's length. */
char *cgroup_locate(char *mount_line, unsigned version, const char *path, size_t *mount_length);

/* A limit file's value; 0 for none. */
uint64_t cgroup_parse_limit(const char *text);

struct cgroup_figures {
    struct reading_record reading;
    uint64_t unitemised_bytes; /* what is charged, is not cache, and stands in no line of memory.stat */
};

/* `kernel_bytes` is version 1's memory.kmem.usage_in_bytes. */
struct cgroup_figures cgroup_parse_usage(unsigned version, uint64_t charged_bytes, const char *stat,
                                         uint64_t kernel_bytes);

/* Running totals, in the fields of a record. `waits` is the text of memory.pressure, or empty. */
struct pressure_record cgroup_parse_pressure(unsigned version, const char *stat, const char *waits,
                                             uint64_t page_bytes);
