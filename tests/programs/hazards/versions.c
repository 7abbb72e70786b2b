/* `versions FILE` starts a script that has no #! line with each version of posix_spawn, and prints what came of it.
 * Then it prints which of glibc's newer functions it can find. */
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__typeof__(posix_spawn) old_spawn, old_spawnp;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver old_spawnp, posix_spawnp@GLIBC_2.2.5");

extern void weak_fork(void) __asm__("_Fork") __attribute__((weak));

static void try(const char *label, __typeof__(posix_spawn) *spawn, char **words)
{
    pid_t child = 0;
    int status = 0, error = spawn(&child, words[0], NULL, NULL, words, environ);
    if (!error)
        waitpid(child, &status, 0);
    printf("%s: %s\n", label, !error && WEXITSTATUS(status) == 7 ? "ran" : "failed");
}

int main(int count, char **words)
{
    if (count != 2)
        return 2;
    try("posix_spawn", posix_spawn, words + 1);
    try("posix_spawnp", posix_spawnp, words + 1);
    try("old posix_spawn", old_spawn, words + 1);
    try("old posix_spawnp", old_spawnp, words + 1);
    try("looked up", dlsym(RTLD_DEFAULT, "posix_spawn"), words + 1);
    try("looked up next", dlsym(RTLD_NEXT, "posix_spawn"), words + 1);
    printf("_Fork: %d, execveat: %d\n", weak_fork != NULL, dlsym(RTLD_DEFAULT, "execveat") != NULL);
    return 0;
}
