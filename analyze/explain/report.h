/* The one model of a run. Findings are functions of it, and renderers only print it. */
#pragma once

#include "explain/growth.h"
#include "ledger/ledger.h"
#include "ledger/timeline.h"
#include "run/outcome.h"
#include "run/usage_series.h"

/* What the user asks of a trace. All zeroes is the usual report. */
struct question {
    uint64_t limit_bytes;
    bool has_time;
    uint64_t time_us;
    uint64_t pid;
    size_t moments; /* about how many the timeline should have; 0 for the default */
};

struct crossing {
    bool is_found, is_inferred, is_refusal;
    struct holder holder; /* summed over the processes */
    struct holder share;  /* in the process whose memory grew */
    uint64_t time_us;
    uint64_t block_bytes; /* the refused or the newest block, if it is known */
    uint64_t error;       /* of a refusal: errno, or for pinned memory the GPU runtime's code */
    bool is_resized;      /* that block grew out of an earlier one */
};

struct advice {
    uint64_t mem_bytes;  /* 0 where no figure can be derived */
    uint64_t need_bytes; /* before the margin */
    bool is_lower_bound;
    const char *endless; /* interned: what grew with no known end, if that is why there is no figure */
};

struct finding {
    const char *id, *message;
    unsigned rank;  /* enum finding_rank */
    uint64_t bytes; /* how much memory it is about */
};

/* Which moment the report's table of holders shows. */
enum focus { FOCUS_PEAK, FOCUS_KILL, FOCUS_REFUSAL, FOCUS_END, FOCUS_TIME };

struct report {
    struct question question;
    struct facts facts;
    struct outcome outcome;
    struct limit limit;
    struct usage_series usage;
    struct ledger peak;
    enum focus focus;
    struct ledger ledger; /* at the focus; with --pid, of that process alone */
    struct crossing crossing;
    struct crossing stop; /* at the kill or the refusal; the crossing differs if it is that of a what-if limit */
    VECTOR(struct crossing) later_stops; /* at the next few kills */
    struct timeline timeline;
    struct steady_growth growth;
    uint64_t spike_us;       /* how long use stayed above four fifths of the peak, around it */
    uint64_t last_rss_bytes; /* at the end, summed over processes as Slurm's polling does */
    struct advice advice;
    VECTOR(struct finding) findings; /* most important first */
    VECTOR(const char *) notes;      /* what limits the report */
};

void report_free(struct report *report);

/* Frees what reports share: strings, stacks and open binaries. No report may be left. */
void reports_release(void);

/* The scheduler's name for the node, or else the host's. */
const char *report_host(const struct report *report);

/* Whether memory stopped the job, or would have under the limit that the report is about. */
bool report_has_hit_limit(const struct report *report);

/* Whether the kill is one at which use had reached the report's limit. */
bool report_kill_is_at_limit(const struct report *report);

/* The time of the focus. Its ledger, if it is as large as the peak's, carries the peak's time, which may be earlier. */
uint64_t report_focus_us(const struct report *report);

/* By how many bytes a second a running job's use is rising; 0 if it is not. */
uint64_t report_present_rate(const struct report *report);

/* The latest process with that pid, or NULL. */
const struct process *report_process(const struct report *report, uint64_t pid);
