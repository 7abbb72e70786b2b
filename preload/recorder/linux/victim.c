#include "recorder/linux/victim.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

/* Where Yama would refuse, it would also log the attempt. */
bool victim_may_be_held(void)
{
    char scope[8] = "";
    read_file_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return scope[0] <= '0' || (scope[0] < '3' && geteuid() == 0);
}

static pid_t hold_thread(pid_t thread, const struct process_stat *stat)
{
    bool is_dying = !stat->is_zombie && (stat->is_exiting || stat->is_killed);
    return is_dying && ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0 ? thread : 0;
}

/* The thread that ends last frees the memory, and the others may be gone long before it. */
pid_t victim_hold(pid_t pid, const struct process_stat *first)
{
    pid_t held = hold_thread(pid, first);
    int fd = held ? -1 : open_process_file(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (struct dirent *entry; !held && folder && (entry = readdir(folder));) {
        struct process_stat stat;
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        held = thread > 0 && read_process_stat(thread, &stat) ? hold_thread(thread, &stat) : 0;
    }
    if (folder)
        closedir(folder);
    return held;
}

/* What is left of the process is this thread, and its first if that is another. */
bool victim_has_ended(pid_t thread)
{
    struct process_stat stat;
    return !read_process_stat(thread, &stat) || (stat.is_zombie && stat.threads <= 2);
}

bool victim_release(pid_t thread)
{
    return waitpid(thread, NULL, WNOHANG | __WALL) != 0;
}
