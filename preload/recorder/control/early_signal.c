#include "recorder/control/early_signal.h"

#include <signal.h>

#include "memtrace/scheduler.h"

#define TRY_AGAIN_US (200 * MILLISECOND_US)   /* for a command that has no handler yet; each try reads /proc */
#define FILL_BYTES_PER_US (2 * KIB)           /* one thread that does nothing else */
#define SHORTEST_POLL_US (5 * MILLISECOND_US) /* such a thread fills 10 MiB in this time */

enum { POLL_COSTS = 50 };           /* so that a job that stays just below the share costs at most 2% of a core */
enum { DEEPEST_WRAPPING = 16 };     /* more than scripts are nested, and an end to a cycle of reused pids */
enum { PAST_IMPORTS_PERCENT = 75 }; /* of the limit: a lower rise may be a program loading, with its handler to come */

struct signal_wish {
    pid_t pid;
    struct signal_request request;
    bool is_of_script;  /* one of many commands that merely inherit the variable */
    bool has_been_calm; /* the limit was not near for a part of its life, so it has had time to set a handler */
    bool is_due, is_done;
};

struct early_signal early_signal_new(struct announcer *announcer)
{
    struct job_identity job = job_identity();
    return (struct early_signal){.announcer = announcer,
                                 .seen = TABLE_OF(bool),
                                 .signalled = TABLE_OF(bool),
                                 .is_script = job.is_batch_job && (!*job.step || strcmp(job.step, "batch") == 0)};
}

static void write_record(const struct early_signal *early, const struct signal_wish *wish,
                         const struct process *process, enum early_signal_state state)
{
    struct trace *trace = early->announcer->trace;
    struct monitor_summary summary = monitor_summary(early->announcer->monitor);
    trace_write(trace, RECORD_EARLY_SIGNAL,
                &(struct early_signal_record){trace_now_us(trace), (uint64_t)process->pid, state,
                                              (uint64_t)wish->request.signal, wish->request.share,
                                              wish->request.lead_us, summary.used_bytes, summary.limit_bytes,
                                              early->forecast.is_known ? early->forecast.left_us : 0});
}

static void add_wish(struct early_signal *early, const struct process *command)
{
    char *text = command->is_unattended ? read_process_variable(command->pid, ENV_SIGNAL) : NULL;
    const char *asked = text ? text : clients_signal_request(early->announcer->clients, command->pid);
    struct signal_wish wish = {.pid = command->pid, .is_of_script = command->is_unattended && early->is_script};
    const char *problem = asked && *asked ? signal_request_parse(asked, &wish.request) : NULL;
    if (problem && !early->announcer->signal_warning)
        early->announcer->signal_warning =
            format_text("no signal will be sent: " ENV_SIGNAL " '%s' %s", asked, problem);
    free(text);
    if (problem || !wish.request.signal)
        return;
    write_record(early, &wish, command, EARLY_SIGNAL_ASKED);
    vector_push(&early->wishes, wish);
    table_at(&early->seen, (uint64_t)command->pid); /* exec makes a new entry of the same command */
}

static void forget_ended(struct table *pids, const struct processes *processes)
{
    TABLE_FOR_EACH (bool, entry, pids)
        if (!process_find(processes, (pid_t)table_key(entry)))
            table_remove(pids, entry);
}

static void update_wishes(struct early_signal *early, const struct processes *processes)
{
    forget_ended(&early->seen, processes);
    forget_ended(&early->signalled, processes);
    size_t kept = 0;
    FOR_EACH (wish, &early->wishes)
        if (!wish->is_done && process_find(processes, wish->pid))
            early->wishes.items[kept++] = *wish;
    early->wishes.count = kept;
    if (!early->seen.count)
        early->has_announced = early->is_handled = false;
    for (const struct process *process = processes->first; process && process->id > early->last_id;
         process = process->next)
        if ((process->flags & PROCESS_COMMAND) && !table_find(&early->seen, (uint64_t)process->pid))
            add_wish(early, process);
    early->last_id = processes->last_id;
}

static bool passes_it_on(const struct process *process)
{
    return strcmp(process->name, "srun") == 0 || strcmp(process->name, "memtrace") == 0;
}

static void announce(struct early_signal *early, const struct signal_wish *wish, const struct process *process,
                     bool is_handled)
{
    struct monitor_summary summary = monitor_summary(early->announcer->monitor);
    char *outlook = wish->request.lead_us ? format_text(", which is %s away", DURATION(early->forecast.left_us)) : NULL;
    char *text = format_text("sent %s to %s (pid %d)%s: the job uses %s, %s of its %s limit%s",
                             format_signal((uint64_t)wish->request.signal).text, process->name, process->pid,
                             is_handled ? "" : ", which has no handler for it", SIZE(summary.used_bytes),
                             format_percent(summary.used_bytes, summary.limit_bytes).text, SIZE(summary.limit_bytes),
                             outlook ? outlook : "");
    early->has_announced = announcer_tell(early->announcer, NOTICE_LINE, text);
    free(text);
    free(outlook);
}

static void send_to(struct early_signal *early, struct signal_wish *wish, const struct process *process,
                    bool is_handled)
{
    wish->is_done = true;
    bool *has_had_it = table_at(&early->signalled, (uint64_t)process->pid);
    if (*has_had_it || process->end.is_gone || process->end.has_exited)
        return;
    *has_had_it = true;
    if (!early->has_announced) /* first, as the job's stderr may go with the process */
        announce(early, wish, process, is_handled);
    if (kill(process->pid, wish->request.signal) != 0)
        return;
    write_record(early, wish, process, is_handled ? EARLY_SIGNAL_HANDLED : EARLY_SIGNAL_UNHANDLED);
    trace_flush(early->announcer->trace);
}

static void send_to_handlers(struct early_signal *early, struct signal_wish *wish, const struct process *process,
                             unsigned depth)
{
    if (passes_it_on(process)) {
        early->is_handled = true;
    } else if (process_handles_signal(process->visible_thread, wish->request.signal)) {
        early->is_handled = true;
        send_to(early, wish, process, true);
    } else if (depth < DEEPEST_WRAPPING) {
        PROCESS_FOR_EACH (child, early->announcer->monitor->processes)
            if (child->parent_pid == process->pid)
                send_to_handlers(early, wish, child, depth + 1);
    }
}

static uint64_t tree_bytes(const struct processes *processes, const struct process *process, unsigned depth)
{
    struct process_memory memory = {0};
    read_process_memory(process->visible_thread, &memory);
    uint64_t bytes = memory.anonymous_bytes + memory.shmem_bytes;
    PROCESS_FOR_EACH (child, processes)
        bytes +=
            child->parent_pid == process->pid && depth < DEEPEST_WRAPPING ? tree_bytes(processes, child, depth + 1) : 0;
    return bytes;
}

static void send_what_is_due(struct early_signal *early, const struct processes *processes,
                             const struct monitor_summary *summary)
{
    bool is_high = summary->used_bytes > percent_of(summary->limit_bytes, PAST_IMPORTS_PERCENT);
    FOR_EACH (wish, &early->wishes)
        if (wish->is_due)
            send_to_handlers(early, wish, process_find(processes, wish->pid), 0);
    FOR_EACH (wish, &early->wishes) {
        const struct process *command = process_find(processes, wish->pid);
        if (wish->is_due && !early->is_handled && wish->has_been_calm && (wish->request.share || is_high) &&
            (!wish->is_of_script || tree_bytes(processes, command, 0) > summary->used_bytes / 2))
            send_to(early, wish, command, false);
    }
}

/* The polls are paced for the limit, and would see a share only some time after it was passed. */
static uint64_t hasten_poll(const struct early_signal *early, const struct monitor_summary *summary, uint64_t now_us)
{
    struct monitor *monitor = early->announcer->monitor;
    FOR_EACH (wish, &early->wishes) {
        uint64_t left_bytes =
            excess(scale(summary->limit_bytes, wish->request.share, WHOLE_SHARE), summary->used_bytes);
        uint64_t wait_us = max_u64(max_u64(left_bytes / FILL_BYTES_PER_US, SHORTEST_POLL_US),
                                   POLL_COSTS * monitor->pacing.reading_cost_us);
        if (left_bytes)
            monitor->next_poll_us = min_u64(monitor->next_poll_us, now_us + wait_us);
    }
    return excess(monitor->next_poll_us, now_us);
}

uint64_t early_signal_run(struct early_signal *early)
{
    const struct monitor *monitor = early->announcer->monitor;
    update_wishes(early, monitor->processes);
    struct monitor_summary summary = monitor_summary(monitor);
    if (!early->wishes.count || !summary.limit_bytes || trace_failure(monitor->trace))
        return UINT64_MAX;
    uint64_t now_us = trace_now_us(monitor->trace);
    bool is_rising = forecast_update(&early->forecast, now_us, summary.used_bytes, summary.limit_bytes);
    bool is_any_due = false;
    FOR_EACH (wish, &early->wishes) {
        bool is_due = wish->request.share
                          ? summary.used_bytes > scale(summary.limit_bytes, wish->request.share, WHOLE_SHARE)
                          : is_rising && early->forecast.left_us <= wish->request.lead_us;
        is_any_due |= is_due && (!wish->is_due || now_us >= early->next_try_us);
        wish->has_been_calm |= !is_due;
        wish->is_due = is_due;
    }
    if (is_any_due) {
        send_what_is_due(early, monitor->processes, &summary);
        early->next_try_us = now_us + TRY_AGAIN_US;
    }
    return hasten_poll(early, &summary, now_us);
}
