#include "findings/finders.h"

void find_node_oom(const struct report *report, finding_list *found)
{
    const struct kill *kill = report->outcome.kill;
    if (!kill || report->limit.source != LIMIT_NODE)
        return;
    const char *own_limit =
        kill->cgroup.limit_bytes ? intern_format(", under its own limit of %s", SIZE(kill->cgroup.limit_bytes)) : "";
    bool is_own_doing = report->ledger.bytes > percent_of(report->limit.bytes, MOST_PERCENT);
    finding_add(found, FINDING_NODE_OOM, FINDING_RANK_VERDICT, UINT64_MAX,
                "The kill was for the whole node, or for a limit that the job cannot see: the job held %s of the "
                "node's %s%s. %s",
                SIZE(report->ledger.bytes), SIZE(report->limit.bytes), own_limit,
                is_own_doing
                    ? "Use less, or run on a larger node."
                    : "Something else took the rest: run it again, and tell the administrators the node and the time.");
}
