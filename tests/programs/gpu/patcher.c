/* Finds functions as UCX does before it overwrites their code, and prints which libraries they are in. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void print_libraries(void);

void print_libraries(void)
{
    static const char *const names[] = {"munmap", "cuMemFree_v2"};
    Dl_info place;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (dladdr(dlsym(RTLD_DEFAULT, names[i]), &place))
            puts(strrchr(place.dli_fname, '/') + 1);
}
