/* Tables of processes and of nodes in a terminal. */
#pragma once

#include "job/merge.h"
#include "render/terminal.h"

/* Prints nothing, and returns false, unless several processes are of note. */
bool render_processes(struct terminal *terminal, const struct report *report, size_t top);

void render_domains(struct terminal *terminal, const struct job *job, size_t top);
