/* A process and its relatives, as the table's conditions see them. */
#pragma once

#include "memtrace/entries.h"
#include "trace/processes.h"

enum { MOST_ANCESTORS = 16 };

struct family {
    const struct process *line[MOST_ANCESTORS]; /* the process, its parent and so on */
    size_t count;
    const struct process *starter; /* the nearest of them that also has another such process below it; or NULL */
};

/* `process` may be NULL. */
struct family family_of(const struct process *process, const process_list *processes);

/* Against the command without the program's folder. "sort *" matches a sort without arguments too. */
bool command_matches(const struct process *process, const char *pattern);

/* Why one of these patterns can match no command; or NULL. */
const char *command_problem(const struct entry_field *patterns);
