/* Finds the CPython in a process that has no hooks to say where it is, from its mappings and its files' symbols. */
#pragma once

#include "memtrace/session.h"

enum python_search {
    PYTHON_ABSENT, /* or not started yet */
    PYTHON_FOUND,
    PYTHON_FORBIDDEN, /* the system does not let its memory be read */
    PYTHON_UNKNOWN,   /* a version or a build whose structures are not known */
};

/* With PYTHON_FOUND, fills in what the hooks would have sent. The caller closes *memory_fd then. */
enum python_search python_find(pid_t pid, struct python_offer *offer, int *memory_fd);
