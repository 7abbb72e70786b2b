/* The ring through which one process image tells the recorder what it does.
 *
 * The ring is a sealed memfd: a `struct ring`, then a power of two of 64-bit words. Any thread writes, without a lock:
 * it reserves words by advancing `head`, stores the event's first word with EVENT_PENDING, fills in the rest, and
 * stores the first word again without the flag. The recorder zeroes what it has read before it advances `tail`.
 *
 * The job can write anything here, so the recorder trusts none of it. The layout is private to one build: RING_VERSION
 * keeps apart a library and a recorder that differ.
 */
#pragma once

#include <stdatomic.h>

#include "memtrace/marks.h"

#define RING_VERSION 5
#define RING_FILE_NAME "memtrace-ring"

#define LONGEST_HOLD_NS (20 * SECOND_NS)  /* for the verdict on a long trace; within Slurm's 30 s before SIGKILL */
#define UNSEEN_PEAK_SPIKE_BYTES (2 * MIB) /* spike_bytes while use is above every snapshot */
#define DEFAULT_SAMPLE_BYTES (512 * KIB)  /* a holder of 50 MiB in small blocks is known to 10% */
#define WIDEST_SAMPLE_BYTES (8 * MIB)    /* each of glibc's heaps of 64 MiB must have a sample, to be known as a heap */
#define FREQUENT_SAMPLE_BYTES (16 * KIB) /* with a smaller gap, it pays to spend memory on speed */
#define EXACT_BLOCK_BYTES MIB            /* blocks from this size on are always recorded */

enum {
    MAX_STACK_FRAMES = 192,    /* a framework's deepest stacks, down to the user's code */
    MAX_EVENT_WORDS = 1024,    /* holds a whole stack, or a path of PATH_MAX */
    OBJECT_PIECE_BYTES = 4000, /* fits a record, at one number for each byte */
    RING_PREFETCH_WORDS = 64,  /* about ten events ahead */
    REPEAT_ROUNDS = 512, /* of a block that is freed and allocated again at once, one round in this many is sent */
};

enum ring_state { RING_OPEN, RING_CLOSED };

struct ring {
    /* Written by the process. */
    _Alignas(64) _Atomic uint64_t head; /* words reserved */
    _Atomic int64_t grown_bytes;        /* allocated less freed since the recorder's last reading, roughly */
    _Atomic uint64_t lost_events;
    _Atomic uint32_t asked;    /* checkpoints asked for */
    _Atomic uint32_t doorbell; /* set while a wake-up signal is under way */
    _Atomic uint32_t waiter;   /* the id of the last thread that began to wait for the recorder, while it waits */

    /* Set by either, and cleared by the recorder: no launcher waits for the trace, so the process does as it exits. */
    _Atomic uint32_t is_held; /* a futex */

    /* Written by the recorder. */
    _Alignas(64) _Atomic uint64_t tail; /* words read */
    _Atomic uint32_t answered;          /* checkpoints done; a futex */
    _Atomic uint32_t state;
    _Atomic int32_t recorder_pid; /* 0 until adopted, and across pid namespaces */
    _Atomic uint64_t heartbeat_ns;
    _Atomic uint64_t wake_bytes;       /* growth that is worth a reading */
    _Atomic uint64_t urgent_bytes;     /* growth that must reach the file before the call returns */
    _Atomic uint64_t spike_bytes;      /* a block this large may have set a peak that no reading saw */
    _Atomic uint32_t sample_bytes;     /* a gap that is narrow enough for this heap, unless the user has chosen one */
    _Atomic uint32_t kept_frames;      /* of each kind, in the stack of a small block; 0 for all */
    _Atomic uint32_t is_commit_strict; /* vm.overcommit_memory is 2, so any call may be refused */

    /* Written by the process: see marks.h. */
    _Alignas(64) _Atomic uint64_t mark_count;
    struct mark_event latest_marks[MARK_SLOTS];

    _Alignas(64) _Atomic uint64_t words[];
};

/* The other end has written these words from its own core, so they are fetched well before they are needed. */
static inline void ring_claim_line(const void *words)
{
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(words));
#else
    __builtin_prefetch(words, 1);
#endif
}

/* An event's first word: its length in words, its type and its flags. */
#define EVENT_PENDING (UINT64_C(1) << 63)

static inline uint64_t event_head(unsigned type, unsigned flags, size_t words)
{
    return (uint64_t)words | (uint64_t)type << 16 | (uint64_t)flags << 32;
}

static inline size_t event_words(uint64_t head)
{
    return head & 0xffff;
}

static inline unsigned event_type(uint64_t head)
{
    return (head >> 16) & 0xffff;
}

static inline unsigned event_flags(uint64_t head)
{
    return (head >> 32) & 0xffff;
}

enum event_type {
    EVENT_ALLOCATE = 1, /* block_event: malloc and its relatives */
    EVENT_FREE,         /* range_event, without a size */
    EVENT_MAP,          /* block_event: a mapping or a move of the break; replaces what it overlaps */
    EVENT_UNMAP,        /* range_event */
    EVENT_PIN,          /* block_event: pinned memory, which takes precedence over blocks and mappings */
    EVENT_UNPIN,        /* range_event, without a size */
    EVENT_RESTORE,      /* range_event: the call that released this address failed, so the block stays */
    EVENT_REMAP,  /* range_event: mremap is about to get this address. With BLOCK_RESIZED, by realloc to this size */
    EVENT_INTENT, /* block_event, whose address names the thread: a call that may fill a block before it returns */
    EVENT_INTENT_END,  /* range_event, with that address */
    EVENT_REFUSAL,     /* refusal_event */
    EVENT_MODULE,      /* definition_event, then the path and the build id in hex */
    EVENT_CODE,        /* definition_event, then an interpreted function's name and file */
    EVENT_STACK,       /* definition_event, then stack_frames, innermost first */
    EVENT_FORK,        /* process_event: `value` is the token that the child will present */
    EVENT_FORK_FAILED, /* process_event */
    EVENT_EXEC,        /* process_event: `value` is 1 before the call and 0 once it has failed */
    EVENT_EXIT,        /* process_event */
    EVENT_CHILD_END,   /* process_event: `value` is the child's pid */
    EVENT_NOTE,        /* process_event: `value` is an enum note_code */
    EVENT_OPENMP,      /* process_event: `value` is a worker's stack size, and `status` the record's reports_faults */
    EVENT_MARK,        /* mark_event */
    EVENT_RUNNING,     /* running_event, then the interpreted stack_frames, innermost first */
    EVENT_HEAP,        /* process_event: `value` is the bytes that have survived a collection of the whole heap */
    EVENT_OBJECT,      /* object_event, then that piece of the file */
};

enum event_flag {
    BLOCK_URGENT = 1 << 0,      /* the caller waits until this event is in the file */
    BLOCK_BREAK = 1 << 1,       /* brk or sbrk */
    BLOCK_ALLOCATOR = 1 << 2,   /* made by the process's malloc, to be cut into blocks */
    BLOCK_RESERVED = 1 << 3,    /* address space only: PROT_NONE */
    BLOCK_SHARED = 1 << 4,      /* MAP_SHARED */
    BLOCK_FILE = 1 << 5,        /* backed by a file or a device */
    BLOCK_PINNED = 1 << 6,      /* made by a call that pins memory */
    BLOCK_MAPPING = 1 << 7,     /* a refusal or an intent that concerns a mapping */
    BLOCK_NO_ADDRESS = 1 << 8,  /* pinned memory whose `address` is a handle, so that it cannot be measured */
    BLOCK_RESIZED = 1 << 9,     /* a block that has the pages of another; or the free of that other, sent late */
    STACK_CUT = 1 << 10,        /* EVENT_STACK: the walk did not reach the outermost frame */
    BLOCK_OURS = STACK_CUT,     /* EVENT_MAP: one of the library's own tables */
    BLOCK_REPEATED = 1 << 11,   /* it stands for REPEAT_ROUNDS calls */
    BLOCK_HUGE_PAGES = 1 << 14, /* EVENT_REFUSAL: of pages from the node's pool of huge ones */
    BLOCK_THREAD = 1 << 15,     /* EVENT_REFUSAL: of a new thread, with the size of its stack */
};

struct range_event {
    uint64_t head, time_ns, address, size;
};

union block_detail {
    uint64_t old_address; /* after mremap */
    struct {
        uint32_t footprint; /* the size with the allocator's rounding and header */
        uint32_t gap_bytes; /* the mean gap with which it was drawn */
    } sample;
    uint64_t thread; /* of a large heap block: a number that counts the process's threads */
};

struct block_event {
    uint64_t head, time_ns, address, size;
    uint64_t stack_key;
    union block_detail detail;
};

struct refusal_event {
    uint64_t head, time_ns, size, stack_key;
    uint64_t error; /* errno, or the GPU runtime's code for pinned memory */
    uint64_t address_limit, data_limit;
};

/* Modules, functions and stacks are named by a hash of their content, which is the same in every process. */
struct definition_event {
    uint64_t head, key;
    union {
        uint64_t load_address; /* of a module */
        uint64_t language;     /* of a function: an enum frame_language */
    };
};

/* A piece of the ELF file that describes a module of generated code. */
struct object_event {
    uint64_t head, key, file_bytes, offset;
};

/* The thread of an interpreter that the recorder cannot read. */
struct running_event {
    uint64_t head, time_ns, thread;
    uint64_t unchanged_frames; /* outer ones that are in the same call as at the last event */
};

struct stack_frame {
    uint64_t owner_key; /* a module's or a function's key; 0 for code outside any module */
    uint64_t position;  /* an address in the module's file, within the call; or a line */
};

struct process_event {
    uint64_t head, time_ns, value;
    uint64_t status; /* as wait gives it */
    uint64_t peak_rss_bytes;
};
