/* Pinned pages that a GPU driver keeps outside the process's own counters. Whether the job's cgroup is charged for them
 * depends on the driver and the kernel, so they count only as far as the job's figure has room for them. */
#pragma once

#include "ledger/ledger.h"

bool site_is_of_driver(const struct site *site);

/* Before this, the inferred_bytes of a pinned share are its pages of that sort. The ledger is not settled yet. */
void driver_pages_fit(struct ledger *ledger);
