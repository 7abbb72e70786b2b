#include "explain/loading.h"

enum { IDLE_SHARE = 3 }; /* a file that has stood still for one part in this many of its pass is no longer being read */

struct loading loading_find(const struct ledger *ledger, const struct usage_series *usage, uint64_t pid,
                            uint64_t until_us)
{
    struct loading best = {0};
    FOR_EACH (input, &ledger->inputs) {
        uint64_t read_bytes = input->read_bytes - input->first_read_bytes,
                 gained_bytes = excess(usage_at(usage, input->last_us), usage_at(usage, input->first_us));
        bool is_going = excess(until_us, input->last_us) <= excess(until_us, input->first_us) / IDLE_SHARE;
        if (input->pid != pid || !read_bytes || !is_going || gained_bytes <= best.gained_bytes ||
            gained_bytes < percent_of(ledger->bytes, NOTABLE_PERCENT))
            continue;
        uint64_t since_bytes = excess(ledger->bytes, usage_at(usage, input->last_us)),
                 left_bytes = excess(input->size_bytes, input->read_bytes);
        double more_bytes = (double)gained_bytes * (double)left_bytes / (double)read_bytes;
        best = (struct loading){
            *input, gained_bytes,
            excess(more_bytes < UNBOUNDED_ROOM_BYTES ? (uint64_t)more_bytes : UNBOUNDED_ROOM_BYTES, since_bytes)};
    }
    return best;
}
