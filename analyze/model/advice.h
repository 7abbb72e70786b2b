/* The --mem to ask for. */
#pragma once

#include "report.h"

struct advice advice_derive(const struct report *report);

/* The need with its margin, rounded up to a figure that people would type. */
uint64_t advice_with_margin(uint64_t need_bytes);
