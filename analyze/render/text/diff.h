/* --diff: which holders grew between two runs, at their peaks or at the time that --at gives. */
#pragma once

#include "explain/report.h"
#include "render/terminal.h"

/* `top` is how many rows to show; with 0, those that changed noticeably. */
void render_diff(struct terminal *terminal, const struct report *old, const struct report *new, size_t top);

void render_diff_json(FILE *out, const struct report *old, const struct report *new);
