/* How much each site ever mattered. */
#pragma once

#include "trace/catalog.h"
#include "trace/reader.h"

/* Keeps in `bytes`, which has an item for each site, the most that this record shows of its site. A block counts by its
 * size, as the one that was refused or that crossed the limit may never have been measured. */
void weights_take(uint64_t *bytes, const struct catalog *catalog, const struct record *record);
