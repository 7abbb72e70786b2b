#include "findings/findings.h"

#define POLLING_US (30 * SECOND_US) /* Slurm's default JobAcctGatherFrequency */

void find_polling_missed_peak(struct report *report)
{
    bool stands_out = report_has_hit_limit(report) || report->facts.end.time_us > 4 * report->spike_us;
    if (!is_slurm_job(report) || report->spike_us >= POLLING_US || !stands_out || report->peak.bytes < 32 * MIB ||
        limit_is_address_space(&report->limit) || report_has_finding(report, "scheduler-kill"))
        return;
    finding_add(report, "polling-missed-peak", FINDING_RANK_CONTEXT, 0,
                "sacct and seff may show far less than %s: use was near that peak for only %s, and by default Slurm "
                "looks every %s. Size the job by this report.",
                SIZE(report->peak.bytes), DURATION(max_u64(report->spike_us, 1)), DURATION(POLLING_US));
}
