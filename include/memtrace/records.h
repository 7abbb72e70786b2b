/* The records of a trace. docs/trace-format.md is the specification.
 *
 * On the wire a record is a type, a list of numbers and a list of strings. Each struct below is the same record by
 * name: its numbers in order, then its strings. The format is released, so fields are only ever added at the end of a
 * list, and types and enum values are never renumbered.
 */
#pragma once

#include "memtrace/base.h"

#define TRACE_MAGIC "MEMTRACE"

enum {
    TRACE_MAGIC_SIZE = 8,
    TRACE_VERSION = 1,
    MAX_RECORD_NUMBERS = 4096,
    MAX_RECORD_STRINGS = 16,
    MAX_STRING_BYTES = 8192,
    MAX_VARINT_BYTES = 10,
    MAX_RECORD_BYTES = (3 + MAX_RECORD_NUMBERS) * MAX_VARINT_BYTES + MAX_RECORD_STRINGS * (MAX_STRING_BYTES + 1),
    MAX_FRAME_BYTES = 1 << 20, /* of a zstd frame, decompressed */
};

enum record_type {
    RECORD_HEADER = 1,
    RECORD_JOB,
    RECORD_DIRECTIVE,
    RECORD_LIMIT,
    RECORD_READING,
    RECORD_MODULE,
    RECORD_CODE,
    RECORD_FRAME,
    RECORD_SITE,
    RECORD_PROCESS,
    RECORD_USAGE,
    RECORD_HOLDING,
    RECORD_SNAPSHOT,
    RECORD_BLOCK,
    RECORD_RELEASE,
    RECORD_CALLS,
    RECORD_TOTALS,
    RECORD_REFUSAL,
    RECORD_END,
    RECORD_STATUS,
    RECORD_KILL,
    RECORD_SIGNAL,
    RECORD_NOTE,
    RECORD_SYMBOL,
    RECORD_EXECUTING,
    RECORD_WRITER,
    RECORD_INPUT,
    RECORD_WORDS,
    RECORD_SETTING,
    RECORD_PRESSURE,
    RECORD_OPENMP,
    RECORD_EARLY_SIGNAL,
    RECORD_MARK,
    RECORD_KEEPER,
    RECORD_OBJECT,
    RECORD_HEAP,
    RECORD_TYPE_COUNT
};

struct header_record {
    uint64_t start_unix_us, sample_bytes, page_bytes, node_ram_bytes, cpus, option_limit_bytes;
    const char *memtrace_version, *host, *user;
};

enum request_basis { REQUEST_NONE, REQUEST_PER_NODE, REQUEST_PER_CPU, REQUEST_PER_GPU, REQUEST_STEP };

struct job_record {
    uint64_t restart, nodes, cpus, gpus, end_unix_s;
    uint64_t request_basis, request_each_bytes; /* the option, and its value */
    uint64_t request_bytes;                     /* what that comes to on this node */
    const char *scheduler, *job_id, *job_name, *array_job_id, *array_task, *step, *node;
    const char *account, *partition, *cluster;
    const char *output; /* the file in which Slurm says why it ended the job */
};

enum directive_state { DIRECTIVE_READ, DIRECTIVE_MISSPELLED, DIRECTIVE_AFTER_COMMAND, DIRECTIVE_TAKEN_AS_VALUE };

struct directive_record {
    uint64_t line, state;
    const char *text, *correction;
};

struct limit_record {
    uint64_t time_us, cgroup_version, limit_bytes, high_bytes, kernel_limit_bytes, kills_whole_group;
    const char *cgroup;
};

struct reading_record {
    uint64_t time_us;
    uint64_t own_bytes;  /* the job's processes alone */
    uint64_t used_bytes; /* from here on, the limiting cgroup; 0 without one */
    uint64_t cache_bytes, dirty_bytes, swap_bytes, shmem_bytes;
    uint64_t kernel_bytes, page_table_bytes, socket_bytes;
    uint64_t throttle_events;
};

struct module_record {
    uint64_t id, load_address;
    const char *path, *build_id;
};

/* The path of a module of generated code, whose positions are offsets in its ELF file. RECORD_OBJECT has a piece of
 * that file: the module, the file's size, the offset, and then a number for each byte. Other bytes are zeroes. */
#define GENERATED_MODULE_PATH "<generated>"

enum { OBJECT_MODULE, OBJECT_FILE_BYTES, OBJECT_OFFSET, OBJECT_FIRST_BYTE };

#define MOST_OBJECT_BYTES (32 * MIB) /* in one trace: the files of a few thousand functions */

struct code_record {
    uint64_t id, process;
    const char *function, *file;
};

enum frame_language { FRAME_NATIVE, FRAME_PYTHON, FRAME_CUT, FRAME_R, FRAME_JULIA, FRAME_LANGUAGE_COUNT };

/* Whether a frame's owner is a code record, and not a module. */
static inline bool is_interpreted_language(uint64_t language)
{
    return language == FRAME_PYTHON || language == FRAME_R || language == FRAME_JULIA;
}

/* A stack is named by its innermost frame, and each frame names its caller. FRAME_CUT stands for frames left out. */
struct frame_record {
    uint64_t id, caller, language, owner, position;
};

/* What a site's memory is. */
enum site_role {
    ROLE_BLOCK = 1,      /* heap blocks that are always recorded */
    ROLE_SAMPLED,        /* small heap blocks, estimated from samples; they lie within ROLE_POOL */
    ROLE_POOL,           /* what malloc manages, less ROLE_BLOCK */
    ROLE_MAPPING,        /* mmap */
    ROLE_BREAK,          /* brk and sbrk by the program itself */
    ROLE_PINNED,         /* host memory pinned for a GPU */
    ROLE_SHARED,         /* tmpfs files, memfd, SysV segments, shared anonymous mappings */
    ROLE_STATIC,         /* a module's data and bss; the label is the module's path */
    ROLE_STACKS,         /* thread stacks */
    ROLE_UNSEEN_MAPPING, /* anonymous mappings that no hook saw */
    ROLE_PROCESS,        /* all of a process that is not traced */
    ROLE_MEMTRACE,
    ROLE_WATCHED, /* under --attach: a heap or mappings, by label; with a stack, what grew while that ran */
};

struct site_record {
    uint64_t id, role, stack;
    const char *label, *symbol;
};

enum process_flag {
    PROCESS_TRACED = 1 << 0,
    PROCESS_COMMAND = 1 << 1,  /* no process of the job started it */
    PROCESS_OUTSIDER = 1 << 2, /* in the cgroup, but not started by a traced command */
    PROCESS_FORKED = 1 << 3,   /* a copy of `parent`'s address space */
    PROCESS_WATCHED = 1 << 4,  /* of the job, and seen only from outside: --attach */
};

/* One process image: exec starts a new one, with the same pid. */
struct process_record {
    uint64_t id, time_us, pid, parent, replaces, flags, rank_plus_one, sample_bytes;
    const char *command, *folder;
};

struct usage_record {
    uint64_t process, anonymous_bytes, shmem_bytes, page_table_bytes, address_bytes, data_bytes, peak_rss_bytes;
    uint64_t released_bytes; /* how far its small blocks have fallen from their most */
    uint64_t cpus;
    uint64_t sample_bytes; /* if its samples are further apart than its process record says */
};

struct holding_record {
    uint64_t process, site, origin; /* origin: the process that allocated it, which differs after fork */
    uint64_t private_bytes, shared_bytes, requested_bytes, blocks;
    uint64_t orphaned_bytes; /* of the shared pages, those that the eldest of the family no longer has */
    uint64_t threads;        /* how many have one of its blocks each; 0 if one has several */
    uint64_t fill_per_mille; /* how full those of very many blocks are that hold its pages; 0 for fewer blocks */
};

struct snapshot_record {
    uint64_t time_us;
    uint64_t user_us; /* CPU time of the job's own code so far */
};

struct block_record {
    uint64_t id, time_us, process, site, size, is_resized;
};

struct release_record {
    uint64_t id, time_us;
};

struct totals_record {
    uint64_t site, calls, allocated_bytes;
};

struct refusal_record {
    uint64_t time_us, process, site, size, error;
    uint64_t address_bytes, address_limit_bytes, data_bytes, data_limit_bytes;
    uint64_t mappings;                  /* that the process had */
    uint64_t is_thread_stack;           /* the call was pthread_create */
    uint64_t is_of_huge_pages;          /* it was the node's pool of those that ran short */
    uint64_t mapper_site, mapper_bytes; /* under ulimit -v: whose files and reserves took most address space */
};

enum end_kind { END_EXITED = 1, END_VANISHED, END_EXEC };

struct end_record {
    uint64_t time_us, process, kind, exit_code, peak_rss_bytes;
};

/* How a process ended, as its parent saw it. */
struct status_record {
    uint64_t time_us, process, exit_code, signal, waited_us;
};

struct kill_record {
    uint64_t time_us, kills;
    uint64_t limit_hit, kernel_limit_hit; /* whether the counters show that this limit was reached */
};

struct signal_record {
    uint64_t time_us, signal, sender_pid;
    const char *sender;
};

enum note_code {
    NOTE_EVENTS_LOST = 1,    /* `count` events did not fit the ring, or were damaged */
    NOTE_RECORDS_LOST,       /* storage was too slow for `count` readings and snapshots */
    NOTE_UNTRACED,           /* `text` says why */
    NOTE_PYTHON_UNSUPPORTED, /* an unknown or debug interpreter */
    NOTE_MALLOC_BYPASSED,
    NOTE_STACKS_CUT, /* the table of frames is full */
    NOTE_DYING,      /* the process was on its way out when the kill counter rose */
    NOTE_RECOVERED,  /* it made a large allocation after a refusal */
    NOTE_PYTHON_FREE_THREADED,
    NOTE_TRACED_ELSEWHERE,    /* another recorder has the process */
    NOTE_WRITERS_UNAVAILABLE, /* page faults cannot be sampled here; `text` says why */
    NOTE_KILLS_UNCOUNTED,     /* the kernel has no counter of OOM kills, or none that the job can read */
    NOTE_ENDED_AT_LIMIT,      /* with kills uncounted: the process vanished just as the cgroup's limit was reached */
    NOTE_CAPACITY,            /* `count` is an enum capacity that was reached; each is noted once */
    NOTE_SCHEDULER_HAS_PEAK,  /* it takes the peak from the kernel, and not from polls */
    NOTE_HUGE_PAGES, /* the job has `count` bytes more than ever before in huge pages that are outside its limit */
    NOTE_ATTACHED,   /* --attach made the trace, when the process had run for `count` microseconds */
    NOTE_DETACHED,   /* and let go of it while it was still running */
    NOTE_GAP,        /* `count` is an enum gap; each is noted once */
    NOTE_R_UNSUPPORTED,
    NOTE_JULIA_UNLISTED, /* it does not list its compiled code for debuggers */
    NOTE_JAVA,           /* the process runs a HotSpot JVM */
    NOTE_GO,             /* its program was built by Go */
    NOTE_BELOW_LIMIT,    /* the job's limit is on an ancestor of its cgroup, and not on that itself */
    NOTE_CODE_COUNT
};

/* What --attach could not see. */
enum gap {
    GAP_PAGES = 1 << 0,
    GAP_PYTHON_MEMORY = 1 << 1,
    GAP_PYTHON_VERSION = 1 << 2,
};

enum capacity {
    CAPACITY_WHOLE_STACKS = 1 << 0,
    CAPACITY_MEMORY_FILES = 1 << 1, /* closed files in a tmpfs, or objects of shared memory */
    CAPACITY_PENDING_FORKS = 1 << 2,
    CAPACITY_RUNNING_LINES = 1 << 3,
    CAPACITY_PYTHON_THREADS = 1 << 4,
    CAPACITY_MODULES = 1 << 5,
    CAPACITY_OBJECTS = 1 << 6,
};

struct note_record {
    uint64_t time_us, process, code, count;
    const char *text;
};

/* One for each inlined level at an address, innermost first. */
struct symbol_record {
    uint64_t module, position, level, line;
    const char *function, *file;
};

enum thread_activity {
    THREAD_UNKNOWN,
    THREAD_RUNNING,  /* on a CPU, or ready for one, or in the kernel for a page or a disk */
    THREAD_WAITING,  /* for a lock, a pipe, a child: for something that another thread or process does */
    THREAD_SLEEPING, /* for time to pass */
};

/* What one thread of an interpreter was running. The records of one look at a process have the same time. */
struct executing_record {
    uint64_t time_us, process, thread, stack, state;
    uint64_t unchanged_frames; /* outer frames that are still in the very call of the thread's previous record */
};

/* Sampled page faults that one stack took in the memory of one site, which is 0 if it is not known. */
struct writer_record {
    uint64_t time_us, process, thread, stack, site;
    uint64_t faults; /* how many the samples stand for */
};

enum input_basis {
    INPUT_POSITION, /* of its descriptor */
    INPUT_COUNTED,  /* the process's reads, while no other file could have given them */
    INPUT_MAPPED,   /* the part of its mapping that has been touched */
};

/* How far a process has come in a file that it reads. A `read_bytes` of 0 takes back what was said before. */
struct input_record {
    uint64_t time_us, process, read_bytes, size_bytes, basis;
    const char *path;
};

/* What the end of a failed process's output said. Without a phrase: it was read, and said nothing that is known. */
struct words_record {
    uint64_t time_us, process;
    uint64_t is_last; /* the process did not carry on after them */
    uint64_t size_bytes, limit_bytes;
    uint64_t kind; /* enum phrase_kind */
    const char *phrase, *said;
};

/* A process without any of these has those of the image that it replaces, or else its parent's. */
struct setting_record {
    uint64_t process;
    const char *name, *value;
};

/* The text of a NOTE_UNTRACED where nothing is wrong with the program itself. */
#define UNTRACED_FOR_NO_SEEN_REASON "the library did not load into it"

#define SETTING_STACK_LIMIT "RLIMIT_STACK"
#define SETTING_MAP_COUNT "vm.max_map_count"
#define SETTING_IMAGE "SINGULARITY_CONTAINER" /* Apptainer sets it too */

/* What the limiting cgroup went through in the span that ends at this time. */
struct pressure_record {
    uint64_t time_us, span_us, major_faults;
    uint64_t counts_refaults, refault_bytes; /* read back after the kernel had evicted them */
    uint64_t waiting_us;                     /* in which nothing ran for want of memory; 0 without memory.pressure */
    uint64_t user_us;                        /* CPU time of the job's own code */
};

/* An OpenMP runtime is starting the process's first worker thread. */
struct openmp_record {
    uint64_t time_us, process, stack_bytes;
    uint64_t reports_faults; /* gfortran's handler will print a SIGSEGV, if the thread's stack has room for it */
};

enum early_signal_state {
    EARLY_SIGNAL_ASKED,
    EARLY_SIGNAL_HANDLED,   /* sent to a process that catches or blocks it */
    EARLY_SIGNAL_UNHANDLED, /* sent to one that does not */
};

/* A command has asked for --signal, or the recorder has sent it. */
struct early_signal_record {
    uint64_t time_us, pid, state;
    uint64_t signal, share, lead_us; /* as in struct signal_request */
    uint64_t used_bytes, limit_bytes;
    uint64_t left_us; /* until the limit, if a rise was seen */
};

struct mark_record {
    uint64_t time_us, pid;
    uint64_t skipped;     /* marks of that process since its previous record */
    uint64_t is_of_shell; /* memtrace --mark made it, and `pid` is the process that ran that */
    const char *text;
};

enum keeper_kind { KEEPER_LIST = 1, KEEPER_DICT, KEEPER_SET, KEEPER_DEQUE, KEEPER_LRU_CACHE };

/* A Python container that has become longer since `since_us`; or with `added` 0, shorter. */
struct keeper_record {
    uint64_t time_us, pid, id, kind;
    uint64_t containers, length; /* several where the name has an item in it; their lengths are summed */
    uint64_t since_us, added;
    uint64_t kept_bytes, shared_bytes;    /* by the added items: private memory, and shared mappings */
    uint64_t before_bytes, process_bytes; /* the size of the process, then and now */
    const char *name, *function;
};

/* What a runtime's collector says of its heap. */
struct heap_record {
    uint64_t time_us, process;
    uint64_t kept_bytes; /* that have survived a collection of the whole heap; 0 if that is not known */
    uint64_t most_bytes; /* that the heap may take; 0 in all but a process's first record, as are the flags */
    const char *flags;   /* a JVM's flags on memory, in the order in which it took them */
};

/* A record as it stands on the wire. Its strings point into the decoded bytes. */
struct record {
    uint64_t type;
    size_t number_count, string_count;
    uint64_t numbers[MAX_RECORD_NUMBERS];
    const char *strings[MAX_RECORD_STRINGS];
};

struct record_schema {
    const char *name;
    const char *fields; /* the names of its numbers and then its strings, with a blank between */
    size_t number_count, string_count;
};

/* NULL for a type that this build does not know. */
const struct record_schema *record_schema(uint64_t type);

/* Encodes a record into `out`, which holds MAX_RECORD_BYTES, and returns its size. Longer strings are cut. */
size_t record_encode(uint8_t *out, enum record_type type, const void *fields);
size_t record_encode_numbers(uint8_t *out, enum record_type type, const uint64_t *numbers, size_t count);

enum decode_result { DECODE_OK, DECODE_INCOMPLETE, DECODE_INVALID };

/* Decodes the record at *cursor, and moves past it if it is whole. */
enum decode_result record_decode(const uint8_t **cursor, const uint8_t *end, struct record *record);

/* The same, but RECORD_CALLS comes without its numbers, which may be nearly all of a trace. */
enum decode_result record_skim(const uint8_t **cursor, const uint8_t *end, struct record *record);

/* Fills the struct for the record's type, which must be known. Fields that the record lacks are 0 or empty. */
void record_unpack(const struct record *record, void *fields);

/* RECORD_CALLS packs the small blocks of `--sample 0`: the process, a time, and then for each call a word, which
 * is followed by a size for an allocation, and by the time since the previous call if it has CALL_HAS_DELAY. */
enum {
    CALL_IS_FREE = 1, /* the rest of the word says how many allocations ago; else it is the site */
    CALL_HAS_DELAY = 2,
    CALL_FLAG_BITS = 2,
};
