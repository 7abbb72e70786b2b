#include "recorder/measure/watched.h"

static uint32_t labelled_site(struct sites *sites, const struct process *process, const char *part, uint32_t stack)
{
    char *label = format_text("%s of %s", part, process->name);
    uint32_t site = site_for(sites, ROLE_WATCHED, stack, label, NULL);
    free(label);
    return site;
}

uint32_t watched_site(struct sites *sites, const struct process *process, bool is_heap)
{
    return labelled_site(sites, process, is_heap ? "the heap" : "anonymous mappings", 0);
}

/* Which of the two has grown is not known, so they give in proportion to what they have gained since the first scan. */
void watched_split_by_line(struct sites *sites, struct process *process)
{
    struct table *holdings = &process->measured.holdings;
    uint64_t keys[2], gained[2], all_gained_bytes = 0, claimed_bytes = 0;
    for (size_t is_heap = 0; is_heap < 2; is_heap++) {
        keys[is_heap] = holding_key(watched_site(sites, process, is_heap), process->family);
        const struct holding *holding = table_find(holdings, keys[is_heap]);
        uint64_t bytes = holding ? holding->private_bytes : 0, *least_bytes = &process->least_unclaimed_bytes[is_heap];
        *least_bytes = process->measured.activity_hash ? min_u64(*least_bytes, bytes) : bytes;
        all_gained_bytes += gained[is_heap] = bytes - *least_bytes;
    }
    TABLE_FOR_EACH (uint64_t, bytes, &process->grown_by_line)
        claimed_bytes += *bytes;
    uint64_t moved_bytes = min_u64(claimed_bytes, all_gained_bytes);
    for (size_t i = 0; i < 2; i++)
        if (gained[i])
            ((struct holding *)table_at(holdings, keys[i]))->private_bytes -=
                scale(moved_bytes, gained[i], all_gained_bytes);
    TABLE_FOR_EACH (uint64_t, bytes, &process->grown_by_line) {
        uint32_t site = labelled_site(sites, process, "the memory", (uint32_t)table_key(bytes));
        ((struct holding *)table_at(holdings, holding_key(site, process->id)))->private_bytes =
            scale(*bytes, moved_bytes, claimed_bytes);
    }
}
