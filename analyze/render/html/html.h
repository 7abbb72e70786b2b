/* --html. The verdict and the findings are plain markup, so they show where scripts do not run. The scripts in
 * analyze/render/html/page draw the rest. */
#pragma once

#include <stdio.h>

#include "job/merge.h"

/* A page that `reloads` asks the browser to read it again every few seconds. */
void render_html(FILE *out, const struct job *job, size_t top, bool reloads);
