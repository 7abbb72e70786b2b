/* Writes what the Python threads of one process are running. */
#pragma once

#include "recorder/activity/python_threads.h"
#include "recorder/activity/remote_memory.h"
#include "recorder/ingest/processes.h"

/* A process that has offered its memory. */
struct interpreter {
    int memory_fd;
    struct python_process python;
    struct table threads; /* what each was last seen doing */
    size_t next_thread;   /* where the last look ran out of time */
};

/* Serves one process after another. */
struct executing {
    struct processes *processes;
    size_t frames_added; /* to the trace's table */
    char text[PATH_MAX];
    struct python_reader reader;
    struct remote_memory memory;
};

void executing_start(struct executing *executing, struct processes *processes);

/* Keeps a copy of the descriptor. NULL if the offer is of no use. */
struct interpreter *interpreter_new(const struct python_offer *offer, int memory_fd);
void interpreter_free(struct interpreter *interpreter);

/* Makes `memory` and `reader` this process's, and lists its threads. */
void executing_turn_to(struct executing *executing, const struct process *process, struct interpreter *interpreter,
                       int pagemap_fd, uint64_t deadline_ns);

void executing_look(struct executing *executing, const struct process *process, struct interpreter *interpreter,
                    uint64_t deadline_ns);

/* The stack of the first thread that is running, or of the only one unless it sleeps; else 0. Writes no record. */
uint32_t executing_running_stack(struct executing *executing, const struct process *process,
                                 struct interpreter *interpreter, int pagemap_fd, uint64_t deadline_ns);
