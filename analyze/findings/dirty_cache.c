#include "findings/finders.h"

void find_dirty_cache(const struct report *report, finding_list *found)
{
    uint64_t bytes = ledger_kind_bytes(&report->ledger, KIND_DIRTY_CACHE);
    if (bytes)
        finding_add(found, FINDING_DIRTY_CACHE, FINDING_RANK_CAUSE, bytes,
                    "%s was output that had not reached storage yet, so the kernel could not drop it. Call fsync every "
                    "few hundred MiB, or write to a local disk and copy the file afterwards.",
                    describe_share(report, bytes));
}
