/* Use over time against the limit, in a terminal. */
#pragma once

#include "model/report.h"
#include "terminal.h"

void render_chart(struct terminal *terminal, const struct report *report);
