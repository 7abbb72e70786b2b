/* Asks the kernel for pages of a kind, from Linux 6.7 on. Unlike a read of pagemap, this passes over empty stretches at
 * no cost. `fd` is of /proc/PID/pagemap, and both return false where the kernel cannot do it. */
#pragma once

#include "memtrace/base.h"

/* Adds the bytes of the range that map the zero page. */
bool page_search_count_zeroes(int fd, uint64_t start, uint64_t end, uint64_t *bytes);

/* Moves `address` up to the next page that is in RAM and is not the zero page, or to `end`. */
bool page_search_next_resident(int fd, uint64_t *address, uint64_t end);
