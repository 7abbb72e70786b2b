#include "findings/findings.h"

void find_dirty_cache(struct report *report)
{
    uint64_t bytes = ledger_kind_bytes(&report->ledger, KIND_DIRTY_CACHE);
    if (bytes)
        finding_add(report, "dirty-cache", FINDING_RANK_CAUSE, bytes,
                    "%s was output that had not reached storage yet, so the kernel could not drop it. Call fsync every "
                    "few hundred MiB, or write to a local disk and copy the file afterwards.",
                    describe_share(report, bytes));
}
