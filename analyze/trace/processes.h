/* The processes of a trace. A process keeps one entry through its execs. */
#pragma once

#include "memtrace/containers.h"
#include "memtrace/phrases.h"
#include "memtrace/records.h"
#include "trace/roles.h"

/* A place in the trace: after this many records, of which so many were snapshots. */
struct mark {
    uint64_t time_us, records, snapshots;
};

struct process {
    uint64_t image; /* the id of its latest */
    uint64_t pid, parent_pid, rank_plus_one;
    uint64_t flags; /* enum process_flag, of its latest image */
    char *command, *folder;
    char *typed;            /* the command that it began as, before any wrapper; empty if that is `command` */
    uint64_t worker_number; /* of a DataLoader's worker: from 0, in the order in which a set of them was started */
    uint64_t start_us, image_start_us, end_us;
    uint64_t waited_us; /* when its parent saw it end, which the recorder may learn late; 0 if that is not known */
    uint64_t peak_bytes, anonymous_bytes, shmem_bytes;
    uint64_t first_data_bytes, data_bytes; /* VmData: the first that was seen, and the most */
    uint64_t exit_code, signal;
    enum process_role role;
    bool has_ended, has_status; /* with a status, exit_code and signal are known */
    bool is_victim, runs_jvm;
    uint64_t dying_at_kill; /* the number of the kill record at which it was first seen dying, from 1 */
    const char *untraced_reason;
    const char *abandoned_reason; /* why the recorder stopped listening to it */
    bool has_own_malloc, is_traced_elsewhere, has_own_settings, is_go;
    bool is_below_limit; /* its own cgroup does not show the job's limit */

    /* Its last refusal for want of memory, if it has not recovered. */
    bool has_refusal;
    struct refusal_record refusal;
    struct mark refusal_mark;

    /* Its first call to pin memory that failed, for whatever reason; the size is 0 if none did. */
    struct refusal_record failed_pin;

    /* Its last thread that could not start for another reason than memory; the error is 0 if there was none. */
    struct refusal_record failed_thread, failed_huge_pages;
    uint64_t most_mappings, most_mappings_us; /* at any refusal */

    const char *settings;        /* as trace/settings.h keeps them */
    struct words_record words;   /* `process` is 0 unless its output was read */
    struct phrase phrase;        /* of those words */
    struct heap_record heap;     /* the JVM's first; `most_bytes` is 0 without one */
    struct openmp_record openmp; /* `process` is 0 unless it started OpenMP workers */
};

typedef VECTOR(struct process) process_list;

struct process_table {
    struct table by_image;
    size_t ended_count;
    uint64_t omitted_count; /* a job may start millions, so only the notable ones among those that have ended stay */
    uint64_t text_bytes;
};

struct process_table process_table_new(void);
struct process *process_table_find(const struct process_table *processes, uint64_t image);

/* False if more are alive at once than any node could hold. */
bool process_table_start(struct process_table *processes, const struct process_record *record);
void process_table_end(struct process_table *processes, const struct end_record *record);

/* Takes in a role that one of its stacks shows. */
void process_table_note_role(struct process_table *processes, uint64_t image, enum process_role role);

/* Moves the processes into a list in the order of their start. */
process_list process_table_finish(struct process_table *processes);

struct process process_copy(const struct process *process);
void process_list_free(process_list *list);

bool process_is_of_job(const struct process *process);

/* Whether it ended by a signal or with an exit status other than 0. */
bool process_has_failed(const struct process *process);

/* Whether a signal ended it. With neither an exit mark nor a status, nothing else can have ended a traced process. */
bool process_was_signaled(const struct process *process);

/* The base name of its program, interned. */
const char *process_program(const struct process *process);
bool process_runs(const struct process *process, const char *program);

/* Whether it is Apptainer or Singularity, or one of their helpers, and not what they run. */
bool process_is_container_runtime(const struct process *process);

/* Interned: "DataLoader worker 2", "rank 3" or "dask worker"; or NULL. */
const char *process_role_phrase(const struct process *process);

/* The command that a wrapper turned into its own, or NULL. */
const char *process_typed_command(const struct process *process);

/* Interned: "with exit status 3" or "by SIGTERM". */
const char *process_end_phrase(const struct process *process);

/* For qsort: victims first, and then the largest. */
int process_compare_notability(const void *a, const void *b);
