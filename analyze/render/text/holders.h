/* The table of who held the memory. */
#pragma once

#include "explain/report.h"
#include "render/terminal.h"

/* `top` is how many rows to show; with 0, those that matter. With `full_stacks`, each stack is a row of its own. */
void render_holders(struct terminal *terminal, const struct report *report, size_t top, bool full_stacks);
