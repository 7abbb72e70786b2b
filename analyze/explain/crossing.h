/* What crossed the limit, for each way in which a run can meet one. The report has its outcome, limit and usage. */
#pragma once

#include "explain/last_step.h"
#include "explain/report.h"

/* Also brings the last step's ledger up to the limit. */
struct crossing crossing_at_kill(const struct report *report, struct last_step *step);
struct crossing crossing_at_later_kill(const struct report *report, struct last_step *step);

/* Under an rlimit, also makes `ledger` add up to the figure that the limit is on. */
struct crossing crossing_at_refusal(const struct report *report, struct ledger *ledger, struct catalog *catalog);

/* For a trace that just ends, whose recorder may have been killed with the job. */
struct crossing crossing_at_sudden_end(const struct report *report, const struct last_step *step);

/* For a job that is still running. */
struct crossing crossing_at_present(const struct last_step *step);

/* For a limit that nothing enforces: where use first passed it. */
struct crossing crossing_at_excess(const struct report *report, struct last_step *step);
