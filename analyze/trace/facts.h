/* The first pass over a trace: its definitions, its processes, and the events that decide how the job ended. */
#pragma once

#include "trace/catalog.h"
#include "trace/job_marks.h"
#include "trace/processes.h"
#include "trace/reader.h"

/* A program and its libraries take about this much before they do anything, so no less is worth a diagnosis. */
#define TRIFLE_BYTES (16 * MIB)
/* With no rlimit, a smaller refusal is more likely a probe for huge pages than a shortage. */
#define SMALL_REFUSAL_BYTES (16 * MIB)

struct kill {
    struct kill_record record;
    struct mark mark;
    struct limit_record cgroup;    /* the one in force */
    struct reading_record reading; /* the last before it */
    struct mark full;              /* the snapshot since which the job had no room left; or zeroes */
    uint64_t suspect;              /* where kills are not counted, the image that ended at the limit; else 0 */
};

/* What a trace states outright. Its strings are interned. */
struct facts {
    const char *following; /* the name of the next trace in the same file, or NULL */
    const char *path;
    const char *damage; /* as reader_damage gives it */
    uid_t owner;        /* of the file */
    bool is_growing;
    struct mark end;
    struct header_record header;
    struct job_record job;      /* `scheduler` is empty outside one */
    struct limit_record cgroup; /* the one under which headroom was least; cgroup_version is 0 without any */
    VECTOR(struct directive_record) directives;
    VECTOR(struct kill) kills;
    VECTOR(struct kill) suspected_kills; /* the outcome decides which of them join the others */
    VECTOR(struct pressure_record) pressures;
    VECTOR(struct signal_record) signals;             /* the latest */
    struct early_signal_record signal_request;        /* the latest; `signal` is 0 without any */
    VECTOR(struct early_signal_record) early_signals; /* that were sent */
    VECTOR(struct keeper_record) keepers;
    job_mark_list marks;
    VECTOR(struct heap_record) survivors; /* those with `kept_bytes`; here `process` is the pid */
    process_list processes;
    uint64_t omitted_processes;
    uint64_t largest_refused_bytes;  /* for want of memory, whether or not the process recovered */
    uint64_t notes[NOTE_CODE_COUNT]; /* by code: the sum of their counts, each at least 1 */
};

/* As record_unpack, whose strings last only until the next record; these are interned. */
void record_keep(const struct record *record, void *fields);

/* These two give false, with an interned sentence in *error, if not even the header could be read. */
bool header_read(struct reader *reader, const char *path, struct header_record *header, const char **error);
bool facts_read(struct reader *reader, const char *path, struct facts *facts, struct catalog *catalog,
                const char **error);
void facts_free(struct facts *facts);

/* The most that a cgroup may use before it is killed or throttled. */
uint64_t limit_ceiling_bytes(const struct limit_record *limit);

bool is_slurm_job(const struct facts *facts);

bool has_many_ranks(const struct facts *facts);
