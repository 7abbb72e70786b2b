/* A loop of malloc and free of 1 MiB, which is never written: large_pairs [MILLIONS] */
#include <stdlib.h>

static void *volatile block;

int main(int count, char **arguments)
{
    for (long left = (count > 1 ? atol(arguments[1]) : 30) * 1000000; left > 0; left--)
        free(block = malloc(1 << 20));
    return 0;
}
