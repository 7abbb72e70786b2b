/* Use over time against the limit, in a terminal. */
#pragma once

#include "explain/report.h"
#include "render/terminal.h"

void render_chart(struct terminal *terminal, const struct report *report);
