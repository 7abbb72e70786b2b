/* One holder of memory, and the ways in which holders are summed. */
#pragma once

#include "cures/match.h"
#include "symbols/stacks.h"

enum { SCREEN_ROWS = 8 }; /* that a screen shows */

enum {
    MOST_PERCENT = 50,   /* a part that outweighs all the rest */
    CAUSE_PERCENT = 20,  /* a part that is worth a finding */
    NOTABLE_PERCENT = 5, /* a smaller part is left out of a sentence, as no cure would turn on it */
    VISIBLE_PERCENT = 1, /* and a smaller one out of a table, where its share would read 0% */
    NOISE_PERCENT = 2,   /* a snapshot's rows and the kernel's figure agree this well */
};

enum kind {
    KIND_HEAP,
    KIND_MMAP,
    KIND_BRK,
    KIND_PINNED,
    KIND_COPY_ON_WRITE,
    KIND_SHARED_MEMORY,
    KIND_ALLOCATOR_FREE,
    KIND_STATIC,
    KIND_THREAD_STACKS,
    KIND_KERNEL,
    KIND_DIRTY_CACHE,
    KIND_OTHER_PROCESSES,
    KIND_MEMTRACE,
    KIND_COUNT
};

/* What a holder with a name is, where its kind does not say enough. */
enum subject {
    SUBJECT_OTHER,
    SUBJECT_POOL,      /* regions that a runtime or a library maps, and hands out by itself */
    SUBJECT_UNSAMPLED, /* the part of the heap that samples do not explain */
    SUBJECT_FILE,      /* in a tmpfs */
    SUBJECT_TENSORS,   /* PyTorch's files in /dev/shm */
    SUBJECT_HUGE_PAGES,
    SUBJECT_PAGE_TABLES,
    SUBJECT_SOCKETS,
    SUBJECT_SLAB,
    SUBJECT_WATCHED, /* under --attach, where no allocation is seen */
    SUBJECT_DRIVER,  /* these two only while a ledger is being made: see driver_pages.h */
    SUBJECT_MANAGED,
};

/* The name in JSON. */
const char *kind_name(enum kind kind);

struct holder {
    enum kind kind;
    const struct stack *stack; /* may be NULL */
    const char *name;          /* interned: a file, a symbol, a program; NULL where the stack says it all */
    enum subject subject;
    uint64_t resident_bytes; /* of which inferred_bytes came after the last measurement */
    uint64_t inferred_bytes;
    uint64_t requested_bytes, blocks;      /* 0 where nothing was asked for */
    uint64_t threads, threads_bytes;       /* how many in one process have a block each, and what such blocks hold */
    uint64_t fill_per_mille;               /* as in the holding of its largest part */
    uint64_t room_bytes;                   /* how much more can become resident without another call */
    uint64_t raw_bytes;                    /* resident_bytes before samples were fitted to the heap's measured size */
    bool is_sampled;                       /* mostly an estimate from samples */
    uint64_t pid;                          /* the process with the largest part, or 0 */
    uint64_t largest_bytes, processes;     /* that part, and how many processes have a like one */
    uint64_t minor_bytes, minor_processes; /* of the processes that have far less */

    /* For one that is shown under the line that was running while it grew. `stack` then ends with these frames. */
    const struct stack *during;
    const char *pool; /* the name that it had */

    const struct frame *caller; /* where its line has a row for each caller */
    uint64_t other_call_bytes;  /* of a sum: what came from other calls on its line than that of `stack` */
};

#define UNBOUNDED_ROOM_BYTES (UINT64_C(1) << 50)

typedef VECTOR(struct holder) holder_list;

uint64_t share_key(const struct holder *share);
uint64_t holder_key(const struct holder *holder);
uint64_t row_key(const struct holder *holder);

/* Sums the shares that have one key. A sum has the stack of its largest part. */
holder_list holders_group(const holder_list *shares, uint64_t (*key_of)(const struct holder *));

/* The holder with that key, or NULL. */
const struct holder *holders_find(const holder_list *list, uint64_t (*key_of)(const struct holder *), uint64_t key);

uint64_t holders_resident_bytes(const holder_list *holders);

/* Whether its stack does not say which line it is for: it is a pool's, or has no frame of the user's. A Python pool's
 * results come in whatever is running, and are known by their own stack. */
bool holder_lacks_line(const struct holder *holder);

/* The holder as it is shown if it grew while this stack was running; itself, where its own stack says as much. */
struct holder holder_under(const struct holder *holder, const struct stack *running);

/* The innermost Python frame of the highest rank, or NULL. */
const struct frame *holder_python_line(const struct holder *holder);

/* What its line called, as library_call gives it; NULL also for copies and for a holder with a name. */
const char *holder_call(const struct holder *holder);

/* What reports show as asked for. Samples can put that below what was measured in RAM, which cannot be. */
uint64_t holder_asked_bytes(const struct holder *holder);

/* Whether it is the pages that were written in a private mapping of a file. Only those are in RAM unasked for. */
bool holder_is_written_file(const struct holder *holder);

/* How many threads of a process have one block of it each, if that is most of it; else 0. */
uint64_t holder_threads(const struct holder *holder);

/* Whether processes that each have far less of it than the largest have much of it together. */
bool holder_has_long_tail(const struct holder *holder);

bool holder_is_import(const struct holder *holder);

/* Interned: "train.py:11 load", "copies of train.py:11 load", "/dev/shm/cache". */
const char *holder_label(const struct holder *holder);

/* The same, with the caller if the row is split by that: "utils.py:3 convert (from train.py:11)". */
const char *row_label(const struct holder *row);

/* A program fills what it asks for. A runtime's or an allocator's mapping is only a reserve. */
bool holder_will_be_filled(const struct holder *holder);

/* The word for the table's `fact` that says how the holder got its memory; or NULL. */
const char *holder_fact(const struct holder *holder);

/* For TRAIT_CACHE and TRAIT_GARBAGE. */
bool holder_has_trait(const struct holder *holder, const process_list *processes, enum trait trait);
