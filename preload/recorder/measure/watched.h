/* The holders of a process that is only watched from outside, under --attach: its heap and its anonymous mappings, less
 * what they have gained under each Python line. */
#pragma once

#include "recorder/ingest/processes.h"

uint32_t watched_site(struct sites *sites, const struct process *process, bool is_heap);

/* After a scan: moves what lines have gained into holders of their own. */
void watched_split_by_line(struct sites *sites, struct process *process);
