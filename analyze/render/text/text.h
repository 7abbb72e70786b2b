/* The report as people read it. */
#pragma once

#include "job/merge.h"
#include "render/terminal.h"

struct text_options {
    size_t top; /* rows in each table; 0 for those that matter */
    bool full_stacks;
};

void render_text(struct terminal *terminal, const struct job *job, struct text_options options);

/* The few lines that memtrace prints when a job fails. */
void render_brief(struct terminal *terminal, const struct job *job);

/* The line that it prints when headroom is low and falling. */
void render_warning(struct terminal *terminal, const struct report *report);
