/* Where a Python file writes into an array that one of its lines made.
 *
 * A page fault is sampled with its native frames only, and a line that stores one row is over too soon for a look to
 * meet it. But the source often has just one line that can be meant.
 */
#pragma once

#include "symbols/stacks.h"

struct item_write {
    const char *name;          /* interned: what the array is called */
    const struct stack *stack; /* of one frame; NULL unless exactly one other line of the file has `name[...] =` */
};

/* `line` is one such as `self.table = np.zeros(n)`. */
struct item_write item_write_for(const struct frame *line);
