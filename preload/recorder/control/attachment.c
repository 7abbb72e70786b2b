#include "recorder/control/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "memtrace/scheduler.h"
#include "memtrace/units.h"
#include "recorder/linux/exit_status.h"
#include "recorder/outside/python_finder.h"

#define CHORES_EVERY_US (100 * MILLISECOND_US)
#define LONGEST_TURN_US (10 * MILLISECOND_US) /* of the line catcher, during which no end is noticed */
#define LEAST_PROCESS_BYTES (2 * MIB)         /* a smaller process is no Python */
#define LEAST_GROWTH_BYTES MIB

struct python_watch {
    pid_t pid;
    uint64_t next_search_us, bytes;
};

pid_t attachment_target(void)
{
    return (pid_t)environment_number(ENV_ATTACHED, 0);
}

void attachment_start(struct attachment *attachment, struct announcer *announcer)
{
    attachment->announcer = announcer;
    attachment->catcher.looks = &announcer->monitor->looks;
    attachment->searches = TABLE_OF(struct python_watch);
    if (announcer->monitor->processes->watched_pid)
        trace_note(announcer->trace, 0, NOTE_ATTACHED, read_process_age_us(attachment_target()), NULL);
}

void attachment_note_end(struct attachment *attachment, const struct process *process)
{
    int status;
    if ((process->flags & PROCESS_WATCHED) && exit_status_of(process->pid, process->pid_fd, &status))
        process_report_status(attachment->announcer->monitor->processes, process->pid, status, 0);
}

static void note_gap(struct attachment *attachment, enum gap gap)
{
    if (!(attachment->noted_gaps & gap))
        trace_note(attachment->announcer->trace, 0, NOTE_GAP, gap, NULL);
    attachment->noted_gaps |= gap;
}

/* A program may load Python late, or exec another one, so the search is made again, ever more rarely. */
static void look_for_python(struct attachment *attachment, const struct process *process)
{
    struct looks *looks = attachment->catcher.looks;
    int fd = open_process_file(process->visible_thread, "pagemap", O_RDONLY);
    if (fd < 0) {
        if (errno == EACCES || errno == EPERM)
            note_gap(attachment, GAP_PAGES);
        return;
    }
    close(fd);
    struct python_offer offer;
    enum python_search result = python_find(process->pid, &offer, &fd);
    const struct interpreter *known = looks_interpreter(looks, process);
    if (result == PYTHON_FOUND && !(known && known->python.offer.interpreter == offer.interpreter))
        looks_add_python(looks, process->pid, &offer, fd);
    if (result == PYTHON_FOUND)
        close(fd);
    else if (result != PYTHON_ABSENT)
        note_gap(attachment, result == PYTHON_FORBIDDEN ? GAP_PYTHON_MEMORY : GAP_PYTHON_VERSION);
}

static void do_chores(struct attachment *attachment, struct processes *processes, uint64_t now_us)
{
    TABLE_FOR_EACH (struct python_watch, watch, &attachment->searches)
        if (!process_find(processes, watch->pid) || process_find(processes, watch->pid)->id != table_key(watch))
            table_remove(&attachment->searches, watch);
    PROCESS_FOR_EACH (process, processes) {
        uint64_t bytes = process->memory.anonymous_bytes;
        bool is_target = process->pid == processes->watched_pid;
        if (!(process->flags & PROCESS_WATCHED) || (bytes < LEAST_PROCESS_BYTES && !is_target))
            continue;
        struct python_watch *watch = table_at(&attachment->searches, process->id);
        if (now_us >= watch->next_search_us) {
            look_for_python(attachment, process);
            *watch = (struct python_watch){process->pid, 2 * now_us - process->started_us,
                                           watch->bytes ? watch->bytes : bytes};
        }
        bool has_grown = bytes > watch->bytes + LEAST_GROWTH_BYTES;
        if ((has_grown || is_target) && looks_interpreter(attachment->catcher.looks, process))
            line_catcher_follow(&attachment->catcher, process);
        watch->bytes = has_grown ? bytes : min_u64(watch->bytes, bytes);
    }
}

static void greet(struct attachment *attachment, const struct process *target)
{
    struct announcer *announcer = attachment->announcer;
    struct monitor_summary summary = monitor_summary(announcer->monitor);
    char *path = trace_typed_path(announcer->trace);
    char *text = format_text("watching %s (pid %d): the job uses %s of %s %s. Ctrl-C gives the report; so does "
                             "memtrace-report %s at any time",
                             target->name, target->pid, SIZE(summary.used_bytes),
                             summary.is_enforced || summary.is_what_if ? "its limit of" : "the available",
                             SIZE(summary.limit_bytes), path);
    attachment->has_greeted = announcer_tell(announcer, NOTICE_LINE, text);
    free(text);
    free(path);
}

/* Before it leaves, one more poll takes a snapshot of the present. */
static void serve_launcher(struct attachment *attachment, struct client *launcher, bool is_target_alive)
{
    struct monitor *monitor = attachment->announcer->monitor;
    if (launcher->has_ended || (is_target_alive && !launcher->wants_to_leave))
        return;
    if (is_target_alive && !attachment->is_leaving) {
        attachment->is_leaving = true;
        monitor->next_poll_us = monitor->pacing.snapshot_us = 0;
        return;
    }
    if (is_target_alive)
        trace_note(monitor->trace, 0, NOTE_DETACHED, 0, NULL);
    launcher->has_ended = true;
}

uint64_t attachment_run(struct attachment *attachment, uint64_t timeout_us)
{
    struct announcer *announcer = attachment->announcer;
    struct processes *processes = announcer->monitor->processes;
    if (!processes->watched_pid)
        return timeout_us;
    const struct process *target = process_find(processes, processes->watched_pid);
    uint64_t now_us = trace_now_us(announcer->trace);
    FOR_EACH (client, &announcer->clients->list)
        if (client->command)
            serve_launcher(attachment, client, target && !trace_failure(announcer->trace));
    if (!target || attachment->is_leaving)
        return min_u64(timeout_us, MILLISECOND_US);
    if (!attachment->has_greeted && !target->written.usage.process) /* the first snapshot may have come before it */
        announcer->monitor->pacing.snapshot_us = 0;
    else if (!attachment->has_greeted && *trace_path(announcer->trace))
        greet(attachment, target);
    if (now_us >= attachment->chores_us) {
        do_chores(attachment, processes, now_us);
        attachment->chores_us = now_us + CHORES_EVERY_US;
    }
    return line_catcher_run(&attachment->catcher, min_u64(timeout_us, LONGEST_TURN_US)) ? 0 : timeout_us;
}
