/* Two ledgers side by side. Holders are matched by function, not by line or address, so a match survives a rebuild. */
#pragma once

#include "ledger/ledger.h"

struct change_row {
    struct holder holder; /* its largest part, in the new run if it is there */
    uint64_t old_bytes, new_bytes;
    bool is_in_old, is_in_new;
};

/* What grew most comes first, and what shrank most comes last. */
typedef VECTOR(struct change_row) comparison;

comparison compare_ledgers(const struct ledger *old, const struct ledger *new);

/* Interned: "train.py load", a holder's label without its line. */
const char *change_label(const struct change_row *row);
