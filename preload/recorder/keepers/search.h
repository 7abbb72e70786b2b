/* Finds the containers that a Python program's variables lead to, and spells their names.
 *
 * It starts from the locals of the running frames and the globals of __main__, and takes the shortest names first.
 * Libraries' variables come last, with what is left of the budget. A dict's keys and a list's places are the job's
 * data, so all that is reached through the items of one container has one name, such as `history[...]`, and is one
 * group.
 */
#pragma once

#include "recorder/activity/executing.h"
#include "recorder/keepers/objects.h"

enum { NAME_BYTES = 200 };

struct found_container {
    uintptr_t address;
    uint64_t group; /* its address, unless it was reached through an item */
    uint64_t length;
    uint32_t node;
    bool is_of_library; /* reached only from a library's globals */
};

struct container_name {
    char path[NAME_BYTES];     /* monitor.snapshots */
    char function[NAME_BYTES]; /* whose variable the path starts with; empty for a global */
    bool is_lru_cache;         /* the path is that of the function */
};

struct search {
    struct objects objects;
    struct executing *executing;
    VECTOR(struct search_node) nodes;
    struct table places;                       /* of uint32_t: the nodes, by their objects */
    VECTOR(struct found_container) containers; /* that are not empty, the shortest names first */
    uint64_t last_read;                        /* of the budget */
    unsigned level;
    bool is_importing;
};

/* The budgets count reads of the process's memory. */
struct search_plan {
    uint64_t own_reads, library_reads;
    uintptr_t *modules; /* remembers the address of sys.modules, and starts as 0 */
};

/* `executing` has listed the process's threads. Finds nothing while the program is still in its imports. */
struct search search_run(struct executing *executing, struct search_plan plan);
void search_free(struct search *search);

/* False if the way to it has changed since it was found, or has a step that is no plain name. */
bool search_name(struct search *search, const struct found_container *container, struct container_name *name);
