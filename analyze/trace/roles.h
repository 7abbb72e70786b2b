/* What a process is to the job's owner: its role, and the command that they typed. */
#pragma once

#include "memtrace/containers.h"

enum process_role {
    PROCESS_ROLE_NONE,
    PROCESS_ROLE_RANK,
    PROCESS_ROLE_MULTIPROCESSING, /* also concurrent.futures; the workers below are built on it */
    PROCESS_ROLE_DATALOADER,
    PROCESS_ROLE_DASK,
    PROCESS_ROLE_JOBLIB,
    PROCESS_ROLE_RAY,
    PROCESS_ROLE_JUPYTER_KERNEL,
};

/* For JSON and for people; NULL for PROCESS_ROLE_NONE. */
const char *role_id(enum process_role role);
const char *role_name(enum process_role role);

/* The role of a process that was started with this command line. */
enum process_role role_of_command(const char *command);

/* The role of a process that is inside this Python function. The innermost function that has one decides. */
enum process_role role_of_function(const char *function, const char *file);

/* Whether a command only sets something up and then runs the rest of its line, as env and taskset do. */
bool command_only_passes_on(const char *command);

/* Whether one command became the other through a wrapper that changed more than the program's path. */
bool command_was_rewritten(const char *typed, const char *command);

/* Takes the first word off a quoted command line. It is interned, and NULL at the end. */
const char *command_next_word(const char **command);
