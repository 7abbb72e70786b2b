#include "recorder/control/announcer.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/notice.h"
#include "memtrace/text.h"
#include "memtrace/units.h"

/* After a kill, the launcher of the victim gets this long to print the verdict as it ends. */
#define VERDICT_DELAY_US (500 * MILLISECOND_US)

struct announcer announcer_new(struct clients *clients, struct kill_watch *watch, char *warning)
{
    return (struct announcer){.trace = clients->trace,
                              .clients = clients,
                              .monitor = clients->monitor,
                              .watch = watch,
                              .first_warning = warning,
                              .stream = {.place = -1}};
}

static bool is_report_running(const struct announcer *announcer)
{
    return announcer->report > 0 && waitpid(announcer->report, NULL, WNOHANG) == 0;
}

bool announcer_owes_verdict(const struct announcer *announcer)
{
    return announcer->monitor->kills && (!announcer->told.kill || is_report_running(announcer));
}

bool announcer_tell(struct announcer *announcer, enum notice_kind kind, const char *text)
{
    if (clients_notify(announcer->clients, kind, text))
        return true;
    if (!announcer->clients->any_unattended)
        return false;
    int fd = environment_flag(ENV_QUIET) ? -1 : job_stderr_open(&announcer->stream, announcer->monitor->processes);
    char *prefix = fd < 0 ? NULL : installation_prefix(2);
    pid_t started = prefix ? notice_deliver(prefix, kind, text, fd) : 0;
    if (started > 0)
        untraced_exempt(&announcer->monitor->snapshots.untraced, announcer->report = started);
    free(prefix);
    if (fd >= 0)
        close(fd);
    return true;
}

/* The figure goes with it, for a report that has too little memory to read the trace. */
static bool warn_of_headroom(struct announcer *announcer, const struct monitor_summary *summary)
{
    char *text = format_text("headroom is down to %s of %s, and falling\n%s",
                             format_size(excess(summary->limit_bytes, summary->used_bytes)).text,
                             format_size(summary->limit_bytes).text, trace_path(announcer->trace));
    bool is_told = announcer_tell(announcer, NOTICE_LOW_HEADROOM, text);
    free(text);
    return is_told;
}

/* The report that words a warning shares the job's limit. Were the kernel to kill it, Slurm would call the step out of
 * memory, even one that fits. */
static void withdraw_warning(struct announcer *announcer)
{
    clients_notify(announcer->clients, NOTICE_WARNING, "");
    if (is_report_running(announcer))
        kill(announcer->report, SIGKILL);
}

static void tell_once(struct announcer *announcer, bool *is_told, const char *link, const char *subject,
                      const char *detail)
{
    if (*is_told || !subject)
        return;
    char *text = format_text("%s%s%s", subject, link, detail);
    *is_told = announcer_tell(announcer, NOTICE_WARNING, text);
    free(text);
}

static void tell_what_is_due(struct announcer *announcer)
{
    struct trace *trace = announcer->trace;
    tell_once(announcer, &announcer->told.first_warning, "", announcer->first_warning, "");
    tell_once(announcer, &announcer->told.setting_warning, "", announcer->setting_warning, "");
    tell_once(announcer, &announcer->told.signal_warning, "", announcer->signal_warning, "");
    tell_once(announcer, &announcer->told.path, "; the trace is ",
              trace_failure(trace) ? NULL : trace_path_warning(trace), trace_path(trace));
    tell_once(announcer, &announcer->told.trace_failure, "; the job runs on untraced", trace_failure(trace), "");
    if (trace_failure(trace) || !*trace_path(trace))
        return;

    struct monitor_summary summary = monitor_summary(announcer->monitor);
    bool is_settled = trace_now_us(trace) > summary.kill_us + VERDICT_DELAY_US ||
                      (announcer->clients->any_unattended && !clients_any_connected(announcer->clients) &&
                       kill_watch_has_victim_ended(announcer->watch));
    if (summary.kills && !announcer->told.kill && is_settled && trace_has_reached(trace, trace_flush(trace)) &&
        trace_is_in_place(trace))
        announcer->told.kill = announcer_tell(announcer, NOTICE_VERDICT, trace_path(trace));
    if (!summary.kills && !announcer->told.headroom &&
        headroom_is_running_out(&announcer->trend, &summary, trace_now_us(trace)))
        announcer->told.headroom = warn_of_headroom(announcer, &summary);
    if (announcer->told.headroom && !announcer->has_withdrawn && !announcer->told.kill &&
        headroom_is_too_small_to_warn(&summary)) {
        withdraw_warning(announcer);
        announcer->has_withdrawn = true;
    }
}

static char *summary_line(const struct trace *trace, const struct monitor_summary *summary)
{
    const char *limit = summary->is_enforced                                  ? "limit"
                        : summary->is_what_if                                 ? "--limit"
                        : summary->limit_bytes < read_node_memory("MemTotal") ? "request"
                                                                              : "available";
    char *quoted = trace_typed_path(trace);
    char *line = !summary->peak_bytes
                     ? format_text("peak too brief to be measured. Details: memtrace-report %s", quoted)
                     : format_text("peak %s, %s of the %s %s. Details: memtrace-report %s",
                                   format_size(summary->peak_bytes).text,
                                   format_percent(summary->peak_bytes, summary->limit_bytes).text,
                                   format_size(summary->limit_bytes).text, limit, quoted);
    free(quoted);
    return line;
}

/* What a launcher prints when its command has ended. *text is a new string, or NULL. */
static enum notice_kind closing_notice(struct announcer *announcer, bool has_failed, bool is_last, char **text)
{
    struct monitor_summary summary = monitor_summary(announcer->monitor);
    has_failed |= summary.may_have_uncounted_kill && is_last;
    bool was_told = announcer->told.kill || announcer->told.failed_command;
    bool is_news = summary.kills ? !announcer->told.kill : has_failed && !announcer->told.failed_command;
    announcer->told.kill |= summary.kills > 0;
    announcer->told.failed_command = (announcer->told.failed_command || has_failed) && !is_last;
    if (trace_failure(announcer->trace) || (!is_news && (was_told || !is_last)))
        return NOTICE_NONE;
    *text = is_news ? copy_text(trace_path(announcer->trace)) : summary_line(announcer->trace, &summary);
    return is_news ? NOTICE_VERDICT : NOTICE_LINE;
}

void announcer_run(struct announcer *announcer)
{
    tell_what_is_due(announcer);
    FOR_EACH (client, &announcer->clients->list) {
        if (!clients_is_finished(announcer->clients, client))
            continue;
        tell_what_is_due(announcer);
        char *text = NULL;
        enum notice_kind kind =
            closing_notice(announcer, client->has_failed, clients_count_launchers(announcer->clients) == 1, &text);
        clients_release(announcer->clients, client, kind, text ? text : "");
        free(text);
    }
}
