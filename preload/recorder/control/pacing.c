#include "recorder/control/pacing.h"

#include <math.h>

#include "memtrace/ring.h"

#define FASTEST_FILL_BYTES_PER_US (8 * KIB) /* 8 GB/s: several threads, or huge pages */
#define YOUNG_US (10 * SECOND_US)
#define SHORTEST_RATE_US (2 * MILLISECOND_US)
#define SMALL_JOB_BYTES (64 * MIB) /* an interpreter and its libraries, whose every step need not be seen */
#define RISING_US (50 * MILLISECOND_US)
#define STEADY_POLL_US (100 * MILLISECOND_US) /* unless readings are so slow that the budget asks for more */
#define LONGEST_GAP_US (30 * SECOND_US)       /* between snapshots, where readings use up the budgets */

/* Shares of the time that snapshots are worth. */
#define CHANGE_WORTH 0.2 /* when all of the memory is unseen, and less in proportion */
#define KILL_RISK 0.5    /* when the unseen step is as large as the headroom, so that the next would be the last */
#define LEVEL_RISK 0.05  /* when a rise has stopped, and may be the peak */

enum {
    MOST_LEISURE = 4,  /* a job below a fifth of its limit still gets a chart and a trend */
    CPU_SHARE = 250,   /* one part in this many */
    LEVEL_SHARE = 10,  /* of the use: a slow rise seems to stop at every poll, so a smaller one is worth less */
    LEVEL_COSTS = 20,  /* times a snapshot's cost: a shorter pause is not worth one, as most rises go on */
    STRIDE_SHARE = 6,  /* of the use, or of the headroom if that is less */
    CHANGE_SHARE = 25, /* of the use: a smaller change below the peak does not show in a chart */
    AGE_TIMES = 3, /* whatever the leisure, a job gets a snapshot before it is so many times as old as at the last */
    MOST_WAKE_TIMES = 256, /* for a job that writes one page of each MiB that it asks for */
    MOST_CPU_CREDIT_US = 10000,
    MOST_CPU_DEBT_US = 20000,
    TRACE_BYTES_PER_SECOND = 1000, /* before compression */
    MOST_TRACE_CREDIT_BYTES = 256 << 10,
    MOST_TRACE_DEBT_BYTES = 16 << 10,
};

#define GAUGE_FOR_EACH(item, pacing)                                                                                   \
    for (__typeof__ (&(pacing)->gauges[0])(item) = (pacing)->gauges; (item) < (pacing)->gauges + GAUGE_COUNT;          \
         (item)++)                                                                                                     \
        if ((item)->limit_bytes)

struct pacing pacing_new(void)
{
    return (struct pacing){.cpu_credit_us = MOST_CPU_CREDIT_US,
                           .trace_credit_bytes = MOST_TRACE_CREDIT_BYTES,
                           .wake_times = 1,
                           .leisure = 1};
}

static int64_t settle(int64_t credit, int64_t change, int64_t most_debt, int64_t most_credit)
{
    credit += change;
    return credit < -most_debt ? -most_debt : credit > most_credit ? most_credit : credit;
}

static double part_of(uint64_t part, uint64_t whole)
{
    return part >= whole ? 1 : (double)part / (double)whole;
}

/* The least change that counts. */
static uint64_t grain_of(const struct gauge *gauge)
{
    return 256 * KIB + gauge->bytes / 400;
}

/* Once a what-if limit has been crossed, there is nothing left to approach. */
static uint64_t headroom_of(const struct gauge *gauge)
{
    bool is_past = gauge->is_what_if && gauge->snapshot_peak_bytes > gauge->limit_bytes;
    return is_past ? UINT64_MAX / 2 : excess(gauge->limit_bytes, gauge->bytes);
}

static uint64_t least_headroom(const struct pacing *pacing)
{
    uint64_t least = UINT64_MAX / 2;
    GAUGE_FOR_EACH (gauge, pacing)
        least = min_u64(least, headroom_of(gauge));
    return least;
}

static double leisure_of(const struct pacing *pacing)
{
    double leisure = pacing->has_silent_process ? 1 : MOST_LEISURE;
    GAUGE_FOR_EACH (gauge, pacing) {
        uint64_t most_bytes = max_u64(gauge->peak_bytes, gauge->bytes + gauge->doubt_bytes);
        leisure = fmin(leisure, (double)excess(gauge->limit_bytes, most_bytes) / (double)(most_bytes + 1));
    }
    return fmax(leisure, 1);
}

uint64_t pacing_at_leisure(const struct pacing *pacing, uint64_t amount)
{
    return (uint64_t)((double)amount * pacing->leisure);
}

uint64_t pacing_yardstick_bytes(const struct pacing *pacing, uint64_t used_bytes)
{
    return max_u64(used_bytes, min_u64(SMALL_JOB_BYTES, least_headroom(pacing) / MOST_LEISURE));
}

void pacing_observe(struct pacing *pacing, uint64_t now_us, const uint64_t bytes[GAUGE_COUNT])
{
    int64_t earned_us = (int64_t)(now_us / CPU_SHARE - pacing->now_us / CPU_SHARE);
    int64_t earned_bytes = (int64_t)(scale(now_us, TRACE_BYTES_PER_SECOND, SECOND_US) -
                                     scale(pacing->now_us, TRACE_BYTES_PER_SECOND, SECOND_US));
    pacing->cpu_credit_us = settle(pacing->cpu_credit_us, earned_us, MOST_CPU_DEBT_US, MOST_CPU_CREDIT_US);
    pacing->trace_credit_bytes =
        settle(pacing->trace_credit_bytes, earned_bytes, MOST_TRACE_DEBT_BYTES, MOST_TRACE_CREDIT_BYTES);
    uint64_t since_us = now_us - pacing->now_us;
    pacing->now_us = now_us;
    pacing->is_moving = false;
    GAUGE_FOR_EACH (gauge, pacing) {
        uint64_t value = bytes[gauge - pacing->gauges];
        pacing->is_moving |= distance(value, gauge->bytes) > grain_of(gauge);
        if (since_us >= SHORTEST_RATE_US) /* the readings around a snapshot are too close to tell */
            gauge->step_us = scale(since_us, 2 * MIB + value / 50, max_u64(excess(value, gauge->bytes), 1));
        if (value + gauge->doubt_bytes > gauge->written_peak_bytes + grain_of(gauge))
            pacing->rising_us = now_us;
        gauge->bytes = value;
        gauge->trough_bytes = min_u64(gauge->trough_bytes, value);
        gauge->peak_bytes = max_u64(gauge->peak_bytes, value);
    }
    pacing->leisure = leisure_of(pacing);
}

/* How likely it is that a level which lies `unseen_bytes` above the snapshots is lost before the next poll. */
static double risk_of(const struct pacing *pacing, const struct gauge *gauge, uint64_t unseen_bytes, bool is_peak,
                      enum poll_cause cause)
{
    if (gauge->is_what_if && gauge->bytes > gauge->limit_bytes && gauge->snapshot_peak_bytes <= gauge->limit_bytes)
        return 1;
    double risk = KILL_RISK * part_of(unseen_bytes, excess(headroom_of(gauge), gauge->doubt_bytes));
    uint64_t pause_us = max_u64(RISING_US / 2, LEVEL_COSTS * pacing->snapshot_cost_us);
    bool has_levelled = !pacing->is_moving && pacing->now_us - pacing->rising_us >= pause_us;
    if (is_peak && cause >= POLL_CHECKPOINT)
        return 1;
    uint64_t level_bytes = pacing_at_leisure(pacing, pacing_yardstick_bytes(pacing, gauge->bytes) / LEVEL_SHARE);
    return fmax(risk, is_peak && has_levelled ? LEVEL_RISK * part_of(unseen_bytes, level_bytes) : 0);
}

/* The share of the time that snapshots are worth at present. */
static double worth_of(const struct pacing *pacing, const struct gauge *gauge, uint64_t unseen_bytes, bool is_peak,
                       enum poll_cause cause)
{
    if (unseen_bytes <= pacing_at_leisure(pacing, grain_of(gauge)))
        return 0;
    /* Far from a limit, a rise is followed in strides, since a short step of it can be inferred well. Any other change
     * there is only for the chart. */
    uint64_t whole_bytes = pacing_yardstick_bytes(pacing, gauge->bytes);
    uint64_t stride_bytes = pacing_at_leisure(pacing, min_u64(whole_bytes, headroom_of(gauge)) / STRIDE_SHARE);
    double change = is_peak ? part_of(unseen_bytes, gauge->bytes) * part_of(unseen_bytes, stride_bytes)
                            : part_of(unseen_bytes, whole_bytes) / (pacing->leisure * pacing->leisure);
    return fmin(CHANGE_WORTH * change + risk_of(pacing, gauge, unseen_bytes, is_peak, cause), 1);
}

static bool has_rested(const struct pacing *pacing, double worth)
{
    uint64_t since_us = pacing->now_us - pacing->snapshot_us;
    return worth > 0 && worth * (double)(since_us + pacing->snapshot_cost_us) >= (double)pacing->snapshot_cost_us;
}

/* The more a snapshot is worth, the further it may overdraw the budgets. */
static bool has_credit(const struct pacing *pacing, double worth)
{
    double debt = fmax(worth - CHANGE_WORTH, 0);
    return (double)pacing->cpu_credit_us > -debt * MOST_CPU_DEBT_US &&
           (double)pacing->trace_credit_bytes > -debt * MOST_TRACE_DEBT_BYTES;
}

static uint64_t stale_after_us(const struct pacing *pacing)
{
    return clamp_u64(pacing->now_us / 32, 50 * MILLISECOND_US, 10 * SECOND_US);
}

bool pacing_take_search(struct pacing *pacing)
{
    bool is_due = !pacing->gauges[GAUGE_CGROUP].limit_bytes && pacing->cpu_credit_us > -MOST_CPU_DEBT_US / 2 &&
                  pacing->now_us - max_u64(pacing->snapshot_us, pacing->searched_us) > stale_after_us(pacing);
    pacing->searched_us = is_due ? pacing->now_us : pacing->searched_us;
    return is_due;
}

/* Holders also change where use does not: with time, and when a block is asked for that may be the last. */
static uint64_t changed_bytes(const struct pacing *pacing, const struct gauge *gauge, enum poll_cause cause)
{
    uint64_t bytes = max_u64(distance(gauge->bytes, gauge->snapshot_bytes), gauge->bytes - gauge->trough_bytes);
    if (cause == POLL_URGENT)
        return max_u64(gauge->limit_bytes, gauge->bytes);
    if (pacing->now_us - pacing->snapshot_us > stale_after_us(pacing))
        return max_u64(bytes, 2 * pacing_at_leisure(pacing, grain_of(gauge)) + gauge->bytes / CHANGE_SHARE);
    bytes += gauge->doubt_bytes;
    return bytes > 4 * grain_of(gauge) + min_u64(gauge->bytes / CHANGE_SHARE, headroom_of(gauge)) ? bytes : 0;
}

bool pacing_wants_snapshot(const struct pacing *pacing, enum poll_cause cause)
{
    /* Some memory moves no gauge, as explicit huge pages do not. */
    bool wanted = !pacing->snapshot_us || (pacing->now_us > AGE_TIMES * pacing->snapshot_us + stale_after_us(pacing) &&
                                           pacing->cpu_credit_us > 0);
    GAUGE_FOR_EACH (gauge, pacing) {
        uint64_t new_bytes = excess(gauge->bytes + gauge->doubt_bytes, gauge->snapshot_peak_bytes);
        double of_peak = worth_of(pacing, gauge, new_bytes, true, cause),
               of_change = worth_of(pacing, gauge, changed_bytes(pacing, gauge, cause), false, cause);
        /* A request that may be the last is owed a snapshot. Only a run of them is held to the budgets. */
        if (!has_credit(pacing, of_change) && (cause != POLL_URGENT || pacing->was_urgent))
            of_change = pacing->now_us - pacing->snapshot_us > LONGEST_GAP_US ? 1.0 / CPU_SHARE : 0;
        wanted |= has_rested(pacing, fmax(of_peak, of_change));
    }
    return wanted;
}

void pacing_begin_snapshot(struct pacing *pacing)
{
    GAUGE_FOR_EACH (gauge, pacing)
        gauge->begun_bytes = gauge->bytes + gauge->doubt_bytes;
}

void pacing_note_snapshot(struct pacing *pacing)
{
    pacing->snapshot_us = max_u64(pacing->now_us, 1);
    GAUGE_FOR_EACH (gauge, pacing) {
        gauge->snapshot_bytes = gauge->trough_bytes = gauge->bytes;
        gauge->snapshot_peak_bytes = max_u64(gauge->snapshot_peak_bytes, min_u64(gauge->begun_bytes, gauge->bytes));
        gauge->doubt_bytes = 0;
    }
}

void pacing_note_kill(struct pacing *pacing)
{
    pacing->cpu_credit_us = MOST_CPU_CREDIT_US;
    pacing->has_new_kill = true;
}

bool pacing_is_above_snapshots(const struct pacing *pacing)
{
    bool is_above = false;
    GAUGE_FOR_EACH (gauge, pacing)
        is_above |= gauge->peak_bytes > gauge->snapshot_peak_bytes + 2 * grain_of(gauge) + gauge->peak_bytes / 100;
    return is_above && pacing->now_us - pacing->rising_us < SECOND_US;
}

bool pacing_is_at_new_peak(const struct pacing *pacing)
{
    return pacing->rising_us == pacing->now_us;
}

bool pacing_wants_reading_written(const struct pacing *pacing)
{
    uint64_t since_us = pacing->now_us - pacing->written_us;
    uint64_t rise_end_us = pacing->rising_us + RISING_US;
    bool wanted = since_us >= SECOND_US,
         has_rise_ended = pacing->written_us < rise_end_us && rise_end_us <= pacing->now_us;
    GAUGE_FOR_EACH (gauge, pacing) {
        uint64_t moved = distance(gauge->bytes, gauge->written_bytes);
        bool left_peak = gauge->written_bytes == gauge->written_peak_bytes && moved > gauge->bytes / 8;
        /* Readings leave half of the credit to snapshots. */
        bool has_credit = pacing->trace_credit_bytes > MOST_TRACE_CREDIT_BYTES / 2 || since_us > 200 * MILLISECOND_US;
        wanted |= gauge->bytes > gauge->written_peak_bytes + (has_rise_ended ? 0 : grain_of(gauge)) || left_peak ||
                  (moved > 2 * grain_of(gauge) && has_credit);
    }
    return wanted;
}

void pacing_charge_trace(struct pacing *pacing, uint64_t trace_bytes)
{
    pacing->trace_credit_bytes =
        settle(pacing->trace_credit_bytes, -(int64_t)trace_bytes, MOST_TRACE_DEBT_BYTES, MOST_TRACE_CREDIT_BYTES);
}

void pacing_note_written(struct pacing *pacing, uint64_t trace_bytes)
{
    pacing->written_us = pacing->now_us;
    pacing_charge_trace(pacing, trace_bytes);
    GAUGE_FOR_EACH (gauge, pacing) {
        gauge->written_bytes = gauge->bytes;
        gauge->written_peak_bytes = max_u64(gauge->written_peak_bytes, gauge->bytes);
    }
}

uint64_t pacing_finish_poll(struct pacing *pacing, uint64_t cost_us, bool took_snapshot, enum poll_cause cause)
{
    if (took_snapshot)
        pacing->was_urgent = cause == POLL_URGENT;
    /* New peaks are few. They use up the credit, but not the debt that the next climb may need. */
    bool is_rising = pacing->now_us - pacing->rising_us < RISING_US;
    if (pacing->has_new_kill) /* the poll that writes a kill is slow, and would spend the renewed budget */
        pacing->has_new_kill = false;
    else if (!is_rising || pacing->cpu_credit_us > -MOST_CPU_DEBT_US / 4)
        pacing->cpu_credit_us = settle(pacing->cpu_credit_us, -(int64_t)cost_us,
                                       is_rising ? MOST_CPU_DEBT_US / 4 : MOST_CPU_DEBT_US, MOST_CPU_CREDIT_US);
    if (took_snapshot)
        pacing->snapshot_cost_us = cost_us;
    else
        pacing->reading_cost_us = (3 * pacing->reading_cost_us + cost_us) / 4;

    uint64_t time_to_fill_us = least_headroom(pacing) / FASTEST_FILL_BYTES_PER_US;
    uint64_t resolution_us =
        pacing_at_leisure(pacing, clamp_u64(pacing->now_us / 32, 10 * MILLISECOND_US, 40 * MILLISECOND_US));
    GAUGE_FOR_EACH (gauge, pacing)
        if (is_rising) /* a signal may end the job at any point of the rise */
            resolution_us = clamp_u64(gauge->step_us, SHORTEST_RATE_US, resolution_us);
    uint64_t fast_us =
        max_u64(clamp_u64(time_to_fill_us / 4, MILLISECOND_US / 2, resolution_us), 4 * pacing->reading_cost_us);
    uint64_t slow_us = max_u64(clamp_u64(time_to_fill_us, 10 * MILLISECOND_US, max_u64(resolution_us, STEADY_POLL_US)),
                               2 * pacing->reading_cost_us * CPU_SHARE);
    bool is_lively = (pacing->is_moving || cause != POLL_DUE) &&
                     pacing->cpu_credit_us > (cause == POLL_URGENT ? -MOST_CPU_DEBT_US / 2 : 0);
    pacing->interval_us =
        is_rising || is_lively ? fast_us : clamp_u64(pacing->interval_us * 3 / 2, fast_us, max_u64(fast_us, slow_us));
    return pacing->interval_us;
}

void pacing_note_requests(struct pacing *pacing, uint64_t asked_bytes, uint64_t gained_bytes, enum poll_cause cause)
{
    if (gained_bytes > asked_bytes / 8)
        pacing->wake_times = 1;
    else if (cause == POLL_GROWTH)
        pacing->wake_times = min_u64(2 * pacing->wake_times, MOST_WAKE_TIMES);
}

struct thresholds pacing_thresholds(const struct pacing *pacing)
{
    struct thresholds result = {UINT64_MAX / 4, max_u64(least_headroom(pacing) / 2, 64 * KIB), UINT64_MAX / 4,
                                least_headroom(pacing)};
    GAUGE_FOR_EACH (gauge, pacing) {
        uint64_t below_peak = excess(gauge->snapshot_peak_bytes, gauge->bytes);
        /* A job that allocates and frees in a steady cycle passes any small threshold in every round. */
        bool can_afford_waking = pacing->cpu_credit_us > (pacing->now_us < YOUNG_US ? -MOST_CPU_DEBT_US / 2 : 0);
        uint64_t step = max_u64(max_u64(4 * MIB, pacing_at_leisure(pacing, 2 * MIB)),
                                gauge->peak_bytes / (can_afford_waking ? 50 : 5)) *
                        pacing->wake_times;
        result.wake_bytes = min_u64(result.wake_bytes, below_peak + step);
        result.spike_bytes = min_u64(result.spike_bytes, max_u64(below_peak / 2, 4 * MIB + gauge->peak_bytes / 100));
        /* At a peak that no snapshot has seen, the first large release may be the start of the way down. */
        if (gauge->bytes > gauge->snapshot_peak_bytes + 2 * MIB + gauge->bytes / 50)
            result.spike_bytes = min_u64(result.spike_bytes, UNSEEN_PEAK_SPIKE_BYTES);
    }
    return result;
}
