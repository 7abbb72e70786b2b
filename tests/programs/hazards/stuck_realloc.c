/* A realloc that never returns once it has moved a large block, as if its thread had lost the CPU there. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_realloc(void *old, size_t size); /* NOLINT(bugprone-reserved-identifier) */

void *realloc(void *old, size_t size)
{
    void *block = __libc_realloc(old, size);
    if (block && block != old && size > (size_t)40 << 20) {
        memset(block, 1, size);
        usleep(300000);
        exit(0);
    }
    return block;
}
