/* The third pass over a trace: the ledgers at the moments of note, the timeline, and from them the crossing. */
#pragma once

#include "explain/report.h"

/* The report has its facts, outcome, limit and usage. */
void moments_read(struct report *report, struct reader *reader, struct catalog *catalog);

/* The ledger at the snapshot that this mark follows. */
struct ledger moment_read(const struct report *report, struct reader *reader, struct catalog *catalog,
                          struct mark mark);
