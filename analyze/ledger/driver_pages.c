#include "ledger/driver_pages.h"

#include "memtrace/pins.h"

#define NOISE_BYTES (4 * MIB) /* with 1% of its memory, any job has this much unexplained or in the kernel */

bool site_is_of_driver(const struct site *site)
{
    return site->role == ROLE_PINNED && site->symbol && strcmp(site->symbol, PIN_SITE_DRIVER) == 0;
}

void driver_pages_fit(struct ledger *ledger)
{
    uint64_t claimed_bytes = 0;
    struct holder *kernel = NULL; /* where a driver's pages show, if they are charged as kernel memory */
    FOR_EACH (share, &ledger->shares) {
        claimed_bytes += share->kind == KIND_PINNED ? share->inferred_bytes : 0;
        kernel = share->subject == SUBJECT_SLAB ? share : kernel;
    }
    if (!claimed_bytes)
        return;
    uint64_t unexplained_bytes = excess(ledger->bytes + claimed_bytes, holders_resident_bytes(&ledger->shares));
    uint64_t room_bytes = unexplained_bytes + (kernel ? kernel->resident_bytes : 0);
    uint64_t given_bytes =
        room_bytes < NOISE_BYTES + percent_of(ledger->bytes, 1) ? 0 : min_u64(claimed_bytes, room_bytes);
    if (kernel)
        kernel->raw_bytes = kernel->resident_bytes -= excess(given_bytes, unexplained_bytes);
    FOR_EACH (share, &ledger->shares) {
        if (share->kind == KIND_PINNED && share->inferred_bytes) {
            share->resident_bytes = share->raw_bytes = scale(share->inferred_bytes, given_bytes, claimed_bytes);
            share->room_bytes += share->inferred_bytes - share->resident_bytes;
            share->inferred_bytes = 0;
        }
    }
}
