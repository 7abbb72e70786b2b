/* Pinned pages that are in none of the process's own counters. They count only as far as the job's figure has room.
 *
 * NVIDIA's main driver does not charge its own pages to the job, and the cache of a registered file may be another
 * job's. So those get only what nothing else explains. The pages of managed memory are charged as kernel memory, from
 * Linux 5.14, and stay on the host when their data has moved to the GPU. So a managed block gets kernel memory, first
 * for the pages that the process maps, and then up to its size.
 */
#pragma once

#include "ledger/ledger.h"

/* Marks the share if its row is of such pages. */
void driver_pages_mark(struct holder *share, const struct site *site, const struct holding_record *row);

/* Gives each marked share its size, and takes the marks off. The ledger is not settled yet. */
void driver_pages_fit(struct ledger *ledger);
