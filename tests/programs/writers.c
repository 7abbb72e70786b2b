/* Jobs in which one function allocates a block and another fills it.
 *
 *   writers threads N     N threads that exist already fill a part, and N that start later fill the rest
 *   writers static        fills a variable
 *   writers read          has the kernel fill the block
 *   writers late MIB      goes round with MIB of scratch, and only then fills the block
 *   writers steady        goes round with scratch for about two seconds
 *   writers forbid errno|kill COMMAND...    runs the command where a filter forbids perf_event_open
 *   writers probe [kernel]                  succeeds if page faults can be sampled here
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

enum { GRID_MIB = 256, MOST_THREADS = 256, PAUSE_US = 1000 };

static char *grid;
char table[GRID_MIB * MIB];
static size_t next_mib;
static pthread_barrier_t start;

SITE static void make_grid(void)
{
    grid = malloc(GRID_MIB * MIB);
}

SITE static void fill(volatile char *block, size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        block[at] = 1;
}

/* The pauses let a recorder on a busy machine keep up. */
SITE static void fill_up_to(char *block, size_t end_mib, size_t threads)
{
    for (size_t mib; (mib = __atomic_fetch_add(&next_mib, 1, __ATOMIC_RELAXED)) < end_mib; usleep(PAUSE_US * threads))
        fill(block + mib * MIB, MIB);
}

SITE static void *early_thread(void *threads)
{
    pthread_barrier_wait(&start);
    fill_up_to(grid, GRID_MIB / 2, (size_t)threads);
    return NULL;
}

SITE static void *late_thread(void *threads)
{
    fill_up_to(grid, GRID_MIB, (size_t)threads);
    return NULL;
}

static void run_threads(void *(*work)(void *), size_t count)
{
    pthread_t threads[MOST_THREADS];
    for (size_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)count);
    if (work == early_thread) {
        make_grid();
        pthread_barrier_wait(&start);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    next_mib = GRID_MIB / 2;
}

SITE static void load(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    for (size_t mib = 0; mib < GRID_MIB && read(fd, grid + mib * MIB, MIB) > 0; mib++)
        usleep(PAUSE_US);
}

SITE static void go_round(size_t size, unsigned rounds)
{
    char *scratch = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (unsigned i = 0; i < rounds; i++) {
        fill(scratch, size);
        usleep(20 * PAUSE_US);
        madvise(scratch, size, MADV_DONTNEED);
    }
}

static int forbid(unsigned answer, char **command)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, answer),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        execvp(command[0], command);
    return 125;
}

__attribute__((noipa)) static void walk_down(size_t depth)
{
    volatile char visited[500];
    visited[0] = 1;
    if (depth)
        walk_down(depth - visited[0]);
    NO_TAIL_CALL();
}

__attribute__((noipa)) static void fill_local_array(size_t mib)
{
    char scratch[mib * MIB + 1];
    fill_up_to(scratch, mib, 1);
    NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
    const char *job = count > 1 ? arguments[1] : "";
    size_t number = count > 2 ? strtoul(arguments[2], NULL, 10) : 0;
    if (strcmp(job, "forbid") == 0 && count > 3)
        return forbid(strcmp(arguments[2], "kill") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS,
                      arguments + 3);
    if (strcmp(job, "probe") == 0) {
        struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                        .size = sizeof event,
                                        .config = PERF_COUNT_SW_PAGE_FAULTS,
                                        .exclude_kernel = count == 2};
        return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0L) < 0;
    }
    if (strcmp(job, "threads") == 0 && number <= MOST_THREADS) {
        pthread_barrier_init(&start, NULL, (unsigned)number + 1);
        run_threads(early_thread, number);
        run_threads(late_thread, number);
    } else if (strcmp(job, "static") == 0) {
        fill_up_to(table, GRID_MIB, 1);
    } else if (strcmp(job, "recursion") == 0) {
        walk_down(number * MIB);
    } else if (strcmp(job, "local") == 0) {
        fill_local_array(number);
    } else if (strcmp(job, "read") == 0) {
        make_grid();
        load();
    } else if (strcmp(job, "late") == 0) {
        make_grid();
        go_round(number * MIB, 8);
        fill_up_to(grid, GRID_MIB, 1);
    } else {
        go_round(32 * MIB, 60);
    }
    NO_TAIL_CALL();
    return 0;
}
