#include "findings/findings.h"

#include "explain/advice.h"
#include "run/heap_flags.h"

/* What the job's other processes leave of the limit; a tenth of it at least. */
static uint64_t room_for(const struct report *report, const struct process *process)
{
    uint64_t own_bytes = 0, other_bytes = 0, limit_bytes = report->limit.bytes;
    FOR_EACH (share, &report->ledger.shares)
        *(share->pid == process->pid || !share->pid ? &own_bytes : &other_bytes) += share->resident_bytes;
    bool ran_beside_them = own_bytes >= other_bytes / 16;
    return ran_beside_them ? max_u64(excess(limit_bytes, other_bytes), limit_bytes / 10) : limit_bytes;
}

/* A setting for each of so many threads, which leaves the program room beside them. */
static uint64_t part_of(uint64_t room_bytes, uint64_t copies)
{
    return scale(room_bytes, 60, 100) / max_u64(copies, 1) / MIB * MIB;
}

static bool find_flag(struct report *report, const struct process *process)
{
    uint64_t limit_bytes = report->limit.bytes;
    struct heap_flag flag = heap_flag_of(process, report->facts.header.node_ram_bytes);
    uint64_t bytes = scale(flag.bytes, flag.copies, 1);
    /* A runtime needs room beside its heap, and a kill shows that it did not have enough. */
    if (!bytes || bytes < scale(limit_bytes, process->is_victim ? 70 : 90, 100))
        return false;
    uint64_t fitting_bytes = part_of(min_u64(room_for(report, process), bytes), flag.copies);
    const char *threads = flag.copies > 1 ? intern_format(" in each of %" PRIu64 " threads", flag.copies) : "";
    finding_add(report, "runtime-heap", FINDING_RANK_SETUP, 0,
                "%s %s%s may take %s, which leaves no room under the %s limit for the rest of the job. Try %s%s, or "
                "keep the setting and ask for --mem=%s.",
                process_program(process), flag.text, threads, SIZE(bytes), SIZE(limit_bytes), flag.name,
                strstr(flag.name, "old") ? intern_format("%" PRIu64, fitting_bytes / MIB)
                                         : format_mem_option(fitting_bytes).text,
                format_mem_option(
                    advice_with_margin(bytes + max_u64(bytes / 5, 128 * MIB) + limit_bytes - room_for(report, process)))
                    .text);
    return true;
}

/* A heap that is a share of the memory grows with the limit, so more memory is no cure. -Xmx overrides it. */
static bool find_share(struct report *report, const struct process *process)
{
    const char *value = process->is_victim ? heap_java_percentage(process) : NULL;
    if (!value || strtoull(value, NULL, 10) < 70)
        return false;
    finding_add(report, "runtime-heap", FINDING_RANK_SETUP, 0,
                "java -XX:MaxRAMPercentage=%s leaves no room under the %s limit for the rest of the job. Try -Xmx%s, "
                "and raise that and --mem together if Java then runs out of heap.",
                value, SIZE(report->limit.bytes), format_mem_option(part_of(room_for(report, process), 1)).text);
    return true;
}

/* These size themselves from the node's RAM when they are told nothing and do not see the limit. */
static void find_default(struct report *report)
{
    static const char *const defaults[][2] = {{"java", "-Xmx"}, {"sort", "-S "}};
    const struct process *process =
        report->crossing.is_found ? report_process(report, report->crossing.share.pid) : NULL;
    uint64_t limit_bytes = report->limit.bytes, asked_bytes = 0;
    FOR_EACH (share, &report->ledger.shares)
        asked_bytes =
            process && share->pid == process->pid ? max_u64(asked_bytes, share->requested_bytes) : asked_bytes;
    if (!process || asked_bytes < limit_bytes / 4 * 3 || heap_flag_of(process, 0).text)
        return;
    for (size_t i = 0; i < LENGTH_OF(defaults); i++)
        if (strcmp(process_program(process), defaults[i][0]) == 0)
            finding_add(
                report, "runtime-heap", FINDING_RANK_SETUP, 0,
                "%s set aside %s, a size that it takes from the node's %s of RAM and not from the %s limit. Try %s%s.",
                defaults[i][0], SIZE(asked_bytes), SIZE(report->facts.header.node_ram_bytes), SIZE(limit_bytes),
                defaults[i][1], format_mem_option(part_of(room_for(report, process), 1)).text);
}

void find_runtime_heap(struct report *report)
{
    if (limit_is_address_space(&report->limit))
        return;
    FOR_EACH (process, &report->facts.processes)
        if (process_is_of_job(process) && (find_flag(report, process) || find_share(report, process)))
            return;
    find_default(report);
}
