/* steady PROCESSES MIB_EACH SECONDS [COMMAND...]: holds that memory, and keeps allocating a little.
 * With a command, it runs that instead of waiting, and prints the seconds that it took. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static char *volatile last_block;

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void fill(size_t size)
{
    last_block = malloc(size);
    for (size_t at = 0; at < size; at += 4096)
        last_block[at] = 1;
}

int main(int count, char **arguments)
{
    if (count < 4)
        return 2;
    long processes = atol(arguments[1]);
    while (--processes > 0 && fork() != 0) {
    }
    for (long left = atol(arguments[2]); left > 0; left -= 64)
        fill((size_t)(left < 64 ? left : 64) * MIB);
    if (processes == 0)
        fputs("filled\n", stderr);
    double start_s = now_s();
    while (now_s() < start_s + atof(arguments[3])) {
        fill(MIB / 2);
        usleep(20000);
        free(last_block);
    }
    start_s = now_s();
    if (count > 4 && posix_spawnp(&(pid_t){0}, arguments[4], NULL, NULL, arguments + 4, environ) != 0)
        return 127;
    while (wait(NULL) > 0) {
    }
    printf("%f\n", now_s() - start_s);
    return 0;
}
