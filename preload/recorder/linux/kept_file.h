/* A file of /proc that is read at every poll. To open and close it costs as much as to read it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* All zeroes is a new one. */
struct kept_file {
    pid_t thread; /* whose file is open; 0 if none is */
    int fd;
    bool may_stay;
};

/* A descriptor of /proc/THREAD/NAME, or -1. Call kept_file_rest after reading it. */
int kept_file_open(struct kept_file *file, pid_t thread, const char *name);

/* Leaves it open if it was read, and the recorder has few descriptors. */
void kept_file_rest(struct kept_file *file, bool was_read);

void kept_file_close(struct kept_file *file);
