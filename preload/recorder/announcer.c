#include "announcer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clients.h"
#include "memtrace/notice.h"
#include "memtrace/scheduler.h"
#include "memtrace/text.h"
#include "memtrace/units.h"
#include "monitor.h"
#include "processes.h"
#include "trace.h"
#include "untraced.h"

/* After a kill, the launcher of the victim gets this long to print the verdict as it ends. */
#define VERDICT_DELAY_US (500 * MILLISECOND_US)
#define REPORT_ROOM_BYTES (24 * MIB) /* a warning's report must not be what ends the job */

enum { TREND_POINTS = 5 };

static char *first_warning;
static bool has_told_kill, has_told_failure;

void announcer_start(char *warning)
{
    first_warning = warning;
}

/* Without a launcher, the task's own stderr is borrowed for a moment: to hold it would keep a pipe open. */
static int open_job_stderr(void)
{
    pid_t task = (pid_t)environment_number("SLURM_TASK_PID", 0);
    PROCESS_FOR_EACH (process)
        if (!task && (process->flags & PROCESS_COMMAND))
            task = process->pid;
    /* Writing to a file through a second descriptor is safe only if the job's own appends too. */
    char info[256];
    struct stat file;
    read_process_file(task, "fdinfo/2", info, sizeof info);
    const char *flags = find_key(info, "flags");
    int fd = flags ? open_process_file(task, "fd/2", O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY) : -1;
    if (fd >= 0 && (fstat(fd, &file) != 0 || (S_ISREG(file.st_mode) && !(strtoul(flags, NULL, 8) & O_APPEND)))) {
        close(fd);
        return -1;
    }
    return fd;
}

/* Returns false if there is nobody to tell yet. */
static bool tell(enum notice_kind kind, const char *text)
{
    if (clients_notify(kind, text))
        return true;
    if (!clients_any_unattended())
        return false;
    int fd = environment_flag(ENV_QUIET) ? -1 : open_job_stderr();
    char *prefix = fd < 0 ? NULL : installation_prefix(2);
    pid_t report = prefix ? notice_deliver(prefix, kind, text, fd) : 0;
    if (report > 0)
        untraced_exempt(report);
    free(prefix);
    if (fd >= 0)
        close(fd);
    return true;
}

static void tell_once(bool *is_told, const char *link, const char *subject, const char *detail)
{
    if (*is_told || !subject)
        return;
    char *text = format_text("%s%s%s", subject, link, detail);
    *is_told = tell(NOTICE_WARNING, text);
    free(text);
}

/* Low, and still falling: the peak has risen in each of the last few intervals, and not so fast that it is too late. */
static bool is_running_out(const struct monitor_summary *summary)
{
    static uint64_t peaks[TREND_POINTS], noted_us;
    uint64_t now_us = trace_now_us(), headroom = excess(summary->limit_bytes, summary->used_bytes);
    if (now_us - noted_us < clamp_u64(now_us / 40, 250 * MILLISECOND_US, 600 * SECOND_US))
        return false;
    noted_us = now_us;
    memmove(peaks, peaks + 1, sizeof peaks - sizeof *peaks);
    peaks[TREND_POINTS - 1] = summary->peak_bytes;
    for (size_t i = 1; i < TREND_POINTS; i++)
        if (!peaks[i - 1] || peaks[i] <= peaks[i - 1])
            return false;
    uint64_t step_bytes = (peaks[TREND_POINTS - 1] - peaks[0]) / (TREND_POINTS - 1);
    bool is_low = headroom < summary->limit_bytes / 5 && headroom < 100 * step_bytes;
    return is_low && headroom > (summary->is_enforced ? REPORT_ROOM_BYTES + step_bytes : 0);
}

void announcer_run(void)
{
    static bool has_told_first, has_told_path, has_told_trouble, has_told_headroom;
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
}

static char *summary_line(const struct monitor_summary *summary)
{
    const char *path = trace_path();
    char *folder = getcwd(NULL, 0);
    if (folder && starts_with(path, folder) && path[strlen(folder)] == '/' && path[strlen(folder) + 1] != '-')
        path += strlen(folder) + 1;
    free(folder);
    const char *limit = summary->is_enforced ? "limit" : summary->is_what_if ? "--limit" : "available";
    char *quoted = quote_arguments(path, strlen(path));
    char *line =
        format_text("peak %s, %s of the %s %s. Details: memtrace-report %s", format_size(summary->peak_bytes).text,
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
