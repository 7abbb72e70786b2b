/* Turns the replayed holdings into a ledger's shares, with each page counted once. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/replay.h"

/* The ledger at the last snapshot, less the processes that have ended since. It is settled. */
struct ledger ledger_from_snapshot(const struct replay *replay);

/* The same with the blocks that went since, and those that came until `until_us`. These have nothing resident yet. */
struct ledger ledger_with_changes(const struct replay *replay, uint64_t until_us);
