/* shortages NAME [NUMBER]: jobs that run into something other than an OOM kill, and their near misses. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIB (1UL << 20)

static void *rest(void *unused)
{
    return unused;
}

static int start_thread(size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (stack_bytes)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    return pthread_create(&thread, &attributes, rest, NULL) || pthread_join(thread, NULL);
}

/* Neighbours differ in their access, so that the kernel cannot merge them. */
static int map_pages(unsigned long count)
{
    for (unsigned long i = 0; i < count; i++)
        if (mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            break;
    return 1;
}

/* Reads pages of a file of that size at random, for some seconds, and then ends as at a time limit. */
static int look_up(size_t size, time_t seconds)
{
    static char block[MIB];
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);
    memset(block, 1, sizeof block);
    for (size_t at = 0; at < size; at += MIB)
        if (write(fd, block, MIB) != MIB || (at % (8 * MIB) == 0 && fsync(fd) != 0))
            return 2;
    const volatile char *index = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    for (time_t end = time(NULL) + seconds; size && index != MAP_FAILED && time(NULL) < end;)
        (void)index[(size_t)random() % size];
    return raise(SIGTERM);
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";
    unsigned long number = count > 2 ? strtoul(arguments[2], NULL, 10) : 0;
    if (strcmp(name, "say") == 0 && count > 2)
        return fprintf(stderr, "%s\n", arguments[2]) > 0 && usleep(50000) == 0;
    if (strcmp(name, "thread") == 0)
        return start_thread(number * MIB);
    if (strcmp(name, "smaller-thread") == 0)
        return start_thread(number * MIB) && start_thread(MIB);
    if (strcmp(name, "mappings") == 0)
        return map_pages(number);
    if (strcmp(name, "look-up") == 0)
        return look_up(number * MIB, 8);
    fputs("usage: shortages NAME [NUMBER]\n", stderr);
    return 2;
}
