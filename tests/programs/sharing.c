/* Jobs with shared memory: `sharing NAME`. tests/e2e/test_sharing.py runs them. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE __attribute__((noipa)) static

enum { PAGE = 4096, PIECES = 50, WORKERS = 4 };

static void *volatile sink;

SITE char *touch(char *block, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        ((volatile char *)block)[at] = 1;
    return sink = block;
}

/* Slowly, so that there are snapshots. */
SITE void grow(size_t mib)
{
    for (size_t i = 0; i < mib / 2; i++) {
        touch(malloc(2 * MIB), 2 * MIB);
        usleep(15000);
    }
}

SITE void *map_shared(size_t size, int fd, size_t offset)
{
    return sink =
               mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, (off_t)offset);
}

static pid_t start_worker(char *block, size_t size)
{
    pid_t pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    touch(block, size);
    for (;;)
        pause();
}

static int watch_maps(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    int watch = inotify_init1(IN_NONBLOCK);
    if (inotify_add_watch(watch, path, IN_OPEN | IN_CLOSE_NOWRITE) < 0)
        exit(77);
    return watch;
}

static ssize_t count_opens(int watch)
{
    static struct inotify_event events[4096];
    return read(watch, events, sizeof events) / (ssize_t)(2 * sizeof *events);
}

/* Prints how often a worker with a semaphore was measured while its parent grew, and how often the parent was. */
static void pool(void)
{
    pid_t worker = start_worker(touch(map_shared(PAGE, -1, 0), PAGE), PAGE);
    int workers_watch = watch_maps(worker), own_watch = watch_maps(getpid());
    grow(400);
    printf("%zd %zd\n", count_opens(workers_watch), count_opens(own_watch));
}

static void parent_reads_results(void)
{
    char *results = map_shared(100 * MIB, -1, 0);
    for (size_t i = 0; i < WORKERS; i++)
        start_worker(results + i * (100 / WORKERS) * MIB, 100 / WORKERS * MIB);
    grow(40);
    touch(results, 100 * MIB);
    grow(60);
}

static void parent_lets_go(void)
{
    char *results = touch(map_shared(200 * MIB, -1, 0), 100 * MIB);
    for (size_t i = 0; i < WORKERS; i++)
        start_worker(results + i * (100 / WORKERS) * MIB, 100 / WORKERS * MIB);
    grow(40);
    madvise(results, 100 * MIB, MADV_DONTNEED);
    touch(results + 100 * MIB, 100 * MIB);
    grow(60);
}

/* The reader is no relative, and neither keeps the file open, so only their mappings show its size. */
static void stranger_reads_pieces(void)
{
    int fd = memfd_create("pieces", 0);
    if (ftruncate(fd, (off_t)(2 * MIB * PIECES)) != 0)
        exit(77);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(fd, STDIN_FILENO);
        close(fd);
        execl("/proc/self/exe", "sharing", "stranger", NULL);
    }
    for (size_t i = 0; i < PIECES; i++)
        touch(map_shared(2 * MIB, fd, i * 2 * MIB), 2 * MIB);
    close(fd);
    grow(160);
}

static void stranger(void)
{
    char *all = map_shared(2 * MIB * PIECES, STDIN_FILENO, 0);
    close(STDIN_FILENO);
    usleep(600000);
    touch(all, 2 * MIB * PIECES);
    pause();
}

/* Before each step of its second half, it says so and waits for an answer. */
static void fills_in_step(void)
{
    char *region = touch(map_shared(80 * MIB, -1, 0), 40 * MIB), byte = 0;
    sleep(1);
    for (size_t at = 40 * MIB; at < 80 * MIB; at += 2 * MIB) {
        if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 1)
            exit(3);
        touch(region + at, 2 * MIB);
    }
}

static void mapped_twice(void)
{
    int fd = memfd_create("twice", 0);
    if (ftruncate(fd, 100 * MIB) != 0)
        exit(77);
    touch(map_shared(100 * MIB, fd, 0), 100 * MIB);
    touch(map_shared(100 * MIB, fd, 0), 100 * MIB);
    close(fd);
    grow(20);
}

static void parent_rewrites_late(void)
{
    char *table = touch(malloc(100 * MIB), 100 * MIB);
    start_worker(NULL, 0);
    grow(40);
    touch(table, 60 * MIB);
    grow(60);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {{"pool", pool},
                {"parent-reads-results", parent_reads_results},
                {"parent-lets-go", parent_lets_go},
                {"stranger-reads-pieces", stranger_reads_pieces},
                {"stranger", stranger},
                {"fills-in-step", fills_in_step},
                {"mapped-twice", mapped_twice},
                {"parent-rewrites-late", parent_rewrites_late}};
    for (size_t i = 0; count > 1 && i < sizeof jobs / sizeof *jobs; i++) {
        if (strcmp(arguments[1], jobs[i].name) == 0) {
            jobs[i].run();
            return 0;
        }
    }
    return 2;
}
