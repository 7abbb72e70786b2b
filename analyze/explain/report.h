/* The one model of a run. Findings are functions of it, and renderers only print it. */
#pragma once

#include "explain/keepers.h"
#include "ledger/ledger.h"
#include "ledger/timeline.h"
#include "ledger/writers.h"
#include "run/early_signal.h"
#include "run/outcome.h"
#include "run/usage_series.h"

/* What the user asks of a trace. All zeroes is the usual report. */
struct question {
    uint64_t limit_bytes;
    bool has_time;
    uint64_t time_us;
    uint64_t pid;
    size_t moments;   /* about how many the timeline should have; 0 for the default */
    bool draws_dead;  /* of several traces, each of a run that died keeps a coarse timeline */
    bool is_skimming; /* only the conclusions are wanted, and a run that completed needs few moments for them */
};

struct crossing {
    bool is_found, is_inferred, is_refusal;
    bool is_guess;        /* inferred, and from so little that it may well have been another holder */
    const char *rival;    /* interned: the label of the next likeliest, if it is a guess; or NULL */
    uint64_t open_bytes;  /* what the holder is known to have been about to write */
    struct holder holder; /* summed over the processes */
    struct holder share;  /* in the process whose memory grew */
    uint64_t time_us;
    uint64_t block_bytes;           /* the refused or the newest block, if it is known */
    uint64_t error;                 /* of a refusal: errno, or for pinned memory the GPU runtime's code */
    bool is_resized;                /* that block grew out of an earlier one */
    const struct stack *written_by; /* what took the last page faults in it; NULL if that is not known */
    struct holder mapper;           /* at ulimit -v: whose files and reserves took most address space, as requested */
};

/* What the advised figure rests on. */
enum basis { BASIS_MEASURED, BASIS_REQUEST, BASIS_PROJECTION, BASIS_GUESS };

/* What shows that a stopped job needs more than it had. */
enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_BLOCK,
    EVIDENCE_LATER_KILL,
    EVIDENCE_INPUT,
    EVIDENCE_WORKERS,
    EVIDENCE_SETTING
};

struct advice {
    uint64_t mem_bytes;  /* 0 where no figure can be derived */
    uint64_t need_bytes; /* as far as there is evidence, before the margin */
    bool is_lower_bound;
    enum basis basis;
    enum evidence evidence;
    const char *subject; /* interned: the later holder, or the input file */
    uint64_t figure;     /* when that holder was killed, the percentage of the file that was read, or the workers */
    const char *endless; /* interned: what grew with no known end, if that is why there is no figure */
};

/* What the report says of the job as a whole. */
enum verdict {
    VERDICT_KILLED,          /* by the kernel, for want of memory */
    VERDICT_REFUSED,         /* an allocation failed, and then the job did */
    VERDICT_PROBABLY_KILLED, /* it looks like that, and no counter confirms it */
    VERDICT_SAID_SO,         /* its last words were that it got no memory */
    VERDICT_OWN_LIMIT,       /* or that it had reached a limit of its own */
    VERDICT_GPU_MEMORY,      /* or that the GPU had none */
    VERDICT_MAPPINGS,        /* it had as many as the kernel allows */
    VERDICT_STACK_OVERFLOW,
    VERDICT_STALLED,       /* it was thrashing at its limit when it ended */
    VERDICT_OVER_REQUEST,  /* ended by the scheduler's own polling */
    VERDICT_OVER_LIMIT,    /* passed a limit that nothing enforced */
    VERDICT_STOPPED_EARLY, /* at the signal that --signal sent it */
    VERDICT_NOT_MEMORY,
    VERDICT_FAILED,
    VERDICT_COMPLETED,
    VERDICT_RUNNING,
    VERDICT_INCOMPLETE,
    VERDICT_ENDED, /* under --attach, in a way that could not be seen */
};

/* What is known of a job that ended badly with no sign of a shortage. */
enum failure {
    FAILURE_NONE,      /* it did not, or there is such a sign */
    FAILURE_CANCELLED, /* by the scheduler, for a reason that is known */
    FAILURE_CANCELLED_NEAR_LIMIT,
    FAILURE_STOPPED_FROM_OUTSIDE,
    FAILURE_ELSEWHERE, /* in tasks that this trace has not seen */
    FAILURE_SHM_FULL,
    FAILURE_NEAR_LIMIT,
    FAILURE_THREAD,       /* it said that it could not start one, and the cause is not known */
    FAILURE_OUT_OF_SIGHT, /* neither a limit nor a count of kills could be seen */
    FAILURE_NOT_MEMORY,
};

/* Which moment the report is about. */
enum focus { FOCUS_PEAK, FOCUS_KILL, FOCUS_REFUSAL, FOCUS_END };

typedef VECTOR(const char *) note_list;

struct report {
    struct question question;
    struct facts facts;
    struct outcome outcome;
    enum cancellation cancellation;
    struct early_signal early_signal;
    struct limit limit;
    struct usage_series usage;
    struct ledger peak;
    enum focus focus;
    struct ledger ledger; /* at the focus */
    struct ledger shown;  /* the same, unless --at or --pid ask for another. No conclusion rests on it */
    bool shows_other_time;
    struct crossing crossing;
    struct crossing stop; /* at the kill or the refusal; the crossing differs if it is that of a what-if limit */
    struct crossing next; /* of a running job: what grew last */
    VECTOR(struct crossing) later_stops; /* at the next few kills */
    struct timeline timeline;
    struct growth growth;
    struct keepers keepers;
    struct rounds_seen rounds;
    writer_list writers;                   /* at the end, the kill or the refusal */
    const struct stack *growth_written_by; /* of the growth's row; may be NULL */
    struct table splits;                   /* of the rows in all its ledgers */
    thread_list executing;                 /* last before the crossing, else at the peak */
    uint64_t spike_us;                     /* how long use stayed near the peak */
    uint64_t last_rss_bytes;               /* at the end, summed over processes as Slurm's polling does */
    struct advice advice;
    enum verdict verdict;
    enum failure failure;
    uint64_t attempts;     /* of its job, as far as the traces that were read with it show */
    bool is_set_too_high;  /* a program's own setting lets it take more than the limit has room for */
    note_list notes;       /* what limits the report */
    note_list small_notes; /* and what it could have said besides; nothing that it says is in doubt */
};

void report_free(struct report *report);

/* Frees what the third pass made. */
void report_forget_moments(struct report *report);

/* Frees what reports share: strings, stacks and open binaries. No report may be left. */
void reports_release(void);

/* The scheduler's name for the node, or else the host's. */
const char *report_host(const struct report *report);

/* Whether memory stopped the job, or would have under the limit that the report is about. */
bool report_has_hit_limit(const struct report *report);

/* Whether the job hit its limit or came close. */
bool report_is_pressed(const struct report *report);

/* Whether the kill is one at which use had reached the report's limit. */
bool report_kill_is_at_limit(const struct report *report);

/* The time that is shown. A ledger that is as large as the peak's carries the peak's time, which may be earlier. */
uint64_t report_shown_us(const struct report *report);

/* With next to no headroom a job stalls on page faults for its own code, and that is no end of its growth or its
 * reading. Returns when the stall that lasts until this time began. */
uint64_t report_stalled_at_us(const struct report *report, uint64_t until_us);

/* Whether the job has growth with no end. */
bool report_leaks(const struct report *report);

/* The ledger's row of the crossing that stopped the job, or the call that was refused; else NULL. */
const struct holder *report_stopping_row(const struct report *report);

/* By how many bytes a second a running job's use is rising; 0 if it is not. */
uint64_t report_present_rate(const struct report *report);

/* The latest process with that pid, or NULL. */
const struct process *report_process(const struct report *report, uint64_t pid);
