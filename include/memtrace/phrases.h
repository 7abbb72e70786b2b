/* What programs say when they run out of memory. The recorder matches a failed process's output against these, and
 * stores a phrase's name, by which the analyzer finds it again. Names are therefore never changed. */
#pragma once

#include "memtrace/base.h"

enum phrase_kind {
    PHRASE_OWN_LIMIT,   /* the program stopped at a limit of its own */
    PHRASE_HEAP_FULL,   /* the same, where that is the heap of Java or Node */
    PHRASE_ALLOCATION,  /* it asked for host memory, and got none */
    PHRASE_THREAD,      /* it could not start a thread */
    PHRASE_GPU,         /* the GPU's own memory ran out */
    PHRASE_FAULT,       /* it reported a SIGSEGV */
    PHRASE_OTHER_ERROR, /* the start of an error that is not about memory, as far as is known */

    /* These have no name, and only tell whether a phrase before them was the last word. */
    PHRASE_LINK,      /* the error that comes next follows from the one before, or is beside the point */
    PHRASE_AFTERMATH, /* what is printed while a failed job is cleared up */
};

enum { MAX_PHRASE_PATTERNS = 10, ANY_NUMBER_OF_LINES = 1 << 20 };

/* A pattern is literal text within one line. A `^` at its start ties it to the line's start, and `*` stands for any
 * text. `{size}` and `{limit}` stand for the figures that are stored, such as "7.5 GiB". The first match counts. */
struct phrase {
    const char *name;
    const char *said; /* how the report names it, after "ended with" */
    const char *patterns[MAX_PHRASE_PATTERNS];
    const char *after; /* a pattern that an earlier line must match too; or NULL */
    enum phrase_kind kind;
    unsigned more_lines; /* of the same message, not counting indented ones */
};

extern const struct phrase phrases[];
extern const size_t phrase_count;

/* NULL for a name that this build does not know. */
const struct phrase *phrase_named(const char *name);
