/* The launcher's connection to the recorder. Without a recorder, every call here does nothing. */
#pragma once

#include <sys/types.h>

#include "launcher/options.h"
#include "memtrace/session.h"

/* Finds or starts the recorder, and sets the environment that the command is to inherit. Warns if it cannot. */
bool connection_open(const struct options *options);

/* Readable when connection_receive has something; -1 once the recorder has gone. */
int connection_descriptor(void);

void connection_send(enum message_type type, pid_t pid, int status, const char *text);

/* Reads one message, and prints its notice. */
void connection_receive(void);

/* Reports the command's end, waits within a bound for the trace to be written, and prints the verdict. */
void connection_close(pid_t pid, int status, bool is_silent);

/* Starts a recorder of its own that watches the process. Says why if it cannot. */
bool connection_attach(const struct options *options, pid_t pid);

/* Reads one message, and prints its notice. False once the watching is over. */
bool connection_hear_of_target(void);

/* Ends the watching unless it is over, and prints the whole report. False if there is no trace. */
bool connection_detach(pid_t pid);
