/* What a site's memory is, in the ledger's words. */
#pragma once

#include "ledger/ledger.h"

/* A share of this site that holds nothing yet. The site must be defined. */
struct holder share_of_site(struct catalog *catalog, uint64_t id, uint64_t pid);
