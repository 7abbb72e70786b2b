#include "recorder/linux/victims.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

/* Where Yama would refuse, it would also log the attempt. */
static bool may_trace(void)
{
    char scope[8] = "";
    read_file_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    return scope[0] <= '0' || (scope[0] < '3' && geteuid() == 0);
}

static bool hold_thread(struct victims *victims, pid_t thread)
{
    struct process_stat stat;
    if (thread <= 0 || !read_process_stat(thread, &stat) || stat.is_zombie || !(stat.is_exiting || stat.is_killed) ||
        ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0)
        return false;
    victims->threads[victims->count++] = thread;
    return true;
}

bool victims_hold(struct victims *victims, pid_t pid)
{
    if (victims->count == MOST_HELD || !may_trace())
        return false;
    if (hold_thread(victims, pid))
        return true;
    int fd = open_process_file(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    bool is_held = false;
    for (struct dirent *entry; !is_held && folder && (entry = readdir(folder));)
        is_held = hold_thread(victims, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return is_held;
}

bool victims_have_ended(const struct victims *victims)
{
    struct process_stat stat;
    for (size_t i = 0; i < victims->count; i++)
        if (read_process_stat(victims->threads[i], &stat) && !stat.is_zombie)
            return false;
    return true;
}

void victims_release(struct victims *victims)
{
    for (size_t i = victims->count; i--;)
        if (waitpid(victims->threads[i], NULL, WNOHANG | __WALL) != 0)
            victims->threads[i] = victims->threads[--victims->count];
}
