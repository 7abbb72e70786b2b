/* The launcher's connection to the recorder. Without a recorder, every call here does nothing. */
#pragma once

#include <sys/types.h>

#include "memtrace/session.h"
#include "options.h"

/* Finds or starts the recorder, and sets the environment that the command is to inherit. Warns if it cannot. */
bool link_open(const struct options *options);

/* Readable when link_receive has something; -1 once the recorder has gone. */
int link_descriptor(void);

void link_send(enum message_type type, pid_t pid, int status, const char *text);

/* Reads one message, and prints its notice. */
void link_receive(void);

/* Reports the command's end, waits within a bound for the trace to be written, and prints the verdict. */
void link_close(pid_t pid, int status, bool is_silent);
