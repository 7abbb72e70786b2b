#include "recorder/control/kill_watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memtrace/scheduler.h"
#include "memtrace/session.h"
#include "memtrace/text.h"
#include "memtrace/units.h"

#define SAME_KILL_NS (100 * MILLISECOND_NS)     /* the two threads hear of one kill within this time */
#define SHORTEST_TURN_NS (100 * MICROSECOND_NS) /* that the kernel grants */
#define SIGNAL_WAIT_US 200                      /* the kernel counts the kill just before it sends the signal */

enum {
    SIGNAL_WAITS = 10,
    MOST_REACTIONS = 5,             /* a pool may replace its killed workers for hours */
    THREAD_STACK_BYTES = 256 << 10, /* the default would take 8 MiB of a tight ulimit -v */
};

static const struct suspect *find_victim(const struct kill_watch *watch, struct process_stat *stat)
{
    for (const struct suspect *suspect = watch->suspects; suspect < watch->suspects + MOST_SUSPECTS && suspect->pid;
         suspect++) {
        *stat = (struct process_stat){0};
        bool is_there = suspect->stat_fd >= 0 ? read_stat_descriptor(suspect->stat_fd, stat)
                                              : read_process_stat(suspect->pid, stat);
        if (is_there ? stat->is_killed || stat->is_exiting : suspect == watch->suspects)
            return suspect;
    }
    return NULL;
}

/* In one write, and with no allocation, which would stall at the limit. `victim` may be NULL. */
static void tell(const struct kill_watch *watch, const struct suspect *victim)
{
    int fd = watch->is_quiet ? -1 : job_stderr_open_place(watch->stderr_place);
    if (fd < 0)
        return;
    char who[64] = "a process", limit[80] = "", line[PATH_MAX];
    if (victim)
        snprintf(who, sizeof who, "%s (pid %d)", victim->name, victim->pid);
    if (watch->limit_bytes)
        snprintf(limit, sizeof limit, " The job's limit is %s.", SIZE(watch->limit_bytes));
    snprintf(line, sizeof line,
             "memtrace: out of memory: the kernel killed %s after %s.%s Details: memtrace-report %s\n", who,
             DURATION(watch->kill_us), limit, watch->details);
    (void)!write(fd, line, strlen(line));
    close(fd);
}

/* Outside a batch job nothing kills the recorder, so the verdict itself will come. */
static void react(struct kill_watch *watch, const struct suspect *victim, const struct process_stat *stat)
{
    bool is_first = !watch->reactions++;
    bool is_held = is_first && victim && watch->may_hold && (watch->held_thread = victim_hold(victim->pid, stat));
    watch->kill_us = trace_now_us(watch->monitor->trace);
    watch->last_victim = victim ? *victim : (struct suspect){0};
    if (!is_held && watch->reactions <= MOST_REACTIONS && (!is_first || watch->is_batch_job))
        tell(watch, victim);
}

static void react_in_main_thread(void *context)
{
    struct kill_watch *watch = context;
    struct process_stat stat;
    pthread_mutex_lock(&watch->lock);
    if (watch->is_active && !watch->is_unclaimed)
        react(watch, find_victim(watch, &stat), &stat);
    watch->is_unclaimed = false;
    watch->seen_ns = now_ns();
    pthread_mutex_unlock(&watch->lock);
}

/* Returns false if no suspect is dying yet. */
static bool react_in_own_thread(struct kill_watch *watch)
{
    struct process_stat stat;
    pthread_mutex_lock(&watch->lock);
    const struct suspect *victim = watch->is_active ? find_victim(watch, &stat) : NULL;
    if (victim && victim->pid != watch->last_victim.pid && now_ns() - watch->seen_ns > SAME_KILL_NS) {
        react(watch, victim, &stat);
        watch->is_unclaimed = true;
    }
    pthread_mutex_unlock(&watch->lock);
    return victim;
}

/* From Linux 6.12, a thread with a short turn gets the CPU as soon as it wakes. The victim may have the job's only one.
 */
static void ask_for_short_turns(void)
{
#ifdef SYS_sched_setattr
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn_ns, deadline_ns, period_ns;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0L, &attributes, sizeof attributes, 0L) == 0) {
        attributes.turn_ns = SHORTEST_TURN_NS;
        syscall(SYS_sched_setattr, 0L, &attributes, 0L);
    }
#endif
}

static void *watch_for_ever(void *context)
{
    struct kill_watch *watch = context;
    ask_for_short_turns();
    read_process_stat(getpid(), &(struct process_stat){0}); /* touches its stack while there is room */
    for (;;) {
        kill_alarm_wait(&watch->alarm);
        for (unsigned waits = 0; !react_in_own_thread(watch) && waits < SIGNAL_WAITS; waits++)
            usleep(SIGNAL_WAIT_US);
        eventfd_write(watch->wake_fd, 1);
    }
    return NULL;
}

int kill_watch_start(struct kill_watch *watch, struct monitor *monitor)
{
    pthread_mutex_init(&watch->lock, NULL);
    watch->monitor = monitor;
    watch->is_batch_job = job_identity().is_batch_job;
    watch->may_hold = victim_may_be_held();
    watch->is_quiet = environment_flag(ENV_QUIET);
    watch->details = copy_text("");
    watch->stderr_place = -1;
    watch->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    monitor->on_kill = react_in_main_thread;
    monitor->on_kill_context = watch;
    return watch->wake_fd;
}

void kill_watch_hear(struct kill_watch *watch)
{
    monitor_check_kills(watch->monitor);
    pthread_mutex_lock(&watch->lock);
    watch->is_unclaimed = false;
    pthread_mutex_unlock(&watch->lock);
}

static void arm(struct kill_watch *watch)
{
    if (!watch->is_armed) {
        watch->is_armed = true;
        watch->alarm = kill_alarm_new();
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
        if (watch->alarm.fd >= 0)
            pthread_create(&(pthread_t){0}, &attributes, watch_for_ever, watch);
        pthread_attr_destroy(&attributes);
    }
    kill_alarm_arm(&watch->alarm, &watch->monitor->cgroups);
}

/* A name is the job's own text, and is printed with no time to escape it. */
static struct suspect suspect_of(const struct process *process)
{
    struct suspect suspect = {process->pid, -1, "", process->memory.anonymous_bytes + process->memory.shmem_bytes};
    append_text(suspect.name, sizeof suspect.name, process->name);
    for (char *at = suspect.name; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return suspect;
}

/* Takes over the files of the earlier suspects, and closes those that are left. A file's first read takes memory too.
 */
static void open_files(struct suspect *suspects, struct suspect *earlier)
{
    for (struct suspect *suspect = suspects; suspect < suspects + MOST_SUSPECTS && suspect->pid; suspect++) {
        for (struct suspect *known = earlier; known < earlier + MOST_SUSPECTS; known++) {
            if (known->pid == suspect->pid) {
                suspect->stat_fd = known->stat_fd;
                known->pid = 0;
            }
        }
        if (suspect->stat_fd < 0) {
            suspect->stat_fd = open_process_file(suspect->pid, "stat", O_RDONLY);
            read_stat_descriptor(suspect->stat_fd, &(struct process_stat){0});
        }
    }
    for (const struct suspect *known = earlier; known < earlier + MOST_SUSPECTS; known++)
        if (known->pid && known->stat_fd >= 0)
            close(known->stat_fd);
}

static void list_suspects(struct kill_watch *watch)
{
    struct suspect earlier[MOST_SUSPECTS];
    memcpy(earlier, watch->suspects, sizeof earlier);
    struct suspect *suspects = memset(watch->suspects, 0, sizeof watch->suspects);
    PROCESS_FOR_EACH (process, watch->monitor->processes) {
        uint64_t bytes = process->memory.anonymous_bytes + process->memory.shmem_bytes;
        size_t place = 0;
        while (place < MOST_SUSPECTS && suspects[place].pid && suspects[place].bytes >= bytes)
            place++;
        if (place == MOST_SUSPECTS || process->end.has_exited || (process->flags & PROCESS_OUTSIDER))
            continue;
        memmove(suspects + place + 1, suspects + place, (MOST_SUSPECTS - place - 1) * sizeof *suspects);
        suspects[place] = suspect_of(process);
    }
    open_files(suspects, earlier);
}

static void prepare_line(struct kill_watch *watch, const struct job_stderr *stream)
{
    const struct trace *trace = watch->monitor->trace;
    if (stream->next_us != watch->stream_due_us) {
        watch->stream_due_us = stream->next_us;
        close(watch->stderr_place);
        watch->stderr_place = fcntl(stream->place, F_DUPFD_CLOEXEC, 0);
    }
    if (trace_path(trace) == watch->path || !*trace_path(trace))
        return;
    watch->path = trace_path(trace);
    char *typed = trace_typed_path(trace), *safe = terminal_safe(typed);
    free(watch->details);
    watch->details = safe;
    free(typed);
}

void kill_watch_prepare(struct kill_watch *watch, const struct job_stderr *stream, bool is_active)
{
    struct monitor_summary summary = monitor_summary(watch->monitor);
    pthread_mutex_lock(&watch->lock);
    watch->is_active = is_active;
    watch->limit_bytes = summary.is_enforced ? summary.limit_bytes : 0;
    list_suspects(watch);
    prepare_line(watch, stream);
    pthread_mutex_unlock(&watch->lock);
    if (is_active && summary.is_enforced)
        arm(watch);
}

bool kill_watch_is_holding(struct kill_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    bool is_holding = watch->held_thread;
    pthread_mutex_unlock(&watch->lock);
    return is_holding;
}

bool kill_watch_has_victim_ended(struct kill_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    bool has_ended = !watch->held_thread || victim_has_ended(watch->held_thread);
    pthread_mutex_unlock(&watch->lock);
    return has_ended;
}

void kill_watch_give_up(struct kill_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    if (watch->held_thread && watch->reactions == 1)
        tell(watch, &watch->last_victim);
    pthread_mutex_unlock(&watch->lock);
}

void kill_watch_release(struct kill_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    if (watch->held_thread && !watch->is_unclaimed && victim_release(watch->held_thread))
        watch->held_thread = 0;
    pthread_mutex_unlock(&watch->lock);
}
