/* The job's marks, as renderers show them. All strings are interned. */
#pragma once

#include "explain/report.h"

/* "It was killed in epoch 12; each epoch gained 41 MiB." NULL where no mark says where the job was. */
const char *marks_sentence(const struct report *report);

/* One from each of so many stretches of the run. The caller frees the list, and the texts stay the report's. */
job_mark_list marks_to_draw(const struct report *report, size_t most);
