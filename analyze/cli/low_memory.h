/* The reports that memtrace starts by itself run inside the job's limit, and must not be what ends the job. */
#pragma once

#include "cli/options.h"

/* Cuts down what such a report may use. Other reports are left as they are. */
void low_memory_start(struct options *options);

/* The report has been made. Until then, a warning that runs out of memory leaves a plainer line as it exits. */
void low_memory_finish(void);
