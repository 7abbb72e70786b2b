/* A job in two versions: with -DLATER, build_index holds more, and every line and address has moved.
 * `rebuilt` ends by itself, `rebuilt fail` exits with 3, and `rebuilt wait` grows with each line of its stdin. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)
#define SITE __attribute__((noipa)) static

static void *volatile last_block;

#ifdef LATER
#define INDEX_MIB 48
#line 100
#else
#define INDEX_MIB 16
#endif

SITE void fill(char *block, size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        ((volatile char *)block)[at] = 1;
    last_block = block;
}

SITE void load_table(void)
{
    fill(malloc(24 * MiB), 24 * MiB);
    last_block = NULL;
}

static inline __attribute__((always_inline)) void *reserve_nodes(size_t size)
{
    return malloc(size);
}

SITE void build_index(void)
{
    fill(reserve_nodes(INDEX_MIB * MiB), INDEX_MIB * MiB);
    last_block = NULL;
}

SITE void cache_result(void)
{
    fill(malloc(2 * MiB), 2 * MiB);
    last_block = NULL;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    load_table();
    usleep(200000);
    build_index();
    usleep(200000);
    for (int next; strcmp(mode, "wait") == 0 && (next = getchar()) != EOF;)
        if (next == '\n')
            cache_result();
    return strcmp(mode, "fail") == 0 ? 3 : 0;
}
