#include "findings/finders.h"

#include "explain/verdict.h"
#include "trace/settings.h"

static const char remedy[] =
    "Map fewer and larger pieces, or unmap those that are done with. Only an administrator can raise vm.max_map_count.";

void find_map_count(const struct report *report, finding_list *found)
{
    const struct process *process = failed_on_mappings(report);
    if (process)
        finding_add(found, FINDING_MAP_COUNT, FINDING_RANK_VERDICT, UINT64_MAX,
                    "%s (pid %" PRIu64 ") had all the %" PRIu64
                    " memory mappings that vm.max_map_count allows a process, however small they are. %s",
                    process_program(process), process->pid, process_setting_number(process, SETTING_MAP_COUNT), remedy);
}
