#include "ledger/driver_pages.h"

#include "memtrace/pins.h"

#define NOISE_BYTES (4 * MIB) /* with 1% of its memory, any job has this much unexplained or in the kernel */

void driver_pages_mark(struct holder *share, const struct site *site, const struct holding_record *row)
{
    if (site->role != ROLE_PINNED || !site->symbol)
        return;
    bool is_managed = strcmp(site->symbol, PIN_SITE_MANAGED) == 0;
    if (is_managed || strcmp(site->symbol, PIN_SITE_DRIVER) == 0) {
        share->subject = is_managed ? SUBJECT_MANAGED : SUBJECT_DRIVER;
        share->inferred_bytes = row->private_bytes;
    }
}

static uint64_t unmapped_bytes(const struct holder *share)
{
    return share->subject == SUBJECT_MANAGED ? excess(share->requested_bytes, share->inferred_bytes) : 0;
}

/* Shares the room among the holders with this mark, and returns what they took. */
static uint64_t fit(struct ledger *ledger, enum subject mark, uint64_t room_bytes)
{
    uint64_t claimed_bytes = 0, possible_bytes = 0;
    FOR_EACH (share, &ledger->shares) {
        claimed_bytes += share->subject == mark ? share->inferred_bytes : 0;
        possible_bytes += share->subject == mark ? unmapped_bytes(share) : 0;
    }
    room_bytes = room_bytes < NOISE_BYTES + percent_of(ledger->bytes, 1) ? 0 : room_bytes;
    uint64_t given_bytes = min_u64(claimed_bytes, room_bytes),
             further_bytes = min_u64(possible_bytes, room_bytes - given_bytes);
    FOR_EACH (share, &ledger->shares) {
        if (share->subject != mark)
            continue;
        share->resident_bytes = share->raw_bytes = scale(share->inferred_bytes, given_bytes, claimed_bytes) +
                                                   scale(unmapped_bytes(share), further_bytes, possible_bytes);
        share->room_bytes = excess(share->requested_bytes, share->resident_bytes);
        share->inferred_bytes = 0;
        share->subject = SUBJECT_OTHER;
    }
    return given_bytes + further_bytes;
}

void driver_pages_fit(struct ledger *ledger)
{
    struct holder *kernel = NULL;
    FOR_EACH (share, &ledger->shares) {
        kernel = share->subject == SUBJECT_SLAB ? share : kernel;
        if (share->subject == SUBJECT_DRIVER || share->subject == SUBJECT_MANAGED)
            share->resident_bytes = 0;
    }
    uint64_t managed_bytes = fit(ledger, SUBJECT_MANAGED, kernel ? kernel->resident_bytes : 0);
    if (kernel)
        kernel->raw_bytes = kernel->resident_bytes -= managed_bytes;
    fit(ledger, SUBJECT_DRIVER, excess(ledger->bytes, holders_resident_bytes(&ledger->shares)));
}
