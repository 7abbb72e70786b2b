#include "recorder/control/keeping.h"

#include "memtrace/session.h"

/* To put the file back is to copy it, which a loop of short commands must not pay for in every round. */
#define LEAST_ABSENCE_US SECOND_US
#define ABSENCE_US_PER_BYTE 1 /* a hundred times what copying takes */

struct keeping keeping_new(const char *setting, char **warning)
{
    if (!setting || !*setting || strcmp(setting, "all") == 0)
        return (struct keeping){0};
    if (strcmp(setting, "failed") == 0)
        return (struct keeping){.is_choosy = true};
    char *end;
    uint64_t percent = strtoull(setting, &end, 10);
    if (percent >= 1 && percent <= 100 && strcmp(end, "%") == 0)
        return (struct keeping){.is_choosy = true, .near_percent = percent};
    *warning = format_text(ENV_KEEP "=%s is not all, failed or a share such as 80%%, so every trace is kept", setting);
    return (struct keeping){0};
}

void keeping_note_end(struct keeping *keeping, uint64_t start_us, uint64_t end_us, int exit_code)
{
    keeping->last_start_us = max_u64(keeping->last_start_us, start_us);
    keeping->last_failure_us = exit_code ? end_us : keeping->last_failure_us;
    keeping->was_signaled |= exit_code < 0;
    if (excess(end_us, start_us) > keeping->longest_us) {
        keeping->longest_us = end_us - start_us;
        keeping->has_longest_failed = exit_code != 0;
    }
}

static bool has_had_trouble(const struct keeping *keeping, const struct monitor_summary *summary)
{
    return summary->kills || summary->may_have_uncounted_kill || keeping->was_signaled || keeping->has_longest_failed ||
           keeping->last_failure_us > keeping->last_start_us ||
           (keeping->near_percent && summary->peak_bytes >= percent_of(summary->limit_bytes, keeping->near_percent));
}

bool keeping_wants_file(struct keeping *keeping, const struct monitor_summary *summary, bool is_command_running,
                        uint64_t trace_bytes, uint64_t now_us)
{
    bool may_die_soon = summary->used_bytes > summary->limit_bytes / 2;
    bool is_due = !keeping->is_withdrawn || may_die_soon ||
                  now_us - keeping->withdrawn_us > LEAST_ABSENCE_US + trace_bytes * ABSENCE_US_PER_BYTE;
    bool is_wanted = !keeping->is_choosy || has_had_trouble(keeping, summary) || (is_command_running && is_due);
    if (!is_wanted && !keeping->is_withdrawn)
        keeping->withdrawn_us = now_us;
    keeping->is_withdrawn = !is_wanted;
    return is_wanted;
}
