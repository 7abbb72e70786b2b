/* What programs say when they run out of memory: the entries of the table of cures that have the key `words`. The
 * recorder matches a failed process's output against these. It stores all that a report needs of the one that matched,
 * so the trace reads the same on a machine with another table. */
#pragma once

#include "memtrace/entries.h"

#define PHRASE_KEY "words"

/* Traces hold these numbers. */
enum phrase_kind {
    PHRASE_NONE,
    PHRASE_GPU,         /* the GPU's own memory ran out */
    PHRASE_OWN_LIMIT,   /* the program stopped at a limit of its own */
    PHRASE_THREAD,      /* it could not start a thread */
    PHRASE_HEAP_FULL,   /* it stopped at the limit of its collected heap */
    PHRASE_ALLOCATION,  /* it asked for host memory, and got none */
    PHRASE_FAULT,       /* it reported a SIGSEGV */
    PHRASE_OTHER_ERROR, /* the start of an error that is not about memory, as far as is known */

    /* These are not stored, and only tell whether a phrase before them was the last word. */
    PHRASE_LINK,      /* the error that comes next follows from the one before, or is beside the point */
    PHRASE_AFTERMATH, /* what is printed while a failed job is cleared up */
    PHRASE_KINDS
};

struct phrase {
    const char *name;
    const char *said; /* how the report names it, after "ended with" */
    enum phrase_kind kind;
};

/* A pattern is literal text within one line. A `^` at its start ties it to the line's start, and `*` stands for any
 * text. `{size}` and `{limit}` stand for the figures that are stored, such as "7.5 GiB". */
struct phrase_rule {
    struct phrase phrase;
    const struct entry *entry;
    const struct entry_field *patterns;
    const char *after;   /* a pattern that an earlier line must match too; or NULL */
    unsigned more_lines; /* of the same message, not counting indented ones */
    long priority;
};

/* All zeroes until it is needed. */
struct phrases {
    bool is_read;
    struct entries entries;
    VECTOR(struct phrase_rule) rules; /* the first that matches counts */
};

/* Returns what is wrong with the entry, and then sets `line`; or NULL. */
const char *phrase_rule_of(const struct entry *entry, struct phrase_rule *rule, size_t *line);

/* Reads the table, and keeps only its phrases. `prefix` may be NULL. */
struct phrases phrases_read(const char *prefix);
void phrases_free(struct phrases *phrases);
