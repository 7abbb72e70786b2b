#include "ledger/writers.h"

#include "ledger/from_site.h"

enum { LEADING_PERCENT = 25 }; /* one loop faults in a few lines; with less, many wrote */

writer_list writers_of(const struct replay *replay, uint64_t snapshots)
{
    writer_list writers = {0};
    for (size_t i = 0; i < min_u64(replay->writer_count, RECENT_WRITERS); i++) {
        const struct writer_record *record = &replay->writers[i].record;
        const struct image *image = replay_image(replay, record->process);
        if (!image || !catalog_site(replay->catalog, record->site) || record->stack > replay->catalog->links.count ||
            replay->snapshots - replay->writers[i].snapshots > snapshots)
            continue;
        struct holder share = share_of_site(replay->catalog, record->site, image->pid);
        struct writer writer = {share_key(&share), min_u64(record->faults, UINT32_MAX), record->time_us,
                                stack_resolve(replay->catalog, record->stack)};
        if (writer.stack)
            vector_push(&writers, writer);
    }
    return writers;
}

const struct stack *writer_of(const writer_list *writers, const struct holder *share, uint64_t since_us)
{
    const struct writer *best = NULL;
    uint64_t key = share_key(share), all_faults = 0, best_faults = 0;
    FOR_EACH (writer, writers) {
        uint64_t faults = 0;
        if (writer->share_key != key || writer->time_us < since_us)
            continue;
        all_faults += writer->faults;
        FOR_EACH (other, writers)
            faults += other->share_key == key && other->time_us >= since_us &&
                              frame_key(other->stack->lead) == frame_key(writer->stack->lead)
                          ? other->faults
                          : 0;
        if (faults > best_faults || (best && faults == best_faults && writer->faults > best->faults)) {
            best = writer;
            best_faults = faults;
        }
    }
    return best && best_faults >= percent_of(all_faults, LEADING_PERCENT) ? best->stack : NULL;
}
