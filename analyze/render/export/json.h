/* --json. docs/json.md lists the fields, which later releases keep. */
#pragma once

#include <stdio.h>

#include "job/merge.h"

void render_json(FILE *out, const struct job *job);
