/* Holds 64 MiB for a moment. It needs nothing but the C library, of any age. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *volatile table;

static __attribute__((noinline)) void fill_table(void)
{
    table = malloc(64 << 20);
    memset(table, 1, 64 << 20);
}

int main(void)
{
    fill_table();
    usleep(300000);
    return 0;
}
