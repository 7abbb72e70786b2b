/* A holder as a path from a flame graph's root to its tip, the same in every export and in the page. */
#pragma once

#include "explain/report.h"

struct step {
    const char *name;          /* interned: a function, or what stands in for one */
    const struct frame *frame; /* NULL for a step that is not code: a kind of memory, a file */
};

typedef VECTOR(struct step) call_path;

/* Replaces what the path held. Memory that is not a plain allocation starts with its kind, in brackets. */
void call_path_of(const struct holder *holder, call_path *path);

uint64_t step_key(const struct step *step);

/* The ledger at the peak, or the one that --at or --pid ask for. */
const struct ledger *asked_ledger(const struct report *report);

/* Its holders, and one more for what is unexplained. The caller frees the list. */
holder_list holders_with_unexplained(const struct ledger *ledger);

/* What the holder asked for. Where it made no request, or holds more, that is what it holds. */
uint64_t holder_claim_bytes(const struct holder *holder);
