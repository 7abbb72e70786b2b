/* Programs that take descriptors for their own, or write where they should not. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "fixture.h"

enum { NUMBERS = 1000 };

static void expect_untouched(void)
{
    for (int fd = 0; fd < NUMBERS; fd++) {
        struct stat file;
        CHECK(fstat(fd, &file) == 0 && file.st_size == 8 && lseek(fd, 0, SEEK_CUR) == 0);
    }
    CHECK(dup(0) == NUMBERS && close(NUMBERS) == 0);
}

/* Every number, those of stdin, stdout and stderr too, becomes a file with an offset that any read or write moves. */
static void reuse_every_number(void)
{
    churn();
    for (int fd = 0; fd < 4096; fd++)
        close(fd);
    int first = open("precious", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(first == 0 && pwrite(first, "precious", 8, 0) == 8);
    for (int fd = 1; fd < NUMBERS; fd++)
        CHECK(dup(first) == fd);
    churn();
    pid_t child = fork();
    hold(child ? 1 : 32);
    if (child)
        expect_success(child);
    expect_untouched();
    _exit(0);
}

static void list_open(void)
{
    churn();
    for (int fd = 0; fd < NUMBERS; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            dprintf((int)strtol(arguments[2], NULL, 10), "%d ", fd);
    _exit(0);
}

static void no_number_left(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
    pid_t child = fork();
    hold(child ? 32 : 1);
    if (!child)
        _exit(0);
    expect_success(child);
}

/* `scribble SEED` overwrites its ring with noise while it goes on allocating; a child then allocates in peace. */
static void scribble(void)
{
    uint64_t *start = NULL, *end = NULL, noise = strtoull(arguments[2], NULL, 10) * 0x9e3779b97f4a7c15;
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "memtrace-ring"))
            CHECK(sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2);
    CHECK(start && fclose(maps) == 0);
    for (int round = 0; round < 20; round++) {
        for (uint64_t *word = start; word < end - 512; word++) {
            noise = noise * 6364136223846793005 + 1442695040888963407;
            *word = round % 2 ? noise : (noise >> 20) & 0x1ff001f000f; /* half look like the heads of events */
        }
        churn();
        usleep(5000);
    }
    execl(arguments[0], arguments[0], "in_peace", NULL);
}

static void in_peace(void)
{
    hold(32);
}

CASES(CASE(reuse_every_number), CASE(list_open), CASE(no_number_left), CASE(scribble), CASE(in_peace))
