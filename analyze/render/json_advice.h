/* The field `advice`, which a report and a row of the summary have alike. */
#pragma once

#include "explain/report.h"
#include "render/json_writer.h"

void json_advice(struct json *json, const struct advice *advice);
