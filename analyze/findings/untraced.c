#include "findings/finders.h"
#include "trace/settings.h"

#define LOADING_BYTES (4 * MIB) /* a process that died with less may not have loaded its libraries yet */

enum { NOT_EXECUTABLE = 126, NOT_FOUND = 127 }; /* a shell's exit statuses */
enum { BLIND_SPOT_PERCENT = 25 };               /* of the peak: so much without stacks may hide the cause */

static const char *reason_for(const struct process *process)
{
    if (process_is_container_runtime(process) || (process->flags & PROCESS_WATCHED))
        return NULL;
    if (process->untraced_reason)
        return process->untraced_reason;
    bool could_not_run =
        process->has_status && (process->exit_code == NOT_EXECUTABLE || process->exit_code == NOT_FOUND);
    bool was_killed_early = process->signal && process->peak_bytes < LOADING_BYTES;
    bool is_overlooked = (process->flags & PROCESS_COMMAND) ? process->has_ended && !could_not_run && !was_killed_early
                                                            : process->peak_bytes > TRIFLE_BYTES;
    if (!(process->flags & (PROCESS_TRACED | PROCESS_OUTSIDER)) && !process->is_traced_elsewhere && is_overlooked)
        return process_setting(process, SETTING_IMAGE) ? UNTRACED_FOR_NO_SEEN_REASON
                                                       : UNTRACED_FOR_NO_SEEN_REASON
                   " (a static or set-user-id program?)";
    return process->has_own_malloc && process->peak_bytes > TRIFLE_BYTES ? "another malloc comes before memtrace's"
                                                                         : NULL;
}

static const char *remedy_for(const struct process *process)
{
    if (process->has_own_malloc)
        return " For those, put libmemtrace.so first in LD_PRELOAD, or link the allocator as a shared library.";
    if (process_setting(process, SETTING_IMAGE) && strcmp(reason_for(process), UNTRACED_FOR_NO_SEEN_REASON) == 0)
        return " It ran in a container. With --compat or --no-eval, or an LD_PRELOAD of your own, add --env "
               "LD_PRELOAD=/.singularity.d/libs/libmemtrace.so. With --net, or in an instance, run memtrace inside.";
    return process->flags & PROCESS_TRACED ? "" : " For those, run a build that is dynamically linked with glibc.";
}

void find_untraced(const struct report *report, finding_list *found)
{
    const struct process *largest = NULL;
    uint64_t count = 0;
    FOR_EACH (process, &report->facts.processes) {
        if (reason_for(process)) {
            largest = !largest || process->peak_bytes > largest->peak_bytes ? process : largest;
            count++;
        }
    }
    if (largest)
        finding_add(
            found, FINDING_UNTRACED,
            largest->peak_bytes > percent_of(report->peak.bytes, BLIND_SPOT_PERCENT) ? FINDING_RANK_CAUSE
                                                                                     : FINDING_RANK_CONTEXT,
            0, "%s (pid %" PRIu64 ")%s could not be traced: %s. Its memory is counted, but has no call stacks.%s",
            process_program(largest), largest->pid, count > 1 ? intern_format(" and %" PRIu64 " more", count - 1) : "",
            reason_for(largest), remedy_for(largest));
    FOR_EACH (process, &report->facts.processes) {
        if (process->abandoned_reason) {
            finding_add(found, FINDING_UNTRACED, FINDING_RANK_CONTEXT, 0,
                        "%s (pid %" PRIu64 ") was traced only for a while: %s. Its memory is counted, but has no call "
                        "stacks. A stray write is a bug in the program, which -fsanitize=address can find.",
                        process_program(process), process->pid, process->abandoned_reason);
            break;
        }
    }
    const uint64_t *notes = report->facts.notes;
    if (notes[NOTE_EVENTS_LOST])
        finding_add(found, FINDING_UNTRACED, FINDING_RANK_CONTEXT, 0,
                    "%" PRIu64
                    " calls were lost because the recorder could not keep up, so some holders may be too small or too "
                    "large. The totals are the kernel's and still hold. A larger --sample makes fewer calls to record.",
                    notes[NOTE_EVENTS_LOST]);
    if (notes[NOTE_RECORDS_LOST])
        finding_add(found, FINDING_UNTRACED, FINDING_RANK_CONTEXT, 0,
                    "%" PRIu64 " readings were lost because storage was too slow, so a peak may be missing. Write the "
                    "trace to a faster disk with -o.",
                    notes[NOTE_RECORDS_LOST]);
}
