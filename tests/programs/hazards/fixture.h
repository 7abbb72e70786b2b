/* What the programs in this folder share. Each case checks its own behaviour, and ends holding memory in a function
 * whose name the test looks for in the report. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)
#define SITE __attribute__((noipa, unused)) static /* keeps its own frame and name at -O2 */

#define CHECK(condition) check(!!(condition), #condition, __LINE__)

static inline void check(int holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s (errno %d)\n", line, text, errno);
        _exit(3);
    }
}

static void *volatile last_block;

SITE void *fill(void *block, size_t size)
{
    CHECK(block && block != MAP_FAILED);
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)block)[at] = 1;
    return last_block = block;
}

SITE void hold(size_t mebibytes)
{
    last_block = fill(malloc(mebibytes * MiB), mebibytes * MiB);
}

/* A call that is recorded, with its stack, at any sampling rate. */
SITE void churn(void)
{
    free(fill(malloc(MiB), 1));
}

static inline void expect_success(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

struct named_case {
    const char *name;
    void (*run)(void);
};

static char **arguments;

/* `PROGRAM NAME` runs that case, and prints "done". */
#define CASES(...)                                                                                                     \
    int main(int count, char **words)                                                                                  \
    {                                                                                                                  \
        static const struct named_case cases[] = {__VA_ARGS__};                                                        \
        arguments = words;                                                                                             \
        for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++) {                                       \
            if (strcmp(words[1], cases[i].name) == 0) {                                                                \
                cases[i].run();                                                                                        \
                return puts("done") < 0;                                                                               \
            }                                                                                                          \
        }                                                                                                              \
        return 2;                                                                                                      \
    }
#define CASE(function)                                                                                                 \
    {                                                                                                                  \
#function, function                                                                                            \
    }
