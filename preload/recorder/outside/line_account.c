#include "recorder/outside/line_account.h"

#define GRAIN_BYTES (256 * KIB) /* the kernel counts pages in batches, so sizes that differ by less are alike */

enum {
    LIKE_PERCENT = 10,
    REMAINDER_PERCENT = 25, /* a result that a line keeps is seldom so much smaller than its temporary */
};

static bool is_like(uint64_t one_bytes, uint64_t other_bytes)
{
    return distance(one_bytes, other_bytes) <= max_u64(GRAIN_BYTES, percent_of(other_bytes, LIKE_PERCENT));
}

static void settle(struct line_account *account, struct rise rise)
{
    FOR_EACH (sum, &account->settled) {
        if (sum->stack == rise.stack) {
            sum->bytes += rise.bytes;
            return;
        }
    }
    vector_push(&account->settled, rise);
}

static void remove_open(struct line_account *account, size_t index)
{
    memmove(account->open + index, account->open + index + 1, (--account->open_count - index) * sizeof(struct rise));
}

/* Gives it the line of its size if it has none. A line keeps several sizes, as a rise may be caught only in part. */
static void match_by_size(struct line_account *account, struct rise *rise)
{
    struct rise *known = account->known;
    size_t place = 0;
    while (place + 1 < KNOWN_RISES && !(known[place].stack && is_like(rise->bytes, known[place].bytes)))
        place++;
    if (!rise->stack && !(known[place].stack && is_like(rise->bytes, known[place].bytes)))
        return;
    struct rise latest = rise->stack ? *rise : known[place];
    memmove(known + 1, known, place * sizeof *known);
    known[0] = latest;
    rise->stack = latest.stack;
}

/* One block may come as several rises, if its process lost its CPU meanwhile. So between two falls a line has one. */
static void end_rise(struct line_account *account)
{
    struct rise rise = account->rising;
    account->rising = (struct rise){0};
    if (!rise.bytes)
        return;
    match_by_size(account, &rise);
    for (size_t i = excess(account->open_count, account->fresh_count); i < account->open_count; i++) {
        if (account->open[i].stack == rise.stack) {
            account->open[i].whole_bytes = account->open[i].bytes += rise.bytes;
            return;
        }
    }
    if (account->open_count == OPEN_RISES) {
        settle(account, account->open[0]);
        remove_open(account, 0);
    }
    account->open[account->open_count++] = (struct rise){rise.stack, rise.bytes, rise.bytes};
    account->fresh_count++;
}

/* The latest that is about as large as the fall, or larger; else the largest. */
static size_t undone_rise(const struct line_account *account, uint64_t bytes)
{
    size_t largest = 0, larger = SIZE_MAX;
    for (size_t i = account->open_count, tried = 0; i--; tried++) {
        const struct rise *rise = &account->open[i];
        if (is_like(rise->bytes, bytes) && (larger == SIZE_MAX || tried < account->fresh_count))
            return i;
        larger = larger == SIZE_MAX && rise->bytes > bytes ? i : larger;
        largest = rise->bytes > account->open[largest].bytes ? i : largest;
    }
    return larger == SIZE_MAX ? largest : larger;
}

static void end_fall(struct line_account *account)
{
    uint64_t bytes = account->falling_bytes, settled_bytes = 0;
    while (bytes && account->open_count) {
        size_t index = undone_rise(account, bytes);
        struct rise *rise = &account->open[index];
        uint64_t part_bytes = min_u64(bytes, rise->bytes);
        bytes -= part_bytes;
        rise->bytes -= part_bytes;
        if (!rise->bytes)
            remove_open(account, index);
        else if (rise->bytes < percent_of(rise->whole_bytes, REMAINDER_PERCENT))
            rise->stack = 0;
    }
    FOR_EACH (sum, &account->settled)
        settled_bytes += sum->bytes;
    FOR_EACH (sum, &account->settled)
        sum->bytes = scale(sum->bytes, excess(settled_bytes, bytes), settled_bytes);
    account->falling_bytes = account->fresh_count = 0;
}

void line_account_note(struct line_account *account, uint64_t before_bytes, uint64_t bytes, uint32_t stack)
{
    if (bytes <= before_bytes || (stack && account->rising.stack && stack != account->rising.stack))
        end_rise(account);
    if (bytes >= before_bytes && account->falling_bytes)
        end_fall(account);
    account->falling_bytes += excess(before_bytes, bytes);
    account->rising.bytes += excess(bytes, before_bytes);
    account->rising.stack = stack && bytes > before_bytes ? stack : account->rising.stack;
}

static void add_rise(struct table *sums, const struct rise *rise)
{
    if (rise->stack && rise->bytes)
        *(uint64_t *)table_at(sums, rise->stack) += rise->bytes;
}

void line_account_sum(const struct line_account *account, struct table *sums)
{
    table_clear(sums);
    add_rise(sums, &account->rising);
    for (size_t i = 0; i < account->open_count; i++)
        add_rise(sums, &account->open[i]);
    FOR_EACH (sum, &account->settled)
        add_rise(sums, sum);
}
