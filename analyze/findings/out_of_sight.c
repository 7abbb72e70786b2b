#include "findings/finders.h"

#include "explain/verdict.h"

static const char remedy[] = "Check the limit from outside the container, or bind /sys/fs/cgroup into it, and give it "
                             "to memtrace-report as --limit.";

/* The row that gained most in the second half of the time up to the peak. */
static const char *what_grew(const struct report *report)
{
    const struct timeline *timeline = &report->timeline;
    const struct moment *earlier = NULL, *later = NULL;
    FOR_EACH (moment, &timeline->moments) {
        earlier = !earlier || moment->time_us <= report->peak.time_us / 2 ? moment : earlier;
        later = !later || moment->time_us <= report->peak.time_us ? moment : later;
    }
    const char *sentence = "";
    uint64_t most_bytes = percent_of(report->peak.bytes, NOTABLE_PERCENT);
    for (size_t i = 0; later && i < later->entries.count; i++) {
        size_t row = later->entries.items[i].row;
        uint64_t from_bytes = moment_entry(earlier, row).resident_bytes,
                 to_bytes = moment_entry(later, row).resident_bytes;
        if (excess(to_bytes, from_bytes) > most_bytes) {
            most_bytes = to_bytes - from_bytes;
            sentence = intern_format(" Before that, %s grew from %s to %s.", holder_label(&timeline->rows.items[row]),
                                     SIZE(from_bytes), SIZE(to_bytes));
        }
    }
    return sentence;
}

void find_out_of_sight(const struct report *report, finding_list *found)
{
    const struct process *process = killed_out_of_sight(report);
    if (process && !scheduler_kill_bytes(report))
        finding_add(found, FINDING_LIMIT_OUT_OF_SIGHT, FINDING_RANK_VERDICT, 0,
                    "%s (pid %" PRIu64 ") ended by SIGKILL, as at an OOM kill. The job could not see its cgroup, so "
                    "neither its limit nor such a kill is known.%s %s",
                    process_program(process), process->pid, what_grew(report), remedy);
}
