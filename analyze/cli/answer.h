/* From traces to the output that the options ask for. Functions return an exit status, and have said what went wrong.
 */
#pragma once

#include "cli/options.h"

/* The caller frees the domains, whatever the status. */
int answer_read(const struct options *options, const path_list *paths, struct job *job);

int answer_render(const struct options *options, const struct job *job);

/* Whether a recorder is still writing one of the traces. */
bool is_any_growing(const struct job *job);
