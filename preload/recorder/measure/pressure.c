#include "recorder/measure/pressure.h"

#define LONGEST_SPAN_US (30 * SECOND_US) /* so that a week at the limit takes 20,000 records */

enum {
    SPANS_IN_RUN = 100,            /* spans grow with the run, as a stall matters by its share of it */
    NOTABLE_FAULTS_PER_SECOND = 5, /* even the slowest storage serves more, so with fewer the job is not waiting */
    NOTABLE_WAITING_PERCENT = 10,
};

/* Since the last call. */
static uint64_t read_user_us(struct processes *processes)
{
    uint64_t ticks = 0;
    PROCESS_FOR_EACH (process, processes) {
        struct process_stat stat;
        if (!read_process_stat(process->pid, &stat))
            continue;
        ticks += excess(stat.user_ticks, process->user_ticks);
        process->user_ticks = stat.user_ticks;
    }
    return ticks_to_us(ticks);
}

void pressure_look(struct pressure *pressure, const struct cgroups *cgroups, struct processes *processes)
{
    struct pressure_record before = pressure->totals, now;
    uint64_t time_us = trace_now_us(processes->trace), span_us = time_us - before.time_us;
    if (span_us < min_u64(time_us / SPANS_IN_RUN, LONGEST_SPAN_US) || !cgroup_read_pressure(cgroups, &now))
        return;
    now.time_us = time_us;
    struct pressure_record span = {.time_us = time_us,
                                   .span_us = span_us,
                                   .major_faults = excess(now.major_faults, before.major_faults),
                                   .counts_refaults = now.counts_refaults,
                                   .refault_bytes = excess(now.refault_bytes, before.refault_bytes),
                                   .waiting_us = excess(now.waiting_us, before.waiting_us)};
    bool is_notable = before.time_us && pressure->level == cgroups->limiting &&
                      (span.major_faults >= scale(NOTABLE_FAULTS_PER_SECOND, span_us, SECOND_US) ||
                       span.waiting_us >= percent_of(span_us, NOTABLE_WAITING_PERCENT));
    span.user_us = is_notable ? read_user_us(processes) : 0;
    if (is_notable && pressure->knows_user_time && !trace_is_congested(processes->trace))
        trace_write(processes->trace, RECORD_PRESSURE, &span);
    *pressure = (struct pressure){now, cgroups->limiting, is_notable};
}
