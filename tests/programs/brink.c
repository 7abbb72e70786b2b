/* `brink SHAPE` fills a last block at full speed until a 256 MiB cgroup is nearly full, and waits there to be killed.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MiB ((size_t)1 << 20)
#define BRINK (246 * MiB)
#define SITE __attribute__((noinline)) static

static void *volatile kept;

static void fill(volatile char *block, size_t size)
{
    for (size_t at = 0; at < size; at += 4096)
        block[at] = 1;
}

SITE void first_block(size_t size)
{
    fill(kept = malloc(size), size);
}

SITE void last_block_of_all(const char *shape, size_t size)
{
    if (strcmp(shape, "mmap") == 0)
        kept = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else
        kept = strcmp(shape, "calloc") == 0 ? calloc(1, size) : malloc(size);
    __asm__ volatile(""); /* no tail call */
}

int main(int count, char **arguments)
{
    const char *shape = count == 2 ? arguments[1] : "";
    alarm(100);
    for (size_t round = 0; strcmp(shape, "churn") == 0; round++) {
        first_block(MiB + round % 16 * MiB);
        free(kept);
    }
    size_t first_bytes = strcmp(shape, "straw") == 0 ? 225 * MiB : 100 * MiB;
    first_block(first_bytes);
    if (strcmp(shape, "child") == 0 && fork() != 0)
        return wait(NULL) < 0;
    last_block_of_all(shape, strcmp(shape, "straw") == 0 ? 40 * MiB : 400 * MiB);
    fill(kept, BRINK - first_bytes);
    pause();
    return 0;
}
