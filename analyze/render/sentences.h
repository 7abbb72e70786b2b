/* A report's conclusions as sentences, the same in every renderer. All are interned. */
#pragma once

#include "explain/report.h"
#include "symbols/item_writes.h"

/* What to ask for, or NULL. */
const char *advice_sentence(const struct report *report);

/* "What crossed the limit", or the like. */
const char *crossing_heading(const struct report *report);

/* How the crossing went, in figures. */
const char *crossing_sentence(const struct report *report);

/* For a Python array that is partly written and has no other_writer. */
struct item_write written_in_source(const struct holder *holder, const struct stack *writer);
const char *item_write_heading(struct item_write write);

/* What follows the heading where the crossing was not measured; or "". */
const char *crossing_caveat(const struct crossing *crossing);

/* The lead of the stack that was writing a holder's pages, if that is not the line that allocated them; else NULL. */
const struct frame *other_writer(const struct holder *holder, const struct stack *writer);

/* The row that was growing, where another one crossed the limit and so was only the last straw; else NULL. */
const struct holder *growth_beside_crossing(const struct report *report);

/* For that row, or else for the crossing, where nothing shows what filled it: a thread of its process which was last
 * seen in other code of the user's; or NULL. */
const struct thread *bystander_of(const struct report *report);

/* "Who held the memory", and when. */
const char *holders_heading(const struct report *report);

/* What else is worth knowing of a row: "4 x 80 MiB, 8 blocks, numpy.ones". May be empty. */
const char *row_remarks(const struct report *report, const struct holder *row, bool has_unicode);

bool row_has_crossed(const struct report *report, const struct holder *row);

/* "4711.0" and "job 4711.0", with the attempt if it was requeued. Outside a scheduler, both are the trace's name. */
const char *job_name(const struct report *report);
const char *job_title(const struct report *report);

/* Whether the row asked for so much that a profiler which ranks by request would blame it. */
bool row_asked_for_much(const struct ledger *ledger, const struct holder *row);
