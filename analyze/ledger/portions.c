#include "ledger/portions.h"

static void remove_at(struct portions *portions, size_t index)
{
    portions->count--;
    memmove(&portions->items[index], &portions->items[index + 1], (portions->count - index) * sizeof(struct portion));
}

/* Joins two portions of one line, or else forgets the line of the smallest. */
static void make_room(struct portions *portions)
{
    struct portion *items = portions->items;
    size_t smallest = 0;
    for (size_t later = 1; later < portions->count; later++) {
        for (size_t earlier = 0; earlier < later; earlier++) {
            if (items[earlier].line_key == items[later].line_key) {
                items[earlier].bytes += items[later].bytes;
                remove_at(portions, later);
                return;
            }
        }
        smallest = items[later].bytes < items[smallest].bytes ? later : smallest;
    }
    remove_at(portions, smallest);
}

void portions_update(struct portions *portions, struct portion now)
{
    uint64_t fallen_bytes = excess(portions->bytes, now.bytes), risen_bytes = excess(now.bytes, portions->bytes);
    portions->bytes = now.bytes;
    while (fallen_bytes && portions->count) {
        struct portion *latest = &portions->items[portions->count - 1];
        uint64_t bytes = min_u64(fallen_bytes, latest->bytes);
        fallen_bytes -= bytes;
        latest->bytes -= bytes;
        portions->count -= !latest->bytes;
    }
    if (!risen_bytes)
        return;
    if (!portions->count || portions->items[portions->count - 1].line_key != now.line_key) {
        if (portions->count == MOST_PORTIONS)
            make_room(portions);
        portions->items[portions->count++] = (struct portion){now.line_key, now.stack_id, 0};
    }
    portions->items[portions->count - 1].bytes += risen_bytes;
}
