/* The table of cures: what memtrace knows of libraries and tools. It is read once, and docs/cures.md describes it. */
#pragma once

#include "base/finding_ids.h"
#include "cures/flags.h"

/* What a condition looks at. */
enum aspect {
    ASPECT_FRAME,
    ASPECT_LINE,
    ASPECT_NEAR,
    ASPECT_PROGRAM,
    ASPECT_COMMAND,
    ASPECT_STARTER,
    ASPECT_SETTING,
    ASPECT_FACT,
    ASPECT_COUNT
};

/* Holds if one of its patterns matches one of the aspect's texts; or, with `is_negated`, if none does. */
struct condition {
    enum aspect aspect;
    bool is_negated;
    const struct entry_field *patterns;
};

/* What the table can say of a frame, or from TRAIT_CACHE on of a holder. */
enum trait {
    TRAIT_NONE,
    TRAIT_STEP,    /* a call that has an end, whatever loops are inside it: a forward pass */
    TRAIT_LOOP,    /* a library's own main loop: a call of it is round after round */
    TRAIT_CACHE,   /* it fills a cache that has a cap */
    TRAIT_GARBAGE, /* it maps a heap that grows with garbage as well as with data */
    TRAIT_COUNT
};

/* The figures that a cure can have in braces. */
enum figure {
    FIGURE_LIMIT,
    FIGURE_MEM,
    FIGURE_HELD,
    FIGURE_BUDGET,
    FIGURE_BUDGET_MIB,
    FIGURE_BUDGET_EACH,
    FIGURE_BUDGET_EACH_MIB,
    FIGURE_MOST_EACH_MIB,
    FIGURE_WORKERS,
    FIGURE_FIT,
    FIGURE_UNKNOWN
};

/* An entry that has been checked. It has a cure or a trait. */
struct rule {
    const struct entry *entry;
    uint64_t mechanisms; /* a bit for each enum finding_id */
    VECTOR(struct condition) conditions;
    const char *cure;
    enum trait trait;
    long priority;
};

struct cure_table {
    struct entries entries; /* its `problems` include the entries that failed their check */
    VECTOR(struct rule) rules;
    VECTOR(struct flag_rule) flags; /* a site's come last */
};

const struct cure_table *cure_table(void);
void cure_table_release(void);

/* The length of the {name} at the start of the text, or 0 if there is none. An unknown name gives FIGURE_UNKNOWN. */
size_t figure_at(const char *text, enum figure *figure);
