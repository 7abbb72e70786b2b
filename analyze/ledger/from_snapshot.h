/* Turns the replayed holdings into a ledger's shares, with each page counted once. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/replay.h"

/* The ledger at the last snapshot, less the processes that have ended since. With `with_changes`, blocks that came or
 * went since are taken in too; a new one has nothing resident yet. The ledger is settled. */
struct ledger ledger_from_snapshot(const struct replay *replay, bool with_changes);
