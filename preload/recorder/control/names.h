/* Puts function names and lines into a trace that has no launcher to do so at its end.
 *
 * memtrace-report looks them up and prints them as records, which the recorder copies into the trace. That program
 * shares the job's limit, so it is told how much memory it may take, and runs only where there is room.
 */
#pragma once

#include "recorder/control/monitor.h"

/* All zeroes is a new one. */
struct names {
    pid_t report; /* 0 unless one is running */
    int output;
    uint64_t started_us, spent_us;
    uint64_t position;                  /* of the trace, which must be written before the next one starts; or 0 */
    uint64_t frames, peak_bytes, kills; /* the trace's, when the last one began */
};

enum naming_occasion {
    NAMING_MIDWAY, /* in case the job ends without warning */
    NAMING_AT_END, /* of a command, which may be the last */
};

/* Starts a look-up if one is worth its cost. Returns true while one is under way, or waits for the trace's storage. */
bool names_run(struct names *names, struct monitor *monitor, enum naming_occasion occasion);

/* Ends a look-up that is under way, and takes what it has found. */
void names_finish(struct names *names, struct trace *trace);
