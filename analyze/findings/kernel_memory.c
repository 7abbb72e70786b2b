#include "findings/finders.h"

static bool is_of_one_process(const struct ledger *ledger)
{
    uint64_t pid = 0;
    FOR_EACH (share, &ledger->shares) {
        if (share->pid && pid && share->pid != pid)
            return false;
        pid = share->pid ? share->pid : pid;
    }
    return true;
}

static const char *remedy_for(const struct report *report, const struct holder *row)
{
    if (row->subject == SUBJECT_PAGE_TABLES && is_of_one_process(&report->ledger))
        return "Each page that is touched far from the others needs a page of tables too, so keep the data closer "
               "together.";
    if (row->subject == SUBJECT_PAGE_TABLES)
        return "Each process has its own tables for what it maps, so use fewer processes, or touch memory less "
               "sparsely.";
    if (row->subject == SUBJECT_SOCKETS)
        return "Read from the sockets sooner, or keep fewer of them open.";
    return "Have fewer processes, threads, pipes and open files at once, and pack many small files into a few.";
}

void find_kernel_memory(const struct report *report, finding_list *found)
{
    const struct kill *kill = report->outcome.kill;
    if (kill && kill->record.kernel_limit_hit) {
        finding_add(found, FINDING_KERNEL_MEMORY, FINDING_RANK_VERDICT, UINT64_MAX,
                    "The job hit a separate limit of %s on kernel memory, with %s of its main limit unused. A larger "
                    "--mem may not help: ask the administrators to lift it (ConstrainKmemSpace=no).",
                    SIZE(kill->cgroup.kernel_limit_bytes),
                    SIZE(excess(kill->cgroup.limit_bytes, kill->reading.used_bytes)));
        return;
    }
    uint64_t bytes = large_share_bytes(report, KIND_KERNEL, OVERHEAD_CAUSE_PERCENT);
    const struct holder *row = ledger_largest(&report->ledger, KIND_KERNEL);
    if (bytes && row)
        finding_add(found, FINDING_KERNEL_MEMORY, FINDING_RANK_CAUSE, bytes,
                    "%s is the kernel's own, held for this job, with %s in %s. %s", describe_share(report, bytes),
                    SIZE(row->resident_bytes), row->name, remedy_for(report, row));
}
