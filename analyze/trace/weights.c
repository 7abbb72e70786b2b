#include "trace/weights.h"

void weights_take(uint64_t *bytes, const struct catalog *catalog, const struct record *record)
{
    uint64_t site = 0, size = 0;
    if (record->type == RECORD_HOLDING) {
        struct holding_record holding;
        record_unpack(record, &holding);
        site = holding.site;
        size = holding.private_bytes + holding.shared_bytes;
    } else if (record->type == RECORD_BLOCK) {
        struct block_record block;
        record_unpack(record, &block);
        site = block.site;
        size = block.size;
    } else if (record->type == RECORD_REFUSAL) {
        struct refusal_record refusal;
        record_unpack(record, &refusal);
        site = refusal.site;
        size = refusal.size;
    }
    if (catalog_site(catalog, site))
        bytes[site - 1] = max_u64(bytes[site - 1], size);
}
