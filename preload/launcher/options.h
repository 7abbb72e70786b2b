/* The launcher's command line. */
#pragma once

#include <sys/types.h>

#include "memtrace/base.h"

/* The strings are as typed, and valid; NULL where an option was not given. */
struct options {
    const char *output, *limit, *sample;
    const char *signal; /* or else from the environment */
    bool is_quiet;
    bool is_mark;       /* the words of `command` are a mark's text */
    pid_t attached_pid; /* then there is no command */
    char **command;
};

/* Exits after --help or --version, and with 2 on a usage error. */
struct options options_parse(int count, char **arguments);
