/* The third pass over a trace: the ledgers at the moments of note, the timeline, and from them the crossing. */
#pragma once

#include "report.h"

/* The report has its facts, ending, terms and course. */
void review(struct report *report, struct reader *reader, struct catalog *catalog);

/* The ledger at the snapshot that this mark follows. */
struct ledger review_moment(struct reader *reader, struct catalog *catalog, const struct terms *terms,
                            struct mark mark);
