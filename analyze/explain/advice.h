/* The --mem to ask for. */
#pragma once

#include "explain/report.h"

enum { HEAP_OVERHEAD_PERCENT = 20 }; /* what a runtime takes beside a large heap */

struct advice advice_derive(const struct report *report);

/* The kill after the first that needs clearly more than it does, and that the advice is for; or NULL. */
const struct crossing *advice_later_stop(const struct report *report);

/* The largest process of a completed job that sizes its heap from the limit, or NULL. */
const struct process *advice_sizing_runtime(const struct report *report);

/* The need with its margin, rounded up to a figure that people would type. */
uint64_t advice_with_margin(uint64_t need_bytes);
