/* Preloaded, it makes every file seem to lie on GPFS. */
#include <sys/statfs.h>

int statfs(const char *path, struct statfs *system)
{
    (void)path;
    *system = (struct statfs){.f_type = 0x47504653};
    return 0;
}
