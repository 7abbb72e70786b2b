/* When to read, when to take a snapshot, and what to ask of the hooks. Pure arithmetic, with no clock of its own.
 *
 * One rule says when to take a snapshot. What is unseen, the bytes that a report would have to infer if the job ended
 * now, makes snapshots worth a share of the time. The share rises with the part of the job's memory that is unseen, and
 * with the risk that this level is lost: to the limit, or to a release that is under way. A snapshot is taken as soon
 * as its cost fits that share of the time since the last.
 *
 * New peaks are few, so that is all they need. A job can repeat any other change for ever, so those are also paid from
 * two budgets, of CPU time and of bytes in the trace.
 *
 * A job whose peak is far below its limit leaves time to catch up with it. Steps and waits are then longer, by a factor
 * called leisure, which looks and censuses use too. From half of the limit on it is 1, and also where only polls can
 * find a peak.
 */
#pragma once

#include "memtrace/base.h"

/* One figure that is held against a limit. */
struct gauge {
    uint64_t limit_bytes; /* 0: not in use */
    bool is_what_if;      /* nothing happens at the limit */
    uint64_t bytes, peak_bytes;
    uint64_t doubt_bytes;                         /* it may be this much higher, which only a snapshot can tell */
    uint64_t snapshot_bytes, snapshot_peak_bytes; /* at the last snapshot, and the most at any */
    uint64_t begun_bytes;                         /* the most that it was when that snapshot began */
    uint64_t trough_bytes;                        /* the least since the last snapshot */
    uint64_t step_us;                             /* how long it takes, at present, to rise by a fiftieth */
    uint64_t written_bytes, written_peak_bytes;   /* the same for readings in the trace */
};

enum { GAUGE_CGROUP, GAUGE_OWN, GAUGE_COUNT };

struct pacing {
    struct gauge gauges[GAUGE_COUNT];
    uint64_t now_us, snapshot_us, searched_us, written_us, rising_us; /* rising: the last new peak */
    uint64_t snapshot_cost_us, reading_cost_us, interval_us;
    int64_t cpu_credit_us, trace_credit_bytes;
    uint64_t wake_times; /* how many times as much the job asks for as it writes, roughly */
    double leisure;      /* how many times over the headroom holds the job's peak, from 1 to a few */
    bool is_moving, has_new_kill;
    bool has_silent_process; /* one has been seen whose peak no hook would announce, or no gauge show */
    bool was_urgent;         /* the cause of the last snapshot */
};

/* What the hooks are told; see struct ring. */
struct thresholds {
    uint64_t wake_bytes, urgent_bytes, spike_bytes;
    uint64_t headroom_bytes;
};

enum poll_cause { POLL_DUE, POLL_GROWTH, POLL_CHECKPOINT, POLL_URGENT };

struct pacing pacing_new(void);

/* Takes in a reading: one figure for each gauge. */
void pacing_observe(struct pacing *pacing, uint64_t now_us, const uint64_t bytes[GAUGE_COUNT]);

/* A step or a wait, made longer by the leisure. */
uint64_t pacing_at_leisure(const struct pacing *pacing, uint64_t amount);

/* What a change is held against: the use, or if that is less, a small job's that is well within the limit. */
uint64_t pacing_yardstick_bytes(const struct pacing *pacing, uint64_t used_bytes);

bool pacing_wants_snapshot(const struct pacing *pacing, enum poll_cause cause);

/* Before a snapshot, and after the reading that follows it. What came in between has not been seen. */
void pacing_begin_snapshot(struct pacing *pacing);
void pacing_note_snapshot(struct pacing *pacing);

/* Whether to seek untraced processes now. Snapshots do that too, but without a cgroup's figure, nothing else would
 * call for one while such a process grows. */
bool pacing_take_search(struct pacing *pacing);

/* The way up to a kill uses up the budget of time, and what the job runs next may be killed too. This renews it. */
void pacing_note_kill(struct pacing *pacing);

/* Whether a peak of the last second is well above every snapshot, and whether the last reading set a peak. */
bool pacing_is_above_snapshots(const struct pacing *pacing);
bool pacing_is_at_new_peak(const struct pacing *pacing);

bool pacing_wants_reading_written(const struct pacing *pacing);
void pacing_note_written(struct pacing *pacing, uint64_t trace_bytes);

/* Pays for records other than readings and snapshots. */
void pacing_charge_trace(struct pacing *pacing, uint64_t trace_bytes);

/* Charges a poll's CPU time, and returns how long to wait for the next. */
uint64_t pacing_finish_poll(struct pacing *pacing, uint64_t cost_us, bool took_snapshot, enum poll_cause cause);

/* What the job has asked for since the last poll, and what it has gained. */
void pacing_note_requests(struct pacing *pacing, uint64_t asked_bytes, uint64_t gained_bytes, enum poll_cause cause);

struct thresholds pacing_thresholds(const struct pacing *pacing);
