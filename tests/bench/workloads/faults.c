/* faults MIB: does nothing but take page faults. Each round fills more of one block, so each sets a new peak. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 8 }; /* they add up to MIB, and the last fills 2/9 of that */

int main(int count, char **arguments)
{
    size_t page = (size_t)getpagesize(), total = count > 1 ? strtoul(arguments[1], NULL, 10) << 20 : 0;
    size_t step = total / (ROUNDS * (ROUNDS + 1) / 2) / page * page;
    char *block = mmap(NULL, ROUNDS * step, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return 1;
    madvise(block, ROUNDS * step, MADV_NOHUGEPAGE);
    for (size_t size = step; size <= ROUNDS * step; size += step) {
        madvise(block, size, MADV_DONTNEED);
        for (size_t at = 0; at < size; at += page)
            ((volatile char *)block)[at] = 1;
    }
    return 0;
}
