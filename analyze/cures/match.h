/* Chooses the one cure for a mechanism, and works out its figures. */
#pragma once

#include "cures/table.h"
#include "symbols/stacks.h"
#include "trace/processes.h"

enum { MOST_QUERY_STACKS = 24, MOST_QUERY_FACTS = 5 };

/* What a finding has established. A figure that it does not know is 0, and a cure that needs it does not apply. */
struct cure_query {
    enum finding_id mechanism;
    bool is_also_growth; /* the entries for unclear-growth apply too */
    const struct stack *stacks[MOST_QUERY_STACKS];
    const char *facts[MOST_QUERY_FACTS]; /* words that docs/cures.md lists; may be NULL */
    const struct process *process;       /* may be NULL */
    const process_list *processes;       /* to find its ancestors in */
    uint64_t limit_bytes, mem_bytes, held_bytes;
    uint64_t room_bytes;         /* what the rest of the job leaves of the limit */
    uint64_t program_room_bytes; /* what its other processes leave: for an entry about a whole program */
    uint64_t workers, fitting_workers;
};

struct cure {
    const char *text, *source; /* interned; the source may be NULL */
};

/* The stack may be NULL. */
void cure_query_add(struct cure_query *query, const struct stack *stack);

/* Of the entries that match: a site's before memtrace's, then the highest priority, then the most conditions, then the
 * longest patterns. Where none matches, the text is `generic`, which may be NULL. */
struct cure cure_find(const struct cure_query *query, const char *generic);

/* Whether an entry says this of the holder that the query is about. */
bool query_has_trait(const struct cure_query *query, enum trait trait);
