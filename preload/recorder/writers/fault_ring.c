#include "recorder/writers/fault_ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

#define RING_BYTES (128 * KIB)
#define SAMPLE_BYTES (sizeof(struct fault) + sizeof(struct fault_stack))
#define SAMPLE_GAP_NS (2 * MILLISECOND_NS)              /* a sample costs the thread some microseconds */
#define SHORTEST_PACE_NS (4 * SAMPLE_GAP_NS)            /* too few samples say nothing of a rate */
#define REST_NS (5 * SAMPLE_GAP_NS * MOST_RING_SAMPLES) /* so that it counts a fifth of the time */

#ifdef __aarch64__
#define REGISTER_MASK ((UINT64_C(1) << SAMPLED_REGISTERS) - 1)
#else
#define REGISTER_MASK UINT64_C(0xff01ff) /* without the flags and the segments */
#endif

enum {
    LONGEST_PERIOD = 1 << 14, /* no thread takes more faults in SAMPLE_GAP_NS */
    FIRST_SAMPLES = 128,      /* a quarter of a second, in which a short fill is seen whole */
    PARANOID_OF_KERNEL = 2,   /* from this level, an ordinary user sees only what happens in user mode */
};

_Static_assert(RING_BYTES / SAMPLE_BYTES == MOST_RING_SAMPLES, "a ring holds what the kernel may write at one go");

/* The headers of Linux 3.10 lack use_clockid. Then nothing is sampled, as the times could not be compared. */
static int open_event(struct perf_event_attr attributes, pid_t thread)
{
#ifdef PERF_ATTR_SIZE_VER5
    attributes.size = PERF_ATTR_SIZE_VER3;
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.disabled = attributes.exclude_hv = attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
#else
    (void)attributes, (void)thread;
    errno = ENOSYS;
    return -1;
#endif
}

/* A seccomp filter may answer a call by killing the caller, so under one a child tries first. */
static bool survives_call(void)
{
    char status[4096], answer = 0;
    int ends[2];
    read_process_file(getpid(), "status", status, sizeof status);
    if (find_key(status, "Seccomp") && !keyed_number(status, "Seccomp"))
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    if (fork() == 0) {
        prctl(PR_SET_DUMPABLE, 0L);
        syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0L);
        _exit(write(ends[1], "y", 1) != 1);
    }
    close(ends[1]);
    bool has_answer = read(ends[0], &answer, 1) == 1;
    close(ends[0]);
    return has_answer;
}

/* It asks the kernel's setting first, as a refusal may go into a security log. */
int fault_rings_prepare(bool *sees_kernel)
{
    if (!survives_call())
        return EPERM;
    char level[sizeof "-1\n"];
    *sees_kernel =
        geteuid() == 0 || (read_file_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", level, sizeof level) > 0 &&
                           strtol(level, NULL, 10) < PARANOID_OF_KERNEL);
    struct perf_event_attr attributes = {.config = PERF_COUNT_SW_ALIGNMENT_FAULTS};
    *sees_kernel = *sees_kernel && open_event(attributes, getpid()) >= 0;
    attributes.exclude_kernel = true;
    return *sees_kernel || open_event(attributes, getpid()) >= 0 ? 0 : errno;
}

static size_t mapped_bytes(void)
{
    return (size_t)getpagesize() + RING_BYTES;
}

int fault_ring_open(struct fault_ring *ring, pid_t thread, bool sees_kernel)
{
    int fd = open_event((struct perf_event_attr){.config = PERF_COUNT_SW_PAGE_FAULTS_MIN,
                                                 .exclude_kernel = !sees_kernel,
                                                 .sample_period = 1,
                                                 .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_READ |
                                                                PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                                 .sample_regs_user = REGISTER_MASK,
                                                 .sample_stack_user = SAMPLED_STACK_BYTES},
                        thread);
    if (fd < 0)
        return errno;
    /* A ring that cannot be written to has no tail, and so is overwritten. */
    void *pages = mmap(NULL, mapped_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED) {
        close(fd);
        return ENOMEM;
    }
    *ring =
        (struct fault_ring){.fd = fd, .pages = pages, .period = 1, .paced_ns = now_ns(), .allowed = MOST_RING_SAMPLES};
    ioctl(fd, PERF_EVENT_IOC_REFRESH, MOST_RING_SAMPLES);
    return 0;
}

void fault_ring_close(struct fault_ring *ring)
{
    munmap(ring->pages, mapped_bytes());
    close(ring->fd);
    *ring = (struct fault_ring){0};
}

/* Every record is a sample, and all have one size: the kernel throttles no event that counts one fault at a time. */
uint64_t fault_ring_end(const struct fault_ring *ring)
{
    const struct perf_event_mmap_page *control = ring->pages;
    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) / SAMPLE_BYTES;
}

static void copy_out(const struct fault_ring *ring, uint64_t position, void *out, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring->pages + getpagesize();
    size_t offset = position % RING_BYTES, first_part = min_u64(size, RING_BYTES - offset);
    memcpy(out, data + offset, first_part);
    memcpy((uint8_t *)out + first_part, data, size - first_part);
}

bool fault_ring_read(const struct fault_ring *ring, uint64_t number, struct fault *fault, struct fault_stack *stack)
{
    copy_out(ring, number * SAMPLE_BYTES, fault, sizeof *fault);
    if (stack)
        copy_out(ring, number * SAMPLE_BYTES + sizeof *fault, stack, sizeof *stack);
    atomic_thread_fence(memory_order_acquire);
    struct perf_event_header header;
    memcpy(&header, &fault->header, sizeof header);
    /* The kernel may be in the middle of the next one. */
    return fault_ring_end(ring) - number < MOST_RING_SAMPLES && header.type == PERF_RECORD_SAMPLE &&
           header.size == SAMPLE_BYTES && fault->abi == PERF_SAMPLE_REGS_ABI_64 &&
           (!stack || stack->size_bytes <= SAMPLED_STACK_BYTES);
}

/* A huge page is one fault for 512 small ones, so no fixed period suits every job. An odd one does not fall into step
 * with a loop over blocks. */
static uint64_t fitting_period(const struct fault_ring *ring, uint64_t end, uint64_t time_ns)
{
    struct fault last;
    if (end >= ring->allowed && fault_ring_read(ring, end - 1, &last, NULL))
        time_ns = last.time_ns;
    uint64_t faults = ring->period * (end - ring->paced);
    return min_u64(scale(faults, SAMPLE_GAP_NS, max_u64(excess(time_ns, ring->paced_ns), 1)), LONGEST_PERIOD) | 1;
}

/* Setting the period, even to what it was, has the next fault sampled. So samples are spread over time as well as over
 * faults, and a few huge pages are seen among the bursts of small ones that temporaries take. */
void fault_ring_pace(struct fault_ring *ring, bool may_rest)
{
    uint64_t end = fault_ring_end(ring), time_ns = now_ns();
    if (end < ring->allowed && time_ns - ring->paced_ns < SHORTEST_PACE_NS)
        return;
    if (may_rest && end > FIRST_SAMPLES && time_ns - ring->paced_ns < REST_NS)
        return;
    uint64_t period = fitting_period(ring, end, time_ns), left = excess(ring->allowed, end);
    if (ioctl(ring->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
        ring->period = period;
    /* Also if nothing was used: the kernel stops a moment after the last sample, which may be after it was told to go
     * on. */
    if (ioctl(ring->fd, PERF_EVENT_IOC_REFRESH, (int)(MOST_RING_SAMPLES - left)) == 0)
        ring->allowed = end + MOST_RING_SAMPLES;
    ring->paced = end;
    ring->paced_ns = time_ns;
}
