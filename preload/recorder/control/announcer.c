#include "recorder/control/announcer.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memtrace/containers.h"
#include "memtrace/notice.h"
#include "memtrace/scheduler.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "recorder/control/clients.h"
#include "recorder/control/monitor.h"
#include "recorder/job/job_stderr.h"
#include "recorder/linux/procfs.h"
#include "recorder/measure/untraced.h"
#include "recorder/output/trace.h"

/* After a kill, the launcher of the victim gets this long to print the verdict as it ends. */
#define VERDICT_DELAY_US (500 * MILLISECOND_US)
#define REPORT_ROOM_BYTES (24 * MIB) /* a warning's report must not be what ends the job */

enum { TREND_POINTS = 32, TREND_RISES = 4 };

static char *first_warning;
static pid_t report; /* the latest that the recorder itself has started */
static bool has_told_kill, has_told_failure;

void announcer_start(char *warning)
{
    first_warning = warning;
}

/* A new string: the trace's path as the user would type it. */
static char *typed_path(void)
{
    const char *path = trace_path();
    char *folder = getcwd(NULL, 0);
    if (folder && starts_with(path, folder) && path[strlen(folder)] == '/' && path[strlen(folder) + 1] != '-')
        path += strlen(folder) + 1;
    free(folder);
    return quote_arguments(path, strlen(path));
}

/* No launcher holds the step open, so Slurm may kill the report before it has printed the verdict. */
static void point_to_trace(int fd)
{
    if (!job_identity().is_batch_job)
        return;
    char *path = typed_path(),
         *line = format_text("out of memory: the kernel killed a process. See: memtrace-report %s", path);
    notice_deliver(NULL, NOTICE_LINE, line, fd);
    free(line);
    free(path);
}

/* Returns false if there is nobody to tell yet. */
static bool tell(enum notice_kind kind, const char *text)
{
    if (clients_notify(kind, text))
        return true;
    if (!clients_any_unattended())
        return false;
    int fd = environment_flag(ENV_QUIET) ? -1 : job_stderr_open();
    char *prefix = fd < 0 ? NULL : installation_prefix(2);
    if (prefix && kind == NOTICE_VERDICT)
        point_to_trace(fd);
    pid_t started = prefix ? notice_deliver(prefix, kind, text, fd) : 0;
    if (started > 0)
        untraced_exempt(report = started);
    free(prefix);
    if (fd >= 0)
        close(fd);
    return true;
}

/* The report that words a warning shares the job's limit. Were the kernel to kill it, Slurm would call the step out of
 * memory, even one that fits. */
static void withdraw_warning(void)
{
    clients_notify(NOTICE_WARNING, "");
    if (report > 0 && waitpid(report, NULL, WNOHANG) == 0)
        kill(report, SIGKILL);
}

static void tell_once(bool *is_told, const char *link, const char *subject, const char *detail)
{
    if (*is_told || !subject)
        return;
    char *text = format_text("%s%s%s", subject, link, detail);
    *is_told = tell(NOTICE_WARNING, text);
    free(text);
}

/* Low, and still falling: the peak has just risen, as it did in several earlier intervals, and not so fast that it is
 * too late. They need not be the last ones, since a leak may take one step in each epoch. */
static bool is_running_out(const struct monitor_summary *summary)
{
    static uint64_t peaks[TREND_POINTS], noted_us;
    uint64_t now_us = trace_now_us(), headroom = excess(summary->limit_bytes, summary->used_bytes);
    if (now_us - noted_us < clamp_u64(now_us / 40, 250 * MILLISECOND_US, 600 * SECOND_US))
        return false;
    noted_us = now_us;
    memmove(peaks + 1, peaks, sizeof peaks - sizeof *peaks);
    peaks[0] = summary->peak_bytes;
    size_t rises = 0, oldest = 0;
    for (; rises < TREND_RISES && oldest + 1 < TREND_POINTS && peaks[oldest + 1]; oldest++) {
        bool is_unbroken = rises == oldest; /* after a pause, a rise must be more than a wobble */
        rises += peaks[oldest] > peaks[oldest + 1] + (is_unbroken ? 0 : excess(peaks[0], peaks[1]) / 2);
    }
    uint64_t step_bytes = excess(peaks[0], peaks[oldest]) / TREND_RISES;
    if (rises < TREND_RISES || excess(peaks[0], peaks[1]) <= (oldest > TREND_RISES ? step_bytes / 2 : 0))
        return false;
    /* Under a small limit, a fifth of it would be gone before there is room and time to warn. */
    uint64_t low_bytes =
        clamp_u64(REPORT_ROOM_BYTES + 8 * MIB + 3 * step_bytes, summary->limit_bytes / 5, summary->limit_bytes / 2);
    bool is_low = headroom < low_bytes && headroom < 100 * step_bytes;
    return is_low && headroom > (summary->is_enforced ? REPORT_ROOM_BYTES + step_bytes : 0);
}

void announcer_run(void)
{
    static bool has_told_first, has_told_path, has_told_trouble, has_told_headroom, has_withdrawn;
    if (clients_any_unattended())
        job_stderr_remember();
    tell_once(&has_told_first, "", first_warning, "");
    tell_once(&has_told_path, "; the trace is ", trace_failure() ? NULL : trace_path_warning(), trace_path());
    tell_once(&has_told_trouble, "; the job runs on untraced", trace_failure(), "");
    if (trace_failure() || !*trace_path())
        return;

    struct monitor_summary summary = monitor_summary();
    bool is_settled =
        trace_now_us() > summary.kill_us + VERDICT_DELAY_US || (clients_any_unattended() && !clients_any_connected());
    if (summary.kills && !has_told_kill && is_settled && trace_has_reached(trace_flush()))
        has_told_kill = tell(NOTICE_VERDICT, trace_path());
    if (!summary.kills && !has_told_headroom && is_running_out(&summary))
        has_told_headroom = tell(NOTICE_LOW_HEADROOM, trace_path());
    if (has_told_headroom && !has_withdrawn && !has_told_kill && summary.is_enforced &&
        excess(summary.limit_bytes, summary.used_bytes) < REPORT_ROOM_BYTES / 3) {
        withdraw_warning();
        has_withdrawn = true;
    }
}

static char *summary_line(const struct monitor_summary *summary)
{
    const char *limit = summary->is_enforced                                  ? "limit"
                        : summary->is_what_if                                 ? "--limit"
                        : summary->limit_bytes < read_node_memory("MemTotal") ? "request"
                                                                              : "available";
    char *quoted = typed_path();
    char *line = !summary->peak_bytes
                     ? format_text("peak too brief to be measured. Details: memtrace-report %s", quoted)
                     : format_text("peak %s, %s of the %s %s. Details: memtrace-report %s",
                                   format_size(summary->peak_bytes).text,
                                   format_percent(summary->peak_bytes, summary->limit_bytes).text,
                                   format_size(summary->limit_bytes).text, limit, quoted);
    free(quoted);
    return line;
}

enum notice_kind announcer_closing_notice(bool has_failed, bool is_last, char **text)
{
    struct monitor_summary summary = monitor_summary();
    bool was_told = has_told_kill || has_told_failure;
    bool is_news = summary.kills ? !has_told_kill : has_failed && !has_told_failure;
    has_told_kill |= summary.kills > 0;
    has_told_failure = (has_told_failure || has_failed) && !is_last;
    if (trace_failure() || (!is_news && (was_told || !is_last)))
        return NOTICE_NONE;
    *text = is_news ? copy_text(trace_path()) : summary_line(&summary);
    return is_news ? NOTICE_VERDICT : NOTICE_LINE;
}
