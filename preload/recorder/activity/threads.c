#include "recorder/activity/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"

static bool read_thread_file(pid_t pid, pid_t thread, const char *name, char *buffer, size_t size)
{
    char path[32];
    snprintf(path, sizeof path, "task/%d/%s", thread, name);
    return read_process_file(pid, path, buffer, size) > 0;
}

uint64_t thread_turns(pid_t pid, pid_t thread)
{
    char text[96];
    return read_thread_file(pid, thread, "schedstat", text, sizeof text) && !ends_with(text, " 0\n")
               ? hash_text(0, text)
               : 0;
}

/* This file does need that right, so it is the last resort. */
static enum thread_activity state_by_system_call(pid_t pid, pid_t thread)
{
    char text[256], *at = text;
    if (!read_thread_file(pid, thread, "syscall", text, sizeof text))
        return THREAD_UNKNOWN;
    if (starts_with(text, "running"))
        return THREAD_RUNNING;
    long number = strtol(at, &at, 10);
    bool has_no_descriptors = strtoull(at, NULL, 16) == 0;
#ifdef SYS_select
    number = number == SYS_select ? SYS_pselect6 : number;
#endif
    if (number == SYS_nanosleep || number == SYS_clock_nanosleep || (number == SYS_pselect6 && has_no_descriptors))
        return THREAD_SLEEPING;
    return number < 0 ? THREAD_UNKNOWN : THREAD_WAITING;
}

/* A kill wakes every thread, which then runs none of its own code. `field` is the space before the state in stat. */
static bool is_dying(const char *field)
{
    enum { STATE_FIELD = 3, FLAGS_FIELD = 9, PENDING_FIELD = 31, PF_EXITING = 0x4, PF_SIGNALED = 0x400 };
    for (unsigned number = STATE_FIELD; field && number <= PENDING_FIELD; number++, field = strchr(field + 1, ' ')) {
        uint64_t signs = number == FLAGS_FIELD     ? PF_EXITING | PF_SIGNALED
                         : number == PENDING_FIELD ? 1U << (SIGKILL - 1)
                                                   : 0;
        if (signs && (strtoull(field, NULL, 10) & signs))
            return true;
    }
    return false;
}

bool thread_read_state(pid_t pid, pid_t thread, bool sleeps_in_select, enum thread_activity *state)
{
    char text[768]; /* the state follows the name */
    const char *name_end = read_thread_file(pid, thread, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!name_end || starts_with(name_end, ") Z") || starts_with(name_end, ") X") || is_dying(name_end + 1))
        return false;
    if (!starts_with(name_end, ") S")) {
        *state = starts_with(name_end, ") R") || starts_with(name_end, ") D") ? THREAD_RUNNING : THREAD_UNKNOWN;
        return true;
    }
    /* The kernel function in which it sleeps. */
    bool is_named = read_thread_file(pid, thread, "wchan", text, sizeof text) && text[0] != '0';
    if (!is_named || (sleeps_in_select && (strstr(text, "select") || strstr(text, "poll_schedule"))))
        *state = state_by_system_call(pid, thread);
    else
        *state = strstr(text, "nanosleep") ? THREAD_SLEEPING : THREAD_WAITING;
    return true;
}

static void find_inner_id(char *line, void *id)
{
    if (starts_with(line, "NSpid:\t"))
        *(uint64_t *)id = strtoull(strrchr(line, '\t'), NULL, 10);
}

pid_t thread_with_inner_id(pid_t pid, uint64_t inner_id)
{
    int fd = open_process_file(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    pid_t found = 0;
    for (struct dirent *entry; !found && folder && (entry = readdir(folder));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        int status_fd = thread > 0 ? open_process_file(thread, "status", O_RDONLY) : -1;
        uint64_t id = 0;
        if (status_fd >= 0) {
            for_each_line(status_fd, find_inner_id, &id);
            close(status_fd);
        }
        found = id == inner_id ? thread : 0;
    }
    if (folder)
        closedir(folder);
    return found;
}
