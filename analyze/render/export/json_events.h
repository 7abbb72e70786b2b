/* The JSON fields for --signal, marks, and the containers that keep a leak. */
#pragma once

#include "explain/report.h"
#include "render/json_writer.h"

void json_early_signal(struct json *json, const struct report *report);
void json_marks(struct json *json, const struct report *report);
void json_keepers(struct json *json, const struct report *report);
