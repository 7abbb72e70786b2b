/* The live processes that the recorder knows, traced or not. Each entry is one image: exec makes a new one. */
#pragma once

#include "recorder/context/outputs.h"
#include "recorder/ingest/holding.h"
#include "recorder/ingest/runtime_state.h"
#include "recorder/ingest/space.h"
#include "recorder/linux/idle.h"
#include "recorder/linux/kept_file.h"
#include "recorder/linux/pagemap.h"
#include "recorder/linux/procfs.h"

/* What the last search for files in memory had to explain, and until when its result holds if that stays the same. */
struct file_search {
    uint64_t sought_bytes, stale_ns;
};

/* What was found by the last snapshot that measured the process. */
struct measurement {
    struct table holdings;        /* of struct holding */
    struct table shared_views;    /* see shared_objects.h */
    uint64_t snapshot;            /* its number */
    uint64_t activity_hash;       /* 0 before the first snapshot */
    uint64_t sharing_hash;        /* of its family then */
    uint64_t active_shared_bytes; /* when it last was not idle */
    uint64_t shared_bytes, orphaned_bytes, unclaimed_bytes, faults, user_ticks;
    uint64_t most_threads; /* at once. Those of a victim end some time before its memory goes */
    bool is_unwritten, has_huge_pages;
    VECTOR(unsigned) memory_files; /* its descriptors that were of files in memory, at the last search */
    struct file_search file_search;
};

/* What one scan of a process has learned for the next. */
struct scan_hints {
    unsigned detail;
    unsigned distrust; /* for so many scans, blocks that were full are measured again */
    unsigned scans;
    bool has_zero_pages;
};

/* What the trace has, so that only changes are written. */
struct written_state {
    struct usage_record usage;
    struct table holdings;
};

struct event_counts {
    uint64_t read, reported_losses;
    bool awaits_recovery; /* memory was refused, and no large allocation has followed yet */
};

/* A thread waits until the recorder has looked at the job. */
struct checkpoint {
    bool is_open, is_urgent;
    uint32_t number;
    uint64_t position; /* of the trace, which must be written before the answer */
};

struct process_end {
    bool is_gone;               /* by the kernel's word */
    bool has_exited;            /* by its own */
    bool is_noted, is_released; /* an unattended command's exit: see closing.h */
    int exit_code;
};

struct process {
    struct process *next;
    uint32_t id, flags; /* enum process_flag */
    uint32_t family;    /* the first image of those that fork made from one another */
    pid_t pid, parent_pid;
    pid_t visible_thread; /* the pid, unless that thread has exited */
    int pid_fd;           /* -1 on kernels without it */
    uint64_t started_us;
    char name[32];
    uint64_t command_hash, kernel_name_hash;
    bool is_unattended; /* a command that no launcher and no traced process started, or what it has become by exec */
    bool is_cgroup_known, has_untraced_note, is_described;
    struct process_end end;

    /* From its hooks. */
    struct ring_reader reader;
    struct space space;
    struct event_counts events;
    struct checkpoint checkpoint;
    struct runtime_state *runtime; /* may be NULL */

    /* From the kernel. */
    struct process_stat stat;
    struct process_memory memory;
    struct kept_file stat_file, status_file;
    struct idle idle;
    struct measurement measured;
    struct scan_hints hints;
    struct written_state written;
    struct outputs outputs; /* until its last words are written */
    uint64_t settings_hash;
    uint64_t user_ticks;               /* at the last look for pressure */
    struct table grown_by_line;        /* if it is watched: of uint64_t, by stack */
    uint64_t least_unclaimed_bytes[2]; /* and the least that its mappings and its heap have had */
    uint64_t bytes_at_census;          /* of the job's Python containers, in whichever process */
    uint64_t written_mark;             /* the serial of the latest */
};

struct pending_fork {
    uint64_t token, time_us;
    uint32_t parent, family;
    struct space space;
};

struct mark_allowances {
    _Atomic uint64_t kinds[MARK_KINDS], all;
};

enum { RECENT_PIDS = 4096 }; /* a parent reports a child's status soon after its end */

struct processes {
    struct trace *trace;
    struct sites *sites;
    struct block_records *records;
    struct process *first; /* the newest */
    struct table by_pid, families;
    VECTOR(struct pending_fork) pending_forks;
    uint32_t last_id;
    pid_t recorder_pid;
    pid_t watched_pid; /* of --attach, or 0 */
    uint64_t outputs_aged_us;
    struct phrases phrases;
    struct {
        uint32_t id;
        struct outputs outputs;
    } unheard; /* the untraced process that ended last: only its parent can say whether it failed */
    int ends_fd;
    uint64_t refusal_second, refusals; /* how many all of them have had in that second */
    struct mark_allowances mark_allowances;
    struct {
        pid_t pid;
        uint32_t id;
    } recent[RECENT_PIDS];
    union event event; /* the one being read; on the stack it would reach pages that nothing has touched */
};

#define PROCESS_FOR_EACH(item, processes)                                                                              \
    for (struct process * (item) = (processes)->first; item; (item) = (item)->next)

/* Ends of processes make this epoll descriptor readable. */
int processes_start(struct processes *processes, struct sites *sites, struct block_records *records);

struct process *process_find(const struct processes *processes, pid_t pid);

/* The id of a live process or of one that has lately ended; or 0. */
uint32_t process_id_of(const struct processes *processes, pid_t pid);

/* Makes an entry, gives the record its id, and writes it. `family` is 0 for the first of a new one. */
struct process *process_create(struct processes *processes, pid_t pid, struct process_record *record, uint32_t family);
void process_delete(struct processes *processes, struct process *process);

/* Keeps the space as it is now for the child that will present this token. */
void process_prepare_fork(struct processes *processes, struct process *parent, uint64_t token);
void process_cancel_fork(struct processes *processes, uint64_t token);

/* The space becomes the caller's. False if there is no such fork. */
bool process_take_fork(struct processes *processes, uint64_t token, struct pending_fork *fork);

/* Call it about once a second. Notes how far their output has come, so that old words are not taken for last ones. */
void processes_age_outputs(struct processes *processes);

/* For a process that has ended. Writes its last words if it is known to have failed. */
void process_close_outputs(struct processes *processes, struct process *process);

/* Writes how a process ended, as its parent saw it at `waited_us`, which may be 0. */
void process_report_status(struct processes *processes, pid_t pid, int status, uint64_t waited_us);

/* Marks the processes that have ended, and says whether there are any. `is_signalled`: the descriptor is
 * readable. Without pidfd, an end shows only with `look_closely`, which reads /proc. */
bool processes_notice_ends(struct processes *processes, bool is_signalled, bool look_closely);

/* Tells every process to stop recording. */
void processes_close_rings(struct processes *processes);

/* The number of live processes in the family. */
size_t process_family_size(const struct processes *processes, const struct process *process);

/* The live process of the family that came first. */
const struct process *process_eldest(const struct processes *processes, const struct process *process);

/* Whether any process of the job, outsiders apart, is alive. */
bool processes_any_alive(const struct processes *processes);

/* The page tables and kernel stacks of all, as they were last read. */
uint64_t processes_kernel_bytes(const struct processes *processes);

/* read_process_stat. Among very many processes, one that has not run is not read again. */
bool process_read_stat(const struct processes *processes, struct process *process, struct process_stat *stat);

/* The same rule for another reading: false if it must be made again. */
bool process_reading_holds(const struct processes *processes, struct process *process, enum idle_reading reading);

/* read_process_memory, through a file that may stay open. */
bool process_read_memory(struct process *process, struct process_memory *memory);

void process_update_memory(struct process *process, const struct process_memory *memory);

/* The same with the kernel's present figures. False once the process has no address space. */
bool process_refresh_memory(struct process *process);
