/* The live processes that the recorder knows, traced or not. Each entry is one image: exec makes a new one. */
#pragma once

#include "memtrace/session.h"
#include "recorder/ingest/space.h"
#include "recorder/linux/procfs.h"

/* One row of a snapshot. */
struct holding {
    uint64_t private_bytes, shared_bytes, requested_bytes, blocks, orphaned_bytes;
};

static inline uint64_t holding_key(uint32_t site, uint32_t origin)
{
    return (uint64_t)site << 32 | origin;
}

struct process {
    struct process *next;
    uint32_t id, flags; /* enum process_flag */
    uint32_t family;    /* the first image of those that fork made from one another */
    pid_t pid;
    pid_t visible_thread; /* the pid, unless that thread has exited */
    int pid_fd;           /* -1 on kernels without it */
    uint64_t started_us;
    char name[32];

    struct ring_reader reader;
    struct space space;
    uint64_t events, reported_losses;
    bool is_gone, has_exited, is_execing, is_cgroup_known, has_untraced_note;
    int exit_code;
    uint64_t refused_bytes; /* of a refusal that no large allocation has followed yet */

    /* A checkpoint that has been asked for, and the trace position that must be written before the answer. */
    bool has_checkpoint, is_urgent;
    uint32_t checkpoint;
    uint64_t checkpoint_position;

    /* The last snapshot. */
    struct process_stat stat;
    struct process_memory memory;
    struct usage_record written_usage;
    struct table measured, written; /* of struct holding */
    uint64_t activity_hash, shared_bytes, orphaned_bytes, unclaimed_bytes, snapshot_faults;
    unsigned detail;
    bool is_measured, has_zero_pages, has_shared_mappings;
};

extern struct process *processes;

#define PROCESS_FOR_EACH(item) for (struct process * (item) = processes; item; (item) = (item)->next)

/* Ends of processes make this epoll descriptor readable. */
int processes_start(void);

struct process *process_find(pid_t pid);

/* The id of a live process or of one that has lately ended; or 0. */
uint32_t process_id_of(pid_t pid);

/* Adds a process that has said hello. `ring_fd` may be -1, and stays the caller's. */
struct process *process_add_traced(pid_t pid, const struct hello *hello, size_t size, int ring_fd);

/* Adds one that has not, or that has exec'd into a program which has not. `command` may be NULL. */
struct process *process_add_untraced(pid_t pid, uint32_t flags, const char *command);

/* Keeps the space as it is now for the child that will present this token. */
void process_prepare_fork(const struct process *parent, uint64_t token);
void process_cancel_fork(uint64_t token);

/* Writes how a process ended, as its parent saw it. */
void process_report_status(pid_t pid, int status);

/* Marks the processes that have ended, and says whether there are any. `is_signalled`: the descriptor is
 * readable. Without pidfd, an end shows only with `look_closely`, which reads /proc. */
bool processes_notice_ends(bool is_signalled, bool look_closely);

/* Tells every process to stop recording. */
void processes_close_rings(void);

/* Writes the ends of the marked processes, and forgets them. */
void processes_remove_gone(void);

/* The number of live processes in the family. */
size_t process_family_size(const struct process *process);

/* The live process of the family that came first. */
const struct process *process_eldest(const struct process *process);

/* Whether any process of the job, outsiders apart, is alive. */
bool processes_any_alive(void);

void process_update_memory(struct process *process, const struct process_memory *memory);
