#include "findings/finders.h"

void find_shared_memory(const struct report *report, finding_list *found)
{
    uint64_t bytes = large_share_bytes(report, KIND_SHARED_MEMORY, CAUSE_PERCENT);
    if (!bytes || !worth_acting_on(report, bytes))
        return;
    const struct holder *row = ledger_largest(&report->ledger, KIND_SHARED_MEMORY);
    bool piles_up = report_leaks(report) && row_key(row) == row_key(&report->growth.row);
    struct cure_query query = query_about(report, FINDING_SHARED_MEMORY, row);
    query.facts[0] = row->subject == SUBJECT_TENSORS ? "tensors" : NULL;
    struct cure cure =
        cure_find(&query, row->subject == SUBJECT_FILE && !row->stack
                              ? "Files there live in RAM until they are deleted and closed: put them on a disk, for "
                                "instance by setting TMPDIR."
                              : "Share less at a time, and release each segment when it is no longer needed.");
    const char *diagnosis = intern_format(
        "%s is shared memory, which counts against the limit and cannot be dropped like cache; %s of it is %s.",
        describe_share(report, bytes), describe_part(row->resident_bytes, bytes), holder_label(row));
    finding_add_cured(found,
                      (struct finding){FINDING_SHARED_MEMORY, FINDING_RANK_CAUSE,
                                       piles_up ? min_u64(bytes, report->growth.gained_bytes) : bytes,
                                       .message = diagnosis},
                      piles_up && row->stack ? (struct cure){.text = "It piles up: see steady-growth."} : cure);
}
