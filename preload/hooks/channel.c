/* Waiting is what can slow a job, so it is rationed. A process earns 1/200 of the time that passes as credit. What it
 * has not done before (a new stack, a new order of size) may overdraw that credit; repeats may not. A new high of its
 * resident size is always waited for. A wait that times out stops all waiting until the recorder has caught up. */
#include "channel.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

#include "memtrace/linux.h"

#define WAIT_LIMIT_NS (500 * MILLISECOND_NS)
#define SILENCE_LIMIT_NS (30 * SECOND_NS)
#define MOST_CREDIT_NS ((int64_t)(10 * MILLISECOND_NS))
#define OVERDRAFT_NS ((int64_t)(200 * MILLISECOND_NS))
#define LEAST_CHARGE_NS MILLISECOND_NS /* a checkpoint also costs room in the trace */
#define UNADOPTED_BYTES (4 * MIB)      /* every threshold, until the recorder has set them */

enum { CREDIT_SHARE = 200, SMALLEST_RING_WORDS = 2 * MAX_EVENT_WORDS, RECENT_WAITS = 64 };

static struct ring *ring;
static size_t capacity_words;
static pid_t owner;

/* The flag lies in a page that the kernel zeroes in every child. Without that feature, the pid is compared. */
static atomic_bool never_open;
static atomic_bool *is_open = &never_open;
static bool is_wiped_on_fork;

static _Atomic uint64_t stalled_tail; /* plus one: where the reader stood when a wait for room timed out */
static _Atomic uint32_t stalled_ticket;
static atomic_bool has_stalled;
static _Atomic int64_t credit_ns;
static _Atomic uint64_t credited_at_ns;
static _Atomic uint64_t recent_waits[RECENT_WAITS];
static _Atomic uint64_t fallen_bytes; /* released, less what has been allocated since; roughly */
static _Atomic uint64_t measured_high_bytes;

static size_t ring_bytes(size_t words)
{
    return sizeof(struct ring) + words * sizeof(uint64_t);
}

static size_t choose_capacity(uint64_t sample_bytes)
{
    size_t words = (sample_bytes < FREQUENT_SAMPLE_BYTES ? 512 * KIB : 128 * KIB) / sizeof(uint64_t);
    struct rlimit file_size; /* to pass it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0)
        while (words && ring_bytes(words) > file_size.rlim_cur)
            words /= 2;
    return words >= SMALLEST_RING_WORDS ? words : 0;
}

static void prepare_flag(void)
{
    size_t page_size = (size_t)getpagesize();
    atomic_bool *page = is_open == &never_open ? map_private(page_size) : NULL;
    if (page) {
        is_wiped_on_fork = syscall(SYS_madvise, page, page_size, (long)LINUX_MADV_WIPEONFORK) == 0;
        is_open = page;
    }
}

int channel_create(uint64_t sample_bytes)
{
    prepare_flag();
    size_t most_words = choose_capacity(sample_bytes), words = ring ? capacity_words : most_words;
    if (!words || words > most_words || is_open == &never_open)
        return -1;
    int fd = (int)syscall(SYS_memfd_create, RING_FILE_NAME, LINUX_MFD_CLOEXEC | LINUX_MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    long address = -1;
    if (ftruncate(fd, (off_t)ring_bytes(words)) == 0 && fcntl(fd, LINUX_F_ADD_SEALS, LINUX_F_SEAL_SHRINK) == 0)
        address = syscall(SYS_mmap, ring, ring_bytes(words), PROT_READ | PROT_WRITE,
                          MAP_SHARED | (ring ? MAP_FIXED : 0), (long)fd, 0L);
    if (address == -1) {
        close(fd);
        return -1;
    }
    ring = (struct ring *)address;
    capacity_words = words;
    owner = getpid();
    ring->wake_bytes = ring->urgent_bytes = ring->spike_bytes = UNADOPTED_BYTES;
    credited_at_ns = now_ns();
    credit_ns = MOST_CREDIT_NS;
    stalled_tail = measured_high_bytes = 0;
    has_stalled = false;
    return fd;
}

void channel_open(void)
{
    *is_open = true;
}

void channel_close(void)
{
    *is_open = false;
}

void channel_expect_no_answer(void)
{
    stalled_tail = ring->tail + 1;
    stalled_ticket = ++ring->asked;
    has_stalled = true;
}

bool channel_is_owner(void)
{
    return getpid() == owner;
}

bool channel_is_open(void)
{
    return atomic_load_explicit(is_open, memory_order_relaxed) &&
           atomic_load_explicit(&ring->state, memory_order_relaxed) == RING_OPEN &&
           (is_wiped_on_fork || channel_is_owner());
}

void channel_count_loss(void)
{
    if (channel_is_open())
        ring->lost_events++;
}

/* The process holds no descriptor, so it wakes the recorder with a signal that is ignored by default, and only while
 * the heartbeat shows that the pid is still the recorder's. */
static void signal_recorder(int signal)
{
    pid_t recorder = ring->recorder_pid;
    if (recorder > 1 && excess(now_ns(), ring->heartbeat_ns) < SILENCE_LIMIT_NS && kill(recorder, signal) != 0 &&
        errno == ESRCH)
        channel_close();
}

static void ring_doorbell(void)
{
    if (!atomic_load_explicit(&ring->doorbell, memory_order_relaxed) && !atomic_exchange(&ring->doorbell, 1))
        signal_recorder(SIGURG);
}

/* A raw system call, because a hook must not be a cancellation point. */
static void nap(uint64_t duration_ns)
{
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = (long)duration_ns}, NULL);
}

static SLOW_PATH bool wait_for_reader(uint64_t tail)
{
    if (stalled_tail == tail + 1)
        return false;
    ring_doorbell();
    for (uint64_t start = now_ns(), waited = 0; ring->tail == tail; waited = now_ns() - start) {
        if (waited > WAIT_LIMIT_NS || !channel_is_open()) {
            stalled_tail = tail + 1;
            signal_recorder(0);
            return false;
        }
        nap(clamp_u64(waited / 4, 20 * MICROSECOND_NS, 5 * MILLISECOND_NS));
    }
    return true;
}

/* The last eighth is kept for what ends things: a lost free would be a false leak. */
static size_t room_for(enum event_type type)
{
    bool ends = type == EVENT_FREE || type == EVENT_UNMAP || type == EVENT_UNPIN || type == EVENT_INTENT_END ||
                type == EVENT_EXIT || type == EVENT_CHILD_END;
    return ends ? capacity_words : capacity_words - capacity_words / 8;
}

static bool reserve(enum event_type type, size_t words, uint64_t *position)
{
    for (;;) {
        uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
        if (head + words - tail > room_for(type)) {
            if (ring->tail == tail && !wait_for_reader(tail))
                return false;
        } else if (atomic_compare_exchange_weak(&ring->head, &head, head + words)) {
            if (head - tail > capacity_words / 4)
                ring_doorbell();
            *position = head;
            return true;
        }
    }
}

static inline uint64_t copy_in(uint64_t position, const unsigned char *bytes, size_t size)
{
    _Atomic uint64_t *words = ring->words;
    uint64_t mask = capacity_words - 1, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        atomic_store_explicit(&words[position++ & mask], word, memory_order_relaxed);
    }
    if (size) {
        word = 0;
        memcpy(&word, bytes, size);
        atomic_store_explicit(&words[position++ & mask], word, memory_order_relaxed);
    }
    return position;
}

bool channel_send(enum event_type type, unsigned flags, const void *event, size_t size, const void *extra,
                  size_t extra_size)
{
    size_t words = (size + extra_size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    uint64_t position, head = event_head(type, flags, words);
    if (!channel_is_open())
        return false;
    if (words > MAX_EVENT_WORDS || !reserve(type, words, &position)) {
        channel_count_loss();
        return false;
    }
    _Atomic uint64_t *first = &ring->words[position & (capacity_words - 1)];
    ring_claim_line(&ring->words[(position + RING_PREFETCH_WORDS) & (capacity_words - 1)]);
    atomic_store_explicit(first, head | EVENT_PENDING, memory_order_relaxed);
    position = copy_in(position + 1, (const unsigned char *)event + sizeof head, size - sizeof head);
    copy_in(position, extra, extra_size);
    atomic_store_explicit(first, head, memory_order_release);
    return true;
}

static bool is_answered(uint32_t ticket)
{
    return (int32_t)(ring->answered - ticket) >= 0;
}

void channel_checkpoint(void)
{
    if (!channel_is_open() || (has_stalled && !is_answered(stalled_ticket)))
        return;
    uint32_t ticket = ++ring->asked;
    uint64_t start = now_ns(), waited = 0;
    ring_doorbell();
    for (uint32_t seen = ring->answered; !is_answered(ticket) && channel_is_open(); seen = ring->answered) {
        if (waited > WAIT_LIMIT_NS)
            break;
        struct timespec slice = {.tv_nsec = 20 * MILLISECOND_NS};
        if (syscall(SYS_futex, &ring->answered, FUTEX_WAIT, seen, &slice, NULL, 0) != 0 && errno == ETIMEDOUT)
            signal_recorder(SIGURG);
        waited = now_ns() - start;
    }
    stalled_ticket = ticket;
    has_stalled = !is_answered(ticket);
    credit_ns -= (int64_t)clamp_u64(waited, LEAST_CHARGE_NS, OVERDRAFT_NS / 4);
}

bool channel_can_afford_wait(uint64_t size, uint64_t stack_key)
{
    uint64_t now = now_ns();
    int64_t credit = credit_ns + (int64_t)(excess(now, atomic_exchange(&credited_at_ns, now)) / CREDIT_SHARE);
    credit = credit < MOST_CREDIT_NS ? credit : MOST_CREDIT_NS;
    credit_ns = credit;
    uint64_t key = hash_pair(stack_key, (uint64_t)__builtin_clzll(size | 1));
    bool is_new = atomic_exchange(&recent_waits[key % RECENT_WAITS], key) != key;
    return credit > (is_new ? -OVERDRAFT_NS : 0);
}

bool channel_is_urgent(uint64_t size, uint64_t stack_key)
{
    if (!channel_is_open())
        return false;
    int64_t grown = ring->grown_bytes;
    return size + (uint64_t)(grown > 0 ? grown : 0) >= ring->urgent_bytes && channel_can_afford_wait(size, stack_key);
}

void channel_grow(uint64_t size)
{
    atomic_store_explicit(&fallen_bytes, excess(fallen_bytes, size), memory_order_relaxed);
    if (channel_is_open() &&
        atomic_fetch_add(&ring->grown_bytes, (int64_t)size) + (int64_t)size >= (int64_t)ring->wake_bytes)
        ring_doorbell();
}

bool channel_may_be_peak(uint64_t size)
{
    return channel_is_open() && size >= ring->spike_bytes;
}

/* A growing job releases a little all the time, so only a fall that adds up to something may follow a peak. */
static bool has_fallen(uint64_t size)
{
    uint64_t enough_bytes = ring->spike_bytes / 2, fallen = min_u64(fallen_bytes + size, enough_bytes);
    atomic_store_explicit(&fallen_bytes, fallen, memory_order_relaxed);
    return fallen == enough_bytes;
}

/* The kernel's high-water mark shows a new peak for certain, so that wait needs no credit. Such peaks are few, but a
 * huge job's census is slow, so small steps get at most a tenth of the time. */
static bool wait_at_new_high(void)
{
    static _Atomic uint64_t rested_at_ns;
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return false;
    uint64_t high_bytes = (uint64_t)usage.ru_maxrss * KIB, rise = excess(high_bytes, measured_high_bytes),
             start = now_ns();
    if (rise < UNADOPTED_BYTES + high_bytes / 50 || (start < rested_at_ns && rise < high_bytes / 10))
        return false;
    measured_high_bytes = high_bytes;
    channel_checkpoint();
    rested_at_ns = start + 10 * (now_ns() - start);
    return true;
}

void channel_shrink(uint64_t size)
{
    if (!channel_is_open())
        return;
    /* One large block goes, or the first of many small ones that came since the last reading, or the last of a run. */
    int64_t grown = ring->grown_bytes;
    uint64_t unseen = grown > 0 ? max_u64(size, (uint64_t)grown) : size - (uint64_t)grown;
    /* Each way down from a new peak counts as new, since the recorder sets this threshold only until it has seen the
     * peak. */
    uint64_t occasion = grown < 0 && ring->spike_bytes <= UNSEEN_PEAK_SPIKE_BYTES ? ring->heartbeat_ns : 0;
    if (has_fallen(size) && channel_may_be_peak(unseen) && !wait_at_new_high() &&
        channel_can_afford_wait(unseen, occasion))
        channel_checkpoint();
    ring->grown_bytes -= (int64_t)size;
}

void channel_discard(uint64_t size)
{
    if (channel_is_open() && has_fallen(size)) {
        fallen_bytes = 0;
        wait_at_new_high();
    }
}
