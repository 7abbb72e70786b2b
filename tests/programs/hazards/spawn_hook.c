/* Another tool's hook on posix_spawn. Like most, it has no version. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>

int posix_spawn(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[])
{
    __typeof__(posix_spawn) *real = dlsym(RTLD_NEXT, "posix_spawn");
    puts("the other hook");
    return real(pid, file, actions, attributes, arguments, environment);
}
