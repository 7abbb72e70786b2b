/* The --mem to ask for.
 *
 * A job that completed needs its measured peak. One that memory stopped needs more than it had, and the trace may show
 * how much more: the rest of a block, the rest of an input file, workers that had yet to reach their siblings' size, or
 * a program's own setting. Each gives a least need. That is the whole answer only where nothing is known to follow it.
 * Otherwise the need is unknown, and the advice is to double: a try that fails costs far more than memory that is left
 * over, and the next run measures it.
 */
#pragma once

#include "explain/report.h"

enum { HEAP_OVERHEAD_PERCENT = 20 }; /* what a runtime takes beside a large heap */

/* The report has its growth and its verdict. */
struct advice advice_derive(const struct report *report);

/* As scripts know it: "projection". */
const char *basis_name(enum basis basis);

/* The largest process of a completed job that sizes its heap from the limit, or NULL. */
const struct process *advice_sizing_runtime(const struct report *report);

/* The heap to try in place of one that was full. */
uint64_t advice_larger_heap(uint64_t heap_bytes);

/* A measured need with its margin, rounded up to a figure that people would type. */
uint64_t advice_with_margin(uint64_t need_bytes);
