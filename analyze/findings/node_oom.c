#include "findings.h"

void find_node_oom(struct report *report)
{
    const struct kill *kill = report->ending.kill;
    if (!kill || report->terms.source != SOURCE_NODE)
        return;
    const char *own_limit =
        kill->limit.limit_bytes ? keep_format(", under its own limit of %s", SIZE(kill->limit.limit_bytes)) : "";
    bool is_own_doing = report->ledger.bytes > report->terms.limit_bytes / 2;
    finding_add(report, "node-oom", RANK_VERDICT, UINT64_MAX,
                "The kill was for the whole node, or for a limit that the job cannot see: the job held %s of the "
                "node's %s%s. %s",
                SIZE(report->ledger.bytes), SIZE(report->terms.limit_bytes), own_limit,
                is_own_doing
                    ? "Use less, or run on a larger node."
                    : "Something else took the rest: run it again, and tell the administrators the node and the time.");
}
