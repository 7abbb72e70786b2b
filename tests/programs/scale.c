/* Jobs that have the shape of large ones, in little memory: `scale NAME [ARGUMENT]`. tests/e2e/test_scale.py runs them.
 */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)
#define SITE __attribute__((noipa)) static

enum { PAGE = 4096 };

static void *volatile sink;
static const char *argument;

SITE void touch(volatile char *block, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        block[at] = 1;
}

SITE void build_index(size_t size)
{
    touch(sink = malloc(size), size);
    sink = NULL;
}

SITE void load_tiles(size_t count)
{
    while (count--)
        sink = malloc(MiB);
}

static void tiles(void)
{
    load_tiles(20000);
    build_index(300 * MiB);
}

static void endless_tiles(void)
{
    load_tiles(SIZE_MAX);
}

SITE void add_reads(void)
{
    for (int i = 0; i < 3; i++)
        sink = malloc(100000);
}

SITE void add_genes(void)
{
    sink = malloc(100000);
}

/* Asks for 8 GB, in which malloc writes 330 MB. */
static void large_heap(void)
{
    for (int i = 0; i < 20000; i++) {
        add_reads();
        add_genes();
    }
    usleep(300000);
}

SITE void make_frames(char **frames, size_t count)
{
    while (count--)
        frames[count] = malloc(MiB);
}

static void half_filled(void)
{
    static char *frames[4000];
    make_frames(frames, 4000);
    for (size_t i = 0; i < 4000; i++)
        touch(frames[i], random() % 4 ? PAGE : 128 << 10);
    usleep(300000);
}

SITE void *map_table(size_t size)
{
    char *table = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        exit(77);
    madvise(table, size, MADV_NOHUGEPAGE);
    return table;
}

SITE void fill_table(size_t size)
{
    char *table = map_table(size);
    for (int i = 0; i < 150; i++)
        touch(table + (size_t)random() % (size / MiB) * MiB, MiB);
}

static void sparse(void)
{
    fill_table(MiB << 22);
    usleep(300000);
    build_index(300 * MiB);
}

SITE void fill_keys(void)
{
    char *table = map_table(MiB << 20);
    for (size_t i = 0; i < 2000; i++)
        touch(table + i * 200 * MiB, 48 << 10);
}

SITE void fill_values(void)
{
    char *table = map_table(MiB << 21);
    for (size_t i = 0; i < 2000; i++)
        touch(table + i * 400 * MiB, 16 << 10);
}

static void two_sparse(void)
{
    fill_keys();
    fill_values();
    usleep(500000);
}

/* Would use 320 MiB of 10,000. */
static void thin_segments(void)
{
    static char *segments[2500];
    bool is_shared = strcmp(argument, "shared") == 0;
    for (size_t i = 0; i < 2500; i++)
        segments[i] = is_shared ? mmap(NULL, 4 * MiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)
                                : malloc(4 * MiB);
    for (size_t i = 0; i < 2500; i++)
        touch(segments[i], 128 << 10);
}

/* Needs 600 MiB, one page of each series at a time. */
static void series_in_step(void)
{
    static char *series[300];
    for (size_t i = 0; i < 300; i++)
        series[i] = malloc(2 * MiB);
    for (size_t at = 0; at < 2 * MiB; at += PAGE)
        for (size_t i = 0; i < 300; i++)
            touch(series[i] + at, 1);
}

/* Each worker writes 30 MiB of its own, in a mapping of which the parent has written 40. */
static void fresh_slices(void)
{
    char *table = map_table(200 * MiB);
    touch(table, 40 * MiB);
    for (size_t worker = 0; worker < 4; worker++) {
        if (fork() == 0) {
            touch(table + (40 + 30 * worker) * MiB, 30 * MiB);
            sleep(1);
            _exit(0);
        }
    }
    while (wait(NULL) > 0) {
    }
}

static void files(void)
{
    static char page[PAGE];
    for (int i = 0; i < 60000; i++) {
        char name[256];
        snprintf(name, sizeof name, "%s/%d", argument, i);
        int file = creat(name, 0600);
        if (write(file, page, sizeof page) < 0 || close(file) != 0)
            exit(77);
    }
    build_index(300 * MiB);
}

SITE void open_shard(void)
{
    if ((sink = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED)
        exit(77);
    touch(sink, PAGE);
}

static void shards(void)
{
    for (int i = 0; i < 30000; i++)
        open_shard();
    sleep(1);
}

/* As with a DataLoader's batches, the process that keeps a file mapped has touched none of it. */
SITE void map_batch(int number)
{
    char name[256];
    snprintf(name, sizeof name, "/dev/shm/batch_%d", number);
    int file = open(name, O_RDWR | O_CREAT, 0600);
    if (posix_fallocate(file, 0, PAGE) != 0 || (sink = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED)
        exit(77);
    close(file);
}

static void batches(void)
{
    for (int i = 0; i < 30000; i++)
        map_batch(i);
    sleep(1);
}

SITE void make_state(void)
{
    touch(sink = malloc(MiB / 4), MiB / 4);
    sink = NULL;
}

/* glibc maps each block by itself, and the reserves between them keep the kernel from joining them. */
static void apart(void)
{
    for (int i = 0; i < 600; i++) {
        make_state();
        sink = mmap(NULL, MiB / 4 + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
}

SITE void load_records(char **pieces, size_t count, size_t size)
{
    while (count--) {
        pieces[count] = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        touch(pieces[count], size);
    }
}

/* Each of 20 workers copies the same 4 MiB of 100: at one end, or "scattered". */
static void copying_pool(void)
{
    enum { PIECES = 3200, COPIED = 128, SIZE = 32 << 10, WORKERS = 20 };
    static char *pieces[PIECES];
    int done[2], is_scattered = strcmp(argument, "scattered") == 0;
    load_records(pieces, PIECES, SIZE);
    if (pipe(done) != 0)
        exit(77);
    for (int worker = 0; worker < WORKERS; worker++) {
        if (fork() != 0)
            continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (size_t i = 0; i < COPIED; i++)
            touch(pieces[is_scattered ? i * (PIECES / COPIED) + (size_t)random() % (PIECES / COPIED) : PIECES - 1 - i],
                  SIZE);
        close(done[1]);
        pause();
    }
    close(done[1]);
    (void)!read(done[0], &(char){0}, 1);
    sleep(1);
    build_index(300 * MiB);
}

static pthread_barrier_t team;

SITE void take_scratch(void)
{
    touch(sink = malloc(8 * MiB), 8 * MiB);
    sink = NULL;
}

/* Each thread takes one block in its turn, unless "one" takes them all. */
static void *work_in_team(void *number)
{
    pthread_barrier_wait(&team);
    bool is_alone = strcmp(argument, "one") == 0;
    for (size_t turn = 0; turn < 64; turn++) {
        if ((size_t)number == (is_alone ? 0 : turn)) {
            take_scratch();
            usleep(20000);
        }
        pthread_barrier_wait(&team);
    }
    return NULL;
}

static void old_team(void)
{
    pthread_barrier_init(&team, NULL, 64);
    for (size_t i = 0; i < 64; i++) {
        if (i == 63)
            usleep(500000);
        pthread_create(&(pthread_t){0}, NULL, work_in_team, (void *)i);
    }
    pause();
}

/* Each path through the tree is a stack of its own. */
SITE void descend(unsigned depth)
{
    if (!depth) {
        free(sink = malloc(MiB / 2));
        return;
    }
    descend(depth - 1);
    descend(depth - 1);
    sink = NULL;
}

SITE void remember_rows(void)
{
    for (int i = 0; i < 1000; i++)
        touch(sink = malloc(100000), 100000);
}

static void stacks(void)
{
    descend(18);
    remember_rows();
    build_index(300 * MiB);
}

/* Every small block is freed, while the set of recorded blocks grows through several sizes. */
SITE void make_scratch(void **blocks, size_t count)
{
    while (count--)
        blocks[count] = malloc(30000);
}

static void all_freed(void)
{
    static void *blocks[100000];
    make_scratch(blocks, 100000);
    for (size_t i = 0; i < 100000; i++)
        free(blocks[i]);
    build_index(600 * MiB);
}

SITE void *try_buffer(void)
{
    void *block = malloc(2 * MiB);
    sink = block;
    return block;
}

static void repeats(void)
{
    for (int kept = 0; kept < 40; kept++) {
        for (int round = 20000 + kept; round >= 0; round--) {
            char *block = try_buffer();
            if (round)
                free(block);
            else
                touch(block, 2 * MiB);
        }
    }
    build_index(20 * MiB);
    usleep(200000);
}

SITE void add_row(void)
{
    if (!(sink = malloc(100)))
        exit(3);
}

static void late_rlimit(void)
{
    for (int i = 0; i < 200000; i++)
        add_row();
    setrlimit(RLIMIT_DATA, &(struct rlimit){100 * MiB, 100 * MiB});
    for (;;)
        add_row();
}

/* Large blocks take it to its limit, while small ones only come and go. Then a small one is refused. */
static void rlimit_by_large_blocks(void)
{
    for (int i = 0; i < 200000; i++)
        add_row();
    setrlimit(RLIMIT_DATA, &(struct rlimit){100 * MiB, 100 * MiB});
    sink = malloc(60 * MiB);
    for (int i = 0; i < 200000; i++) {
        add_row();
        free(sink);
    }
    setrlimit(RLIMIT_DATA, &(struct rlimit){60 * MiB, 60 * MiB});
    for (;;)
        add_row();
}

/* Children that only wait. Their parent goes on a little, and then takes too much. */
static void fork_and_overflow(void)
{
    for (int left = atoi(argument); left > 0; left--) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            pause();
        }
    }
    for (int i = 0; i < 30; i++) {
        build_index(MiB);
        usleep(50000);
    }
    build_index(4096 * MiB);
}

static void idle(void)
{
    for (int i = 0; i < 40000; i++)
        sink = malloc(100000);
    fork_and_overflow();
}

static void idle_with_tiles(void)
{
    load_tiles(4000);
    fork_and_overflow();
}

static void idle_programs(void)
{
    for (int left = atoi(argument); left > 0; left--) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            execlp("sleep", "sleep", "600", NULL);
        }
    }
    sleep(1);
    for (int i = 0; i < 30; i++) {
        build_index(2 * MiB);
        usleep(50000);
    }
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {{"tiles", tiles},
                {"large-heap", large_heap},
                {"endless-tiles", endless_tiles},
                {"half-filled", half_filled},
                {"sparse", sparse},
                {"files", files},
                {"shards", shards},
                {"batches", batches},
                {"old-team", old_team},
                {"two-sparse", two_sparse},
                {"thin-segments", thin_segments},
                {"series-in-step", series_in_step},
                {"fresh-slices", fresh_slices},
                {"apart", apart},
                {"copying-pool", copying_pool},
                {"stacks", stacks},
                {"all-freed", all_freed},
                {"repeats", repeats},
                {"rlimit-by-large-blocks", rlimit_by_large_blocks},
                {"late-rlimit", late_rlimit},
                {"idle", idle},
                {"idle-with-tiles", idle_with_tiles},
                {"idle-programs", idle_programs}};
    argument = arguments[count - 1];
    for (size_t i = 0; count > 1 && i < sizeof jobs / sizeof *jobs; i++) {
        if (strcmp(arguments[1], jobs[i].name) == 0) {
            jobs[i].run();
            return 0;
        }
    }
    return 2;
}
