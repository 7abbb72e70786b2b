#include "recorder/activity/threads.h"

#include <dirent.h>
#include <fcntl.h>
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

bool thread_read_state(pid_t pid, pid_t thread, bool sleeps_in_select, enum thread_activity *state)
{
    struct process_stat stat;
    /* A kill wakes every thread, which then runs none of its own code. */
    if (!read_thread_stat(pid, thread, &stat) || stat.is_zombie || stat.is_killed || stat.has_taken_fatal_signal ||
        stat.is_exiting)
        return false;
    if (stat.state != 'S') {
        *state = stat.state == 'R' || stat.state == 'D' ? THREAD_RUNNING : THREAD_UNKNOWN;
        return true;
    }
    char text[128]; /* the kernel function in which it sleeps */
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
