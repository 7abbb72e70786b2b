#include "run/cancellation.h"

#include <signal.h>
#include <unistd.h>

#include "base/intern.h"
#include "run/request.h"
#include "sources/source.h"

#define TAIL_BYTES (64 * KIB)       /* what a job may still print after Slurm's line */
#define SILENCE_US (35 * SECOND_US) /* a recorder writes at least about twice a minute */
#define ENDING_US (180 * SECOND_US) /* from Slurm's SIGTERM to its SIGKILL, at a patient site */
#define CLOCK_SLACK_US SECOND_US    /* the line gives whole seconds */
#define CANCELLED_AT " CANCELLED AT "

const char *cancellation_name(enum cancellation reason)
{
    static const char *const names[] = {
        [CANCELLATION_TIME_LIMIT] = "time-limit",     [CANCELLATION_BY_HAND] = "cancelled",
        [CANCELLATION_PREEMPTED] = "preempted",       [CANCELLATION_REQUEUED] = "requeued",
        [CANCELLATION_NODE_FAILURE] = "node-failure",
    };
    return names[reason];
}

const char *cancellation_phrase(enum cancellation reason)
{
    static const char *const phrases[] = {
        [CANCELLATION_TIME_LIMIT] = "was stopped at the job's time limit",
        [CANCELLATION_BY_HAND] = "was cancelled",
        [CANCELLATION_PREEMPTED] = "was preempted",
        [CANCELLATION_REQUEUED] = "was stopped to be requeued",
        [CANCELLATION_NODE_FAILURE] = "was stopped for a node's failure",
    };
    return phrases[reason];
}

/* A new string, or NULL. */
static char *read_tail(const struct facts *facts)
{
    struct stat file;
    int fd = open_regular_file(facts->job.output, &file);
    if (fd < 0)
        return NULL;
    char *tail = may_be_quoted(&file, facts->owner) ? allocate_zeroed(TAIL_BYTES + 1, 1) : NULL;
    ssize_t length = tail ? pread(fd, tail, TAIL_BYTES, (off_t)excess((uint64_t)file.st_size, TAIL_BYTES)) : 0;
    for (ssize_t i = 0; i < length; i++)
        if (!tail[i])
            tail[i] = ' ';
    close(fd);
    return tail;
}

/* `ending` follows the line's time. */
static enum cancellation reason_in(const char *ending)
{
    static const char *const reasons[] = {[CANCELLATION_TIME_LIMIT] = " DUE TO TIME LIMIT",
                                          [CANCELLATION_BY_HAND] = " ***",
                                          [CANCELLATION_PREEMPTED] = " DUE TO PREEMPTION",
                                          [CANCELLATION_REQUEUED] = " DUE TO JOB REQUEUE",
                                          [CANCELLATION_NODE_FAILURE] = " DUE TO NODE"};
    ending += strspn(ending, ".0123456789");
    for (enum cancellation reason = CANCELLATION_TIME_LIMIT; reason < LENGTH_OF(reasons); reason++)
        if (starts_with(ending, reasons[reason]))
            return reason;
    return CANCELLATION_NONE;
}

/* Attempts share the file, and steps the job, so the line must be from the time at which this trace ends. */
static enum cancellation read_reason(const struct facts *facts, uint64_t latest_us)
{
    char *tail = read_tail(facts), *rest = tail;
    const char *subject = intern_format("*** JOB %s ", facts->job.job_id);
    uint64_t start_unix_us = facts->header.start_unix_us;
    enum cancellation reason = CANCELLATION_NONE;
    for (const char *line; !reason && (line = strsep(&rest, "\n"));) {
        if (strcasestr(line, "exceeded") && strstr(line, "memory limit")) /* its own polling cancels the job too */
            break;
        const char *at = strstr(line, subject) ? strstr(line, CANCELLED_AT) : NULL;
        struct tm time = {.tm_isdst = -1};
        const char *ending = at ? strptime(at + strlen(CANCELLED_AT), "%Y-%m-%dT%H:%M:%S", &time) : NULL;
        uint64_t unix_us = ending ? (uint64_t)mktime(&time) * SECOND_US : 0;
        if (ending && unix_us <= start_unix_us + latest_us &&
            unix_us + CLOCK_SLACK_US >= start_unix_us + excess(facts->end.time_us, ENDING_US))
            reason = reason_in(ending);
    }
    free(tail);
    return reason;
}

enum cancellation cancellation_find(const struct facts *facts, const struct outcome *outcome)
{
    bool is_cut_off = outcome->kind == OUTCOME_UNKNOWN;
    if (!is_slurm_job(facts) || !outcome->command || outcome->is_running || outcome->kind == OUTCOME_COMPLETED ||
        facts->damage)
        return CANCELLATION_NONE;
    uint64_t end_us = is_cut_off ? facts->end.time_us + SILENCE_US : outcome->command->end_us;
    enum cancellation reason = read_reason(facts, end_us + CLOCK_SLACK_US);
    if (reason)
        return reason;
    uint64_t signal = outcome->command->signal;
    bool may_be_slurms = is_cut_off || (outcome->kind == OUTCOME_SIGNALED && !facts->signals.count &&
                                        (!signal || signal == SIGTERM || signal == SIGKILL));
    return may_be_slurms && (request_ran_out_at(facts, end_us) || request_ran_out_at(facts, facts->end.time_us))
               ? CANCELLATION_TIME_LIMIT
               : CANCELLATION_NONE;
}
