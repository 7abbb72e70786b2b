/* Linked to the real cudart. With a stand-in driver as its argument, it goes on to call the function that the runtime
 * was given for cuMemHostAlloc, which the runtime itself refuses to do with a stand-in. */
#include <dlfcn.h>
#include <stdio.h>

#include "api.h"

int main(int count, char **paths)
{
    static char table[4096];
    void *driver = count > 1 ? dlopen(paths[1], RTLD_NOW) : NULL, *block;
    printf("%d", cudaMallocHost(&block, 1 << 20));
    printf(" %d", cudaHostAlloc(&block, 1 << 20, 0));
    printf(" %d", cudaHostRegister(table, sizeof table, 0));
    printf(" %d", cudaMallocManaged(&block, 1 << 20, 1));
    printf(" %d\n", cudaFreeHost(table));
    if (!driver)
        return 0;
    void **slot = *(void ***)dlsym(driver, "allocation_slot");
    return ((__typeof__(cuMemHostAlloc) *)*slot)(&block, 48 << 20, 0);
}
