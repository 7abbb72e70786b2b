/* Whether a recorder on another node is writing a trace, where its lock cannot be seen from here. */
#pragma once

#include "trace/facts.h"

/* Whether the job had a live process at the trace's end, and the file changed within that many seconds. */
bool trace_is_fresh(const struct facts *facts, time_t silence_s);

bool trace_is_of_this_host(const struct facts *facts);

/* A guess, for the cluster file systems that often keep a lock to the node that took it. */
bool trace_grows_elsewhere(const struct facts *facts);
