/* A finding is one diagnosis: its evidence in figures, and one remedy. docs/findings.md takes the user from each to
 * its cure. */
#pragma once

#include <inttypes.h>

#include "base/intern.h"
#include "cures/match.h"
#include "explain/report.h"
#include "memtrace/units.h"

#define WORTH_SAVING_BYTES (100 * MIB) /* a smaller saving starts no job sooner */

/* The kernel's memory and copies are pure overhead, and so are a cause from a smaller share than CAUSE_PERCENT. */
enum { OVERHEAD_CAUSE_PERCENT = 15 };

/* Most important first. Within a rank, the finding about more memory comes first. */
enum finding_rank {
    FINDING_RANK_VERDICT, /* corrects what the job's end seems to say */
    FINDING_RANK_SETUP,   /* a mistake without which the rest would not matter */
    FINDING_RANK_CAUSE,
    FINDING_RANK_CONTEXT,
};

struct finding {
    enum finding_id id;
    enum finding_rank rank;
    uint64_t bytes;      /* how much memory it is about */
    const char *message; /* ends with the remedy */
    const char *source;  /* where the table has that remedy from; NULL for a generic one */
};

typedef VECTOR(struct finding) finding_list; /* most important first */

PRINTF_LIKE(5)
void finding_add(finding_list *found, enum finding_id id, enum finding_rank rank, uint64_t bytes, const char *format,
                 ...);

/* The same, from a diagnosis and a remedy, whose text may be NULL. */
void finding_add_cured(finding_list *found, struct finding finding, struct cure cure);

/* A question to the table about this row: its stacks, those of the threads that were in its line, and its process.
 * `row` may be NULL. */
struct cure_query query_about(const struct report *report, enum finding_id mechanism, const struct holder *row);

/* The same about a process, with the name of its last words as a fact. */
struct cure_query query_about_process(const struct report *report, enum finding_id mechanism,
                                      const struct process *process);

/* Also sets the facts that follow from the process, which may be NULL. */
void query_set_process(struct cure_query *query, const struct process *process);

void findings_drop(finding_list *findings, enum finding_id id);

/* The first with that id, or NULL. */
const struct finding *finding_with(const finding_list *found, enum finding_id id);

/* Whether saving so much would pay: the job was short of memory, or could ask for far less. */
bool worth_acting_on(const struct report *report, uint64_t bytes);

/* The bytes of this kind in the report's ledger, if they are at least this share of it and no trifle; else 0. */
uint64_t large_share_bytes(const struct report *report, enum kind kind, unsigned least_percent);

/* Interned: "180 MiB (70% of the job's memory)". */
const char *describe_share(const struct report *report, uint64_t bytes);

/* Interned: "nearly all", or the part's size. */
const char *describe_part(uint64_t part_bytes, uint64_t whole_bytes);
