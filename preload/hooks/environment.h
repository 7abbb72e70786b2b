/* Keeps the variables that tracing needs in the environment of every program that this one starts.
 *
 * The exec hooks run in children of vfork, so the functions that they call change no state and allocate nothing.
 */
#pragma once

#include "hooks.h"

enum { MAX_ADDED_VARIABLES = 4 };

/* The prefix below which this library is installed. */
const char *environment_prefix(void);

/* Notes the variables' values, as the program may change or overwrite them later. */
void environment_remember(const char *recorder_name);

/* Puts the recorder's name into this process's own environment. Allocates. */
void environment_publish(void);

/* The room that environment_restore needs; both are 0 if the environment is to be passed on as it is. */
struct environment_size {
    size_t entries, text_bytes;
};

struct environment_size environment_measure(char *const environment[]);

/* Returns `entries`, filled with the environment and what it lacks. The caller's own variables keep their values. */
char **environment_restore(char *const environment[], char **entries, char *text);

/* For system and popen: writes a shell command that exports what `environ` lacks, or nothing. False if it does not fit.
 */
bool environment_shell_prologue(char *buffer, size_t size);
