/* Jobs that hold memory in every way but a plain malloc: `holders NAME`. tests/e2e/test_ledger.py has the answers. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define PAGE ((size_t)4096)
#define SITE __attribute__((noipa)) static
#define READ_WRITE (PROT_READ | PROT_WRITE)

static void *volatile last_block;
static const char *argument;
static char lookup_table[200 * MIB];

SITE char *fill(void *block, size_t size)
{
    if (!block || block == MAP_FAILED)
        exit(3);
    for (size_t at = 0; at < size; at += PAGE)
        ((volatile char *)block)[at] = 1;
    last_block = block;
    return block;
}

static void rest(void)
{
    usleep(300 * 1000);
}

SITE void load_table(size_t size)
{
    last_block = fill(malloc(size), size);
}
SITE void build_index(size_t size)
{
    last_block = fill(malloc(size), size);
}
SITE void keep_row(size_t size)
{
    last_block = fill(malloc(size), size);
}
SITE void keep_name(size_t size)
{
    last_block = fill(malloc(size), size);
}

SITE char *map_region(size_t size, int flags, int fd)
{
    last_block = mmap(NULL, size, READ_WRITE, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    return last_block;
}

static void overflow(void)
{
    rest();
    build_index(400 * MIB);
}

static void wait_for_children(void)
{
    while (wait(NULL) > 0) {
    }
}

static void static_array(void)
{
    fill(lookup_table, sizeof lookup_table);
    overflow();
}

static void *use_stack(void *unused)
{
    char frame[6 * MIB];
    fill(frame, sizeof frame);
    last_block = NULL;
    pause();
    return unused;
}

static void start_threads(size_t count, void *(*run)(void *), unsigned delay_ms)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    for (size_t i = 0; i < count; i++) {
        pthread_create(&(pthread_t){0}, &attributes, run, NULL);
        usleep(delay_ms * 1000);
    }
}

static void thread_stacks(void)
{
    start_threads(30, use_stack, 0);
    rest();
    overflow();
}

/* The kernel keeps each name that it has looked up, whether or not there is such a file. */
static void walk_names(void)
{
    char folder[] = "/var/tmp/names-XXXXXX", name[160];
    int fd = mkdtemp(folder) ? open(folder, O_RDONLY) : -1;
    for (unsigned i = 0; i < 300000; i++) {
        snprintf(name, sizeof name, "%0150u", i);
        faccessat(fd, name, F_OK, 0);
    }
    load_table(16 * MIB);
    rest();
    rmdir(folder);
}

static void *hold_buffer(void *unused)
{
    keep_row(4 * MIB);
    pause();
    return unused;
}

static void starting_threads(void)
{
    start_threads(100, hold_buffer, 15);
}

static void *fragment_arena(void *unused)
{
    enum { COUNT = 10000 };
    void *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = fill(malloc(4000), 4000);
    for (size_t i = 0; i < COUNT; i++)
        if (i % 20 != 19)
            free(blocks[i]);
    pause();
    return unused;
}

static void thread_arenas(void)
{
    start_threads(4, fragment_arena, 200);
    rest();
    overflow();
}

/* Advice on a block cuts its arena into several regions, as NumPy's does. */
static void *advise_in_arena(void *unused)
{
    char *block = fill(malloc(30 * MIB), 30 * MIB);
    madvise(block + PAGE - (size_t)block % PAGE, 29 * MIB, MADV_DONTDUMP);
    free(block);
    pause();
    return unused;
}

static void advised_arenas(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    start_threads(5, advise_in_arena, 100);
    overflow();
}

static void sysv(void)
{
    int id = shmget(IPC_PRIVATE, 150 * MIB, 0600);
    void *segment = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    fill(segment, 150 * MIB);
    overflow();
}

static int make_file(int fd, size_t size)
{
    static char chunk[MIB];
    for (size_t done = 0; done < size; done += MIB)
        if (write(fd, chunk, MIB) < 0 || (done % (16 * MIB) == 0 && fdatasync(fd) != 0))
            exit(4);
    return fd;
}

static void memfd(void)
{
    make_file((int)syscall(SYS_memfd_create, "frames", 0), 150 * MIB);
    overflow();
}

static void closed_file(void)
{
    close(make_file(open(argument, O_RDWR | O_CREAT, 0600), 150 * MIB));
    overflow();
}

static void shared_anonymous(void)
{
    char *region = map_region(150 * MIB, MAP_SHARED, -1);
    for (size_t i = 0; i < 3; i++) {
        if (fork() == 0) {
            fill(region, (i + 1) * 50 * MIB);
            sleep(2);
            _exit(0);
        }
    }
    rest();
    overflow();
}

static int data_file(void)
{
    int fd = open(argument, O_RDWR | O_CREAT, 0600);
    unlink(argument);
    return make_file(fd, 150 * MIB);
}

static void mapped_file(void)
{
    const volatile char *data = map_region(150 * MIB, MAP_PRIVATE, data_file());
    for (size_t at = 0; at < 150 * MIB; at += PAGE)
        (void)data[at];
    load_table(30 * MIB);
    rest();
}

static void written_file(void)
{
    fill(map_region(150 * MIB, MAP_PRIVATE, data_file()), 100 * MIB);
    overflow();
}

static void given_back(void)
{
    char *region = fill(map_region(200 * MIB, MAP_PRIVATE, -1), 200 * MIB);
    rest();
    madvise(region, 150 * MIB, strcmp(argument, "lazily") == 0 ? MADV_FREE : MADV_DONTNEED);
    overflow();
}

/* Each piece has been found full, and then only the process's size shows that it is not. */
static void given_back_in_pieces(void)
{
    enum { PIECES = 24 };
    char *pieces[PIECES];
    for (size_t i = 0; i < PIECES; i++)
        pieces[i] = fill(map_region(2 * MIB, MAP_PRIVATE, -1), 2 * MIB);
    rest();
    load_table(150 * MIB);
    rest();
    for (size_t i = 0; i < PIECES; i++)
        madvise(pieces[i], 3 * MIB / 2, MADV_DONTNEED);
    overflow();
}

static void populate(void)
{
    load_table(100 * MIB);
    rest();
    map_region(400 * MIB, MAP_PRIVATE | MAP_POPULATE, -1);
}

static void huge_pages(void)
{
    load_table(100 * MIB);
    char *region = map_region(400 * MIB, MAP_PRIVATE, -1);
    madvise(region, 400 * MIB, MADV_HUGEPAGE);
    fill(region, 400 * MIB);
}

static void page_tables(void)
{
    size_t size = 1000 * (size_t)1024 * MIB;
    const volatile char *region = map_region(size, MAP_PRIVATE | MAP_NORESERVE, -1);
    madvise(last_block, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += 2 * MIB)
        (void)region[at];
}

SITE char *enlarge(char *buffer, size_t size)
{
    last_block = realloc(buffer, size);
    return last_block;
}

static void regrown(void)
{
    char *buffer = NULL;
    for (size_t size = 0;; size += 4 * MIB) {
        buffer = enlarge(buffer, size + 4 * MIB);
        fill(buffer + size, 4 * MIB);
        usleep(5000);
    }
}

static void small_blocks(void)
{
    for (size_t i = 0; i < 500000; i++) {
        keep_row(300);
        keep_name(100);
    }
    overflow();
}

static void small_straw(void)
{
    load_table(235 * MIB);
    rest();
    for (;;)
        keep_name(1000);
}

static void bystander_dies(void)
{
    if (fork() == 0) {
        sleep(1);
        build_index(100 * MIB);
        _exit(0);
    }
    load_table(190 * MIB);
    wait_for_children();
}

static void brief_children(void)
{
    load_table(20 * MIB);
    for (size_t i = 0; i < 10; i++) {
        if (fork() == 0) {
            build_index((i == 6 ? 120 : 10) * MIB);
            _exit(0);
        }
        wait_for_children();
    }
}

static void parent_rewrites(void)
{
    load_table(100 * MIB);
    char *table = last_block;
    for (size_t i = 0; i < 3; i++) {
        if (fork() == 0) {
            fill(table + (70 + 10 * i) * MIB, 10 * MIB);
            sleep(1);
            _exit(0);
        }
    }
    fill(table, 60 * MIB);
    wait_for_children();
}

static void cycles(void)
{
    for (size_t i = 0; i < 12; i++) {
        keep_row(100 * MIB);
        usleep(20000);
        free(last_block);
    }
    load_table(60 * MIB);
    build_index(400 * MIB);
}

static void recovers(void)
{
    last_block = malloc((size_t)1 << 46);
    load_table(20 * MIB);
    exit(argument[0] == '1');
}

static void too_large(void)
{
    load_table(20 * MIB);
    build_index((size_t)1 << 46);
}

int main(int count, char **arguments)
{
#define JOB(name)                                                                                                      \
    {                                                                                                                  \
#name, name                                                                                                    \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {
        JOB(static_array),
        JOB(thread_stacks),
        JOB(starting_threads),
        JOB(thread_arenas),
        JOB(advised_arenas),
        JOB(sysv),
        JOB(memfd),
        JOB(closed_file),
        JOB(shared_anonymous),
        JOB(mapped_file),
        JOB(written_file),
        JOB(given_back),
        JOB(given_back_in_pieces),
        JOB(populate),
        JOB(huge_pages),
        JOB(page_tables),
        JOB(regrown),
        JOB(small_blocks),
        JOB(small_straw),
        JOB(bystander_dies),
        JOB(brief_children),
        JOB(parent_rewrites),
        JOB(cycles),
        JOB(recovers),
        JOB(too_large),
        JOB(walk_names),
    };
    argument = count > 2 ? arguments[2] : "";
    for (size_t i = 0; count > 1 && i < sizeof jobs / sizeof *jobs; i++) {
        if (strcmp(arguments[1], jobs[i].name) == 0) {
            jobs[i].run();
            return 0;
        }
    }
    fputs("usage: holders NAME [ARGUMENT]\n", stderr);
    return 2;
}
