/* No wait lasts long, and one that times out stops all waiting until the recorder has caught up. */
#include "hooks/transport/channel.h"

#include <fcntl.h>
#include <signal.h>

#include "memtrace/linux.h"
#include "memtrace/session.h"

#define WAIT_LIMIT_NS (500 * MILLISECOND_NS) /* what a stopped recorder costs a process, once */
#define SILENCE_LIMIT_NS (30 * SECOND_NS)    /* many heartbeats; after this, the recorder's pid may be another's */
#define HELD_SILENCE_NS (5 * SECOND_NS)      /* a recorder that holds a process is never silent for so long */
#define WAKE_AGAIN_NS                                                                                                  \
    (20 * MILLISECOND_NS) /* a checkpoint that takes longer may have lost its signal, or its recorder */
#define SHORTEST_NAP_NS (20 * MICROSECOND_NS) /* about what waking the recorder takes */
#define LONGEST_NAP_NS (5 * MILLISECOND_NS)   /* so that a long wait ends soon after there is room */
#define UNADOPTED_BYTES (4 * MIB)   /* every threshold, until the recorder has set them: small against any limit */
#define RING_BYTES (128 * KIB)      /* thousands of events; every process of the job is charged for one */
#define BUSY_RING_BYTES (512 * KIB) /* where most calls are recorded */

/* A share is one part in this many. */
enum {
    NAP_SHARE = 4,     /* of the time waited so far, which is the most that a wait overshoots by */
    WAKE_SHARE = 2,    /* of the ring: the rest takes what comes while the recorder wakes */
    ENDINGS_SHARE = 8, /* of the ring, kept for what ends things: a lost free would be a false leak */
    SMALLEST_RING_WORDS = 2 * MAX_EVENT_WORDS, /* the largest event fits beside that share */
};

static struct ring *ring;
static size_t capacity_words;
static pid_t owner, recorder_at_start;

/* The flag lies in a page that the kernel zeroes in every child. Without that feature, the pid is compared. */
static atomic_bool never_open;
static atomic_bool *is_open = &never_open;
static bool is_wiped_on_fork;

static _Atomic uint64_t stalled_tail; /* plus one: where the reader stood when a wait for room timed out */
static _Atomic uint32_t stalled_ticket;
static atomic_bool has_stalled;

static size_t ring_bytes(size_t words)
{
    return sizeof(struct ring) + words * sizeof(uint64_t);
}

static size_t choose_capacity(uint64_t sample_bytes)
{
    size_t words = (sample_bytes < FREQUENT_SAMPLE_BYTES ? BUSY_RING_BYTES : RING_BYTES) / sizeof(uint64_t);
    struct rlimit file_size; /* to pass it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0)
        while (words && ring_bytes(words) > file_size.rlim_cur)
            words /= 2;
    return words >= SMALLEST_RING_WORDS ? words : 0;
}

static void prepare_flag(void)
{
    size_t page_size = (size_t)getpagesize();
    static _Atomic(void *) page;
    if (!page && map_once(&page, page_size)) {
        is_wiped_on_fork = syscall(SYS_madvise, page, page_size, (long)LINUX_MADV_WIPEONFORK) == 0;
        is_open = page;
    }
}

int channel_create(pid_t pid, uint64_t sample_bytes, bool is_held)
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
    owner = pid;
    ring->wake_bytes = ring->urgent_bytes = ring->spike_bytes = UNADOPTED_BYTES;
    ring->is_held = is_held;
    stalled_tail = 0;
    has_stalled = false;
    return fd;
}

static void send_own_mapping(const void *memory, size_t size)
{
    int saved_errno = errno;
    struct block_event event = {0, now_ns(), (uintptr_t)memory, size, .stack_key = 0};
    channel_send(EVENT_MAP, BLOCK_OURS | BLOCK_MAPPING | BLOCK_RESERVED, &event, sizeof event, NULL, 0);
    errno = saved_errno;
}

void channel_open(pid_t recorder)
{
    announce_own_mapping = send_own_mapping;
    recorder_at_start = recorder;
    *is_open = true;
}

void channel_close(void)
{
    *is_open = false;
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

struct ring *channel_ring(void)
{
    return channel_is_open() ? ring : NULL;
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

void channel_wake(void)
{
    if (!atomic_load_explicit(&ring->doorbell, memory_order_relaxed) && !atomic_exchange(&ring->doorbell, 1))
        signal_recorder(SIGURG);
}

/* A recorder that was stopped before this process began would cost each of a script's thousand processes a whole wait.
 */
static bool is_hopeless(uint64_t waited_ns)
{
    return waited_ns > WAIT_LIMIT_NS ||
           (waited_ns > WAKE_AGAIN_NS && !ring->heartbeat_ns && pid_is_stopped(recorder_at_start));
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
    channel_wake();
    for (uint64_t start = now_ns(), waited = 0; ring->tail == tail; waited = now_ns() - start) {
        if (is_hopeless(waited) || !channel_is_open()) {
            stalled_tail = tail + 1;
            signal_recorder(0);
            return false;
        }
        ring->waiter = (uint32_t)syscall(SYS_gettid);
        nap(clamp_u64(waited / NAP_SHARE, SHORTEST_NAP_NS, LONGEST_NAP_NS));
        ring->waiter = 0;
    }
    return true;
}

static size_t room_for(enum event_type type)
{
    bool ends = type == EVENT_FREE || type == EVENT_UNMAP || type == EVENT_UNPIN || type == EVENT_INTENT_END ||
                type == EVENT_EXIT || type == EVENT_CHILD_END;
    return ends ? capacity_words : capacity_words - capacity_words / ENDINGS_SHARE;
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
            if (head - tail > capacity_words / WAKE_SHARE)
                channel_wake();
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

uint64_t channel_checkpoint(void)
{
    if (!channel_is_open() || (has_stalled && !is_answered(stalled_ticket)))
        return 0;
    ring->waiter = (uint32_t)syscall(SYS_gettid);
    uint32_t ticket = ++ring->asked;
    uint64_t start = now_ns(), waited = 0;
    channel_wake();
    for (uint32_t seen = ring->answered; !is_answered(ticket) && channel_is_open(); seen = ring->answered) {
        if (is_hopeless(waited))
            break;
        struct timespec slice = {.tv_nsec = WAKE_AGAIN_NS};
        if (syscall(SYS_futex, &ring->answered, FUTEX_WAIT, seen, &slice, NULL, 0) != 0 && errno == ETIMEDOUT)
            signal_recorder(SIGURG);
        waited = now_ns() - start;
    }
    ring->waiter = 0;
    stalled_ticket = ticket;
    has_stalled = !is_answered(ticket);
    return max_u64(waited, 1);
}

void channel_wait_while_held(void)
{
    for (uint64_t start = now_ns(); channel_is_open() && ring->is_held && now_ns() - start < LONGEST_HOLD_NS &&
                                    excess(now_ns(), ring->heartbeat_ns) < HELD_SILENCE_NS &&
                                    !pid_is_stopped(ring->recorder_pid);) {
        syscall(SYS_futex, &ring->is_held, FUTEX_WAIT, 1, &(struct timespec){.tv_nsec = WAKE_AGAIN_NS}, NULL, 0);
        signal_recorder(0);
    }
}
