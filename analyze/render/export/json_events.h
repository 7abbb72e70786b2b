/* The JSON fields for what the job and memtrace told each other. */
#pragma once

#include "explain/report.h"
#include "render/json_writer.h"

void json_early_signal(struct json *json, const struct report *report);
void json_marks(struct json *json, const struct report *report);
