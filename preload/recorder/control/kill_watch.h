/* The first moments after a kill, in a job with no launcher.
 *
 * The victim may be the step's last task, and then Slurm kills the recorder within milliseconds. So the victim is held
 * (victim.h) until the verdict is out. Where it cannot be, the job's output gets one line at once, and so it does for
 * later kills, as the verdict is about the first.
 *
 * The main thread is often in the middle of a snapshot then, and may even be left to free the victim's memory itself.
 * So a thread that does nothing else waits for the kernel's word, with all that it needs prepared. Where the kernel
 * gives none, the main thread acts when it sees the kill.
 */
#pragma once

#include "recorder/control/monitor.h"
#include "recorder/job/job_stderr.h"
#include "recorder/linux/kill_alarm.h"
#include "recorder/linux/victim.h"

enum { MOST_SUSPECTS = 8 }; /* workers that are alike take turns at being the largest */

/* One of the job's largest processes, of which the kernel takes one. */
struct suspect {
    pid_t pid;
    int stat_fd; /* to open a file takes memory, which the victim has yet to give back. -1 if none could be had */
    char name[32];
    uint64_t bytes;
};

struct kill_watch {
    struct monitor *monitor;
    struct kill_alarm alarm;
    int wake_fd;
    bool is_armed, may_hold, is_batch_job, is_quiet;
    const char *path;
    uint64_t stream_due_us; /* changes when the job's stderr has been sought again */

    pthread_mutex_t lock; /* for the rest */
    bool is_active;
    struct suspect suspects[MOST_SUSPECTS]; /* the largest first; a pid of 0 ends them */
    int stderr_place;
    uint64_t limit_bytes;
    char *details; /* the trace's path, fit to print; empty until the file is there */
    pid_t held_thread;
    struct suspect last_victim;
    uint64_t kill_us;
    uint64_t seen_ns;  /* when the main thread last saw a kill */
    bool is_unclaimed; /* the thread has acted on a kill that the main thread has yet to see */
    unsigned reactions;
};

/* Returns an eventfd that the thread writes to at a kill. `watch` must last as long as the process. */
int kill_watch_start(struct kill_watch *watch, struct monitor *monitor);

/* Call it when that is readable. */
void kill_watch_hear(struct kill_watch *watch);

/* Call it before each poll. `is_active` is false while a launcher is there to speak. */
void kill_watch_prepare(struct kill_watch *watch, const struct job_stderr *stream, bool is_active);

bool kill_watch_is_holding(struct kill_watch *watch);
bool kill_watch_has_victim_ended(struct kill_watch *watch);

/* The verdict has not come in time, so the held victim gets its line after all. */
void kill_watch_give_up(struct kill_watch *watch);

/* Call it once the verdict is out, and again while it is holding. */
void kill_watch_release(struct kill_watch *watch);
