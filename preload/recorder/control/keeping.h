/* MEMTRACE_KEEP: whether the trace is worth its file.
 *
 * The recorder cannot wait for the job's end to decide: Slurm kills it then, and it does not know which command of a
 * script is the last. So the file is withdrawn whenever all commands have ended well, and put back if more follows.
 * Pure arithmetic, with no clock of its own.
 */
#pragma once

#include "recorder/control/monitor.h"

struct keeping {
    bool is_choosy;
    uint64_t near_percent; /* of the limit; 0 where only a failure counts */
    bool is_withdrawn;
    uint64_t withdrawn_us;

    /* A script goes on after many a failure. As in the report, those count that are the longest or the last. */
    uint64_t last_start_us, last_failure_us, longest_us;
    bool has_longest_failed, was_signaled;
};

/* `setting` may be NULL. *warning gets a new string if it is none of all, failed and a percentage. */
struct keeping keeping_new(const char *setting, char **warning);

/* `exit_code` is -1 for a signal. */
void keeping_note_end(struct keeping *keeping, uint64_t start_us, uint64_t end_us, int exit_code);

/* Whether the file should be there now. */
bool keeping_wants_file(struct keeping *keeping, const struct monitor_summary *summary, bool is_command_running,
                        uint64_t trace_bytes, uint64_t now_us);
