#include "explain/verdict.h"
#include "findings/finders.h"

#define POLLING_US (30 * SECOND_US) /* Slurm's default JobAcctGatherFrequency */
#define LEAST_PEAK_BYTES (32 * MIB) /* nobody sizes a job by less */

enum { RUN_PER_SPIKE = 4 }; /* a peak that fills more of a short run is no spike: the whole run fell between polls */

void find_polling_missed_peak(const struct report *report, finding_list *found)
{
    bool stands_out = report_has_hit_limit(report) || report->facts.end.time_us > RUN_PER_SPIKE * report->spike_us;
    if (!is_slurm_job(&report->facts) || report->facts.notes[NOTE_SCHEDULER_HAS_PEAK] ||
        report->spike_us >= POLLING_US || !stands_out || report->peak.bytes < LEAST_PEAK_BYTES ||
        limit_is_address_space(&report->limit) || scheduler_kill_bytes(report))
        return;
    finding_add(found, FINDING_POLLING_MISSED_PEAK, FINDING_RANK_CONTEXT, 0,
                "sacct and seff may show far less than %s: use was near that peak for only %s, and by default Slurm "
                "looks every %s. Size the job by this report.",
                SIZE(report->peak.bytes), DURATION(max_u64(report->spike_us, 1)), DURATION(POLLING_US));
}
