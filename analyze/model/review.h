/* The third pass over a trace: the ledgers at the moments of note, the crossing, and the timeline. */
#pragma once

#include "report.h"

/* The report has its facts, ending, terms and course. */
void review(struct report *report, struct reader *reader, struct catalog *catalog);

/* The ledger at the snapshot that this mark follows. */
struct ledger review_moment(struct reader *reader, struct catalog *catalog, const struct terms *terms,
                            struct mark mark);

/* Whether the kill is one at which use had reached the limit of the report's terms. */
bool review_kill_is_at_limit(const struct report *report);
