/* Keeps tracing alive in every program that this one starts, whatever environment it is given.
 *
 * What the caller's environment lacks is added for the dynamic linker, and the library in the new program takes it out
 * again. So `env -i env` prints nothing, and a script that restarts itself until LD_PRELOAD is to its liking ends.
 *
 * The exec hooks run in children of vfork, so the functions that they call change no state and allocate nothing.
 */
#pragma once

#include "hooks/base/hooks.h"

/* The prefix below which this library is installed. */
const char *environment_prefix(void);

/* Notes the variables' values, as the program may change or overwrite them later. */
void environment_remember(const char *recorder_name);

/* Before main: takes out what environment_repair added, or else names the recorder in this process's own environment.
 * Allocates. */
void environment_settle(bool is_recording);

/* From next.malloc: `environ` without this library in LD_PRELOAD, and with room for `spare` more entries. NULL if the
 * library was not loaded that way. */
char **environment_without_library(size_t spare);

/* The room that environment_repair needs; both are 0 if the environment is to be passed on as it is. */
struct environment_size {
    size_t entries, text_bytes;
};

struct environment_size environment_measure(char *const environment[]);

/* Returns `entries`, filled with the environment and what it lacks. This library goes first in LD_PRELOAD, or an
 * allocator ahead of it would hide every block. */
char **environment_repair(char *const environment[], char **entries, char *text);

/* For system and popen: a shell command from next.malloc that runs `command` with what `environ` lacks; or NULL. */
char *environment_wrap_command(const char *command);
