/* A process earns a share of the time that passes as credit. What it has not done before (a new stack, a new order of
 * size) may overdraw that credit; repeats may not. */
#include "hooks/transport/checkpoint.h"

#include "hooks/transport/channel.h"

#define MOST_CREDIT_NS ((int64_t)(10 * MILLISECOND_NS)) /* a quiet hour must not pay for a burst of waits */
#define OVERDRAFT_NS ((int64_t)(200 * MILLISECOND_NS))  /* enough for a start-up, where every stack is new */
#define LEAST_CHARGE_NS MILLISECOND_NS                  /* a checkpoint also costs room in the trace */
#define MOST_CHARGE_NS (OVERDRAFT_NS / 4)               /* one slow answer must not rule out the next few */
#define LEAST_RISE_BYTES (4 * MIB)                      /* a new high by less would not change a report */

/* A share is one part in this many. */
enum {
    CREDIT_SHARE = 200,    /* of the time: repeated waits slow a job by 0.5% at most */
    RECENT_WAITS = 64,     /* more than the large calls in one round of a job's loop */
    FALL_SHARE = 2,        /* of spike_bytes: a fall that may follow a peak of which a reading saw the other part */
    LEAST_RISE_SHARE = 50, /* of the high-water mark, on top of LEAST_RISE_BYTES: the peak is right to 2% */
    SMALL_RISE_SHARE = 10, /* of that mark: a larger step is measured whatever it costs, as there can be few */
    SMALL_RISE_TIME_SHARE = 25, /* of the time, for the smaller steps: a huge job's snapshot is slow */
};

static _Atomic int64_t credit_ns;
static _Atomic uint64_t credited_at_ns;
static _Atomic uint64_t recent_waits[RECENT_WAITS] SET_ASIDE;
static _Atomic uint64_t fallen_bytes; /* released, less what has been allocated since; roughly */
static _Atomic uint64_t measured_high_bytes;

void checkpoint_start(void)
{
    credited_at_ns = now_ns();
    credit_ns = MOST_CREDIT_NS;
    measured_high_bytes = 0;
}

void checkpoint_wait(void)
{
    uint64_t waited_ns = channel_checkpoint();
    if (waited_ns)
        credit_ns -= (int64_t)clamp_u64(waited_ns, LEAST_CHARGE_NS, MOST_CHARGE_NS);
}

bool checkpoint_is_affordable(uint64_t size, uint64_t stack_key)
{
    uint64_t now = now_ns();
    int64_t credit = credit_ns + (int64_t)(excess(now, atomic_exchange(&credited_at_ns, now)) / CREDIT_SHARE);
    credit = credit < MOST_CREDIT_NS ? credit : MOST_CREDIT_NS;
    credit_ns = credit;
    uint64_t key = hash_pair(stack_key, (uint64_t)__builtin_clzll(size | 1));
    bool is_new = atomic_exchange(&recent_waits[key % RECENT_WAITS], key) != key;
    return credit > (is_new ? -OVERDRAFT_NS : 0);
}

bool checkpoint_is_urgent(uint64_t size, uint64_t stack_key)
{
    struct ring *ring = channel_ring();
    if (!ring)
        return false;
    int64_t grown = ring->grown_bytes;
    return size + (uint64_t)(grown > 0 ? grown : 0) >= ring->urgent_bytes && checkpoint_is_affordable(size, stack_key);
}

void checkpoint_count_growth(uint64_t size)
{
    atomic_store_explicit(&fallen_bytes, excess(fallen_bytes, size), memory_order_relaxed);
    struct ring *ring = channel_ring();
    if (ring && atomic_fetch_add(&ring->grown_bytes, (int64_t)size) + (int64_t)size >= (int64_t)ring->wake_bytes)
        channel_wake();
}

bool checkpoint_may_be_peak(uint64_t size)
{
    const struct ring *ring = channel_ring();
    return ring && size >= ring->spike_bytes;
}

/* A growing job releases a little all the time, so only a fall that adds up to something may follow a peak. */
static bool has_fallen(const struct ring *ring, uint64_t size)
{
    uint64_t enough_bytes = ring->spike_bytes / FALL_SHARE, fallen = min_u64(fallen_bytes + size, enough_bytes);
    atomic_store_explicit(&fallen_bytes, fallen, memory_order_relaxed);
    return fallen == enough_bytes;
}

/* The kernel's high-water mark shows a new peak for certain, so that wait needs no credit. */
static bool wait_at_new_high(void)
{
    static _Atomic uint64_t rested_at_ns;
    uint64_t high_bytes = peak_rss_bytes(RUSAGE_THREAD), rise = excess(high_bytes, measured_high_bytes),
             start = now_ns();
    if (rise < LEAST_RISE_BYTES + high_bytes / LEAST_RISE_SHARE ||
        (start < rested_at_ns && rise < high_bytes / SMALL_RISE_SHARE))
        return false;
    measured_high_bytes = high_bytes;
    checkpoint_wait();
    rested_at_ns = start + SMALL_RISE_TIME_SHARE * (now_ns() - start);
    return true;
}

void checkpoint_before_release(uint64_t size)
{
    struct ring *ring = channel_ring();
    if (!ring)
        return;
    /* One large block goes, or the first of many small ones that came since the last reading, or the last of a run. */
    int64_t grown = ring->grown_bytes;
    uint64_t unseen = grown > 0 ? max_u64(size, (uint64_t)grown) : size - (uint64_t)grown;
    /* Each way down from a new peak counts as new, since the recorder sets this threshold only until it has seen the
     * peak. */
    uint64_t occasion = grown < 0 && ring->spike_bytes <= UNSEEN_PEAK_SPIKE_BYTES ? ring->heartbeat_ns : 0;
    bool may_be_peak = checkpoint_may_be_peak(unseen);
    /* A large block may also go after a rise that the last reading saw only in part. */
    bool is_noticeable = has_fallen(ring, size) && (may_be_peak || size >= ring->spike_bytes / FALL_SHARE);
    if (is_noticeable && !wait_at_new_high() && may_be_peak && checkpoint_is_affordable(unseen, occasion))
        checkpoint_wait();
    ring->grown_bytes -= (int64_t)size;
}

void checkpoint_before_resize(uint64_t size, uint64_t new_size)
{
    struct ring *ring = channel_ring();
    if (new_size < size)
        checkpoint_before_release(size);
    else if (ring)
        ring->grown_bytes -= (int64_t)size;
}

void checkpoint_before_discard(uint64_t size)
{
    struct ring *ring = channel_ring();
    if (ring && has_fallen(ring, size)) {
        fallen_bytes = 0;
        wait_at_new_high();
    }
}
