/* A site's summary in each of its formats. `top` bounds the tables, and is 0 for the usual length. */
#pragma once

#include "render/terminal.h"
#include "site/summary.h"

void render_summary_text(struct terminal *terminal, const struct summary *summary, size_t top);
void render_summary_json(FILE *out, const struct summary *summary);

/* The rows alone. */
void render_summary_csv(FILE *out, const struct summary *summary);

/* The totals alone, as gauges. */
void render_summary_prometheus(FILE *out, const struct summary *summary, size_t top);
