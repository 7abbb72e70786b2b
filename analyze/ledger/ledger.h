/* Who holds the memory at one moment. */
#pragma once

#include "symbols/stacks.h"

enum {
    MOST_PERCENT = 50,   /* a part that outweighs all the rest */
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
    SUBJECT_PAGE_TABLES,
    SUBJECT_SOCKETS,
    SUBJECT_SLAB,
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
    uint64_t requested_bytes, blocks;  /* 0 where nothing was asked for */
    uint64_t room_bytes;               /* how much more can become resident without another call */
    uint64_t raw_bytes;                /* resident_bytes before samples were fitted to the heap's measured size */
    bool is_sampled;                   /* mostly an estimate from samples */
    uint64_t pid;                      /* the process with the largest part, or 0 */
    uint64_t largest_bytes, processes; /* that part, and how many processes have a like one */
};

#define UNBOUNDED_ROOM_BYTES (UINT64_C(1) << 50)

typedef VECTOR(struct holder) holder_list;

/* The three lists hold the same bytes, each sorted with the largest first. */
struct ledger {
    uint64_t time_us, bytes;
    holder_list shares;  /* one for each kind, stack and process */
    holder_list holders; /* one for each kind and stack */
    holder_list rows;    /* holders that differ only below or above their lead frame are one row */
    int64_t unexplained_bytes;
    uint64_t drift_bytes;             /* how much use rose while the holders were being measured */
    uint64_t cache_bytes, swap_bytes; /* beside `bytes`, not part of them */
};

uint64_t share_key(const struct holder *share);
uint64_t holder_key(const struct holder *holder);
uint64_t row_key(const struct holder *holder);

/* Sums the shares that have one key. A sum has the stack of its largest part. */
holder_list holders_group(const holder_list *shares, uint64_t (*key_of)(const struct holder *));

/* The holder with that key, or NULL. */
const struct holder *holders_find(const holder_list *list, uint64_t (*key_of)(const struct holder *), uint64_t key);

/* Derives everything else from the shares and `bytes`. */
void ledger_settle(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
struct ledger ledger_copy(const struct ledger *ledger);

uint64_t holders_resident_bytes(const holder_list *holders);
uint64_t ledger_kind_bytes(const struct ledger *ledger, enum kind kind);

/* The largest row of that kind, or NULL. */
const struct holder *ledger_largest(const struct ledger *ledger, enum kind kind);

/* Interned: "train.py:11 load", "copies of train.py:11 load", "/dev/shm/cache". */
const char *holder_label(const struct holder *holder);
