/* Jobs that lean on what differs between kernels and C libraries: `systems NAME [ARGUMENT]`. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "hazards/fixture.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void rest(void)
{
    usleep(300 * 1000);
}

static int is(const char *word)
{
    return arguments[2] && strcmp(arguments[2], word) == 0;
}

static pthread_barrier_t filled;

static void *use_stack(void *unused)
{
    char frame[6 * MiB];
    fill(frame, sizeof frame);
    last_block = NULL;
    pthread_barrier_wait(&filled);
    pause();
    return unused;
}

SITE void *make_stack(size_t size)
{
    return last_block = is("malloc") ? malloc(size) : mmap(NULL, size, READ_WRITE, ANONYMOUS | MAP_STACK, -1, 0);
}

/* Without a guard, the maps are those of glibc 2.42 on Linux 6.13. */
static void stacks(void)
{
    enum { THREADS = 8 };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MiB);
    pthread_barrier_init(&filled, NULL, THREADS + 1);
    if (is("unguarded") || is("forked"))
        pthread_attr_setguardsize(&attributes, 0);
    fill((void *)syscall(SYS_mmap, NULL, 16 * MiB, (long)READ_WRITE, (long)ANONYMOUS, -1L, 0L), 16 * MiB);
    for (size_t i = 0; i < THREADS; i++) {
        if (is("malloc") || is("mmap"))
            pthread_attr_setstack(&attributes, make_stack(8 * MiB), 8 * MiB);
        CHECK(pthread_create(&(pthread_t){0}, &attributes, use_stack, NULL) == 0);
    }
    pthread_barrier_wait(&filled);
    pid_t child = is("forked") ? fork() : 0;
    if (child) {
        expect_success(child);
        return;
    }
    hold(32);
    rest();
    if (is("forked"))
        _exit(0);
}

SITE void *resize(void *old, size_t size)
{
    return last_block = mremap(old, MiB, size, MREMAP_MAYMOVE);
}

static void resized_mapping(void)
{
    int fd = is("file") ? open("mapped", O_CREAT | O_RDWR, 0600) : -1;
    CHECK(fd < 0 || (ftruncate(fd, (off_t)(2048 * MiB)) == 0 && unlink("mapped") == 0));
    int flags = is("file") ? MAP_SHARED : is("shared") ? MAP_SHARED | MAP_ANONYMOUS : ANONYMOUS;
    void *small = mmap(NULL, MiB, is("reserved") ? PROT_NONE : READ_WRITE, flags, fd, 0);
    CHECK(mremap(small, MiB, (size_t)1 << 60, 0) == MAP_FAILED && resize(small, 2048 * MiB) != MAP_FAILED);
    hold(8);
}

SITE char *map_huge_pages(size_t size)
{
    if (is("sysv")) {
        int id = shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_HUGETLB | 0600);
        last_block = shmat(id, NULL, 0);
        shmctl(id, IPC_RMID, NULL);
        return last_block;
    }
    int fd = is("file") ? open("/dev/hugepages/table", O_CREAT | O_RDWR, 0600) : -1;
    CHECK(fd < 0 || unlink("/dev/hugepages/table") == 0);
    return last_block = mmap(NULL, size, READ_WRITE, fd < 0 ? ANONYMOUS | MAP_HUGETLB : MAP_SHARED, fd, 0);
}

/* A child shares them. */
static void huge_pages(void)
{
    char *table = fill(map_huge_pages(64 * MiB), 64 * MiB);
    if (fork() == 0) {
        for (size_t at = 0; at < 64 * MiB; at += 2 * MiB)
            (void)((volatile char *)table)[at];
        prctl(PR_SET_PDEATHSIG, (long)SIGTERM);
        pause();
    }
    sleep(2);
    hold(400);
}

static void no_huge_pages(void)
{
    CHECK(map_huge_pages((size_t)1 << 40) == MAP_FAILED && errno == ENOMEM);
    if (is("falls_back"))
        hold(8);
    exit(1);
}

CASES(CASE(stacks), CASE(resized_mapping), CASE(huge_pages), CASE(no_huge_pages))
