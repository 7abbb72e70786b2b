#include "symbols/minor_sites.h"

#include "symbols/stacks.h"
#include "trace/weights.h"

enum {
    INNERMOST_FRAMES = 1, /* shows whose pool it is */
    CALLED_FRAMES = 2,    /* below the lead: these show what the line called */
    OWN_CALLERS = 2,      /* above it: these show whom a helper served */
    MOST_KEPT = INNERMOST_FRAMES + CALLED_FRAMES + 1 + OWN_CALLERS,
};

struct merger {
    struct catalog *catalog;
    uint8_t *ranks;            /* by link */
    uint32_t *leads;           /* by link: that of the stack which ends in it */
    struct table links, sites; /* the ids of the new ones, by their content */
};

static int heaviest_first(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)b, *(const uint64_t *)a);
}

/* Only sites above this are major. */
static uint64_t least_weight(const uint64_t *weights, size_t count)
{
    uint64_t *sorted = memcpy(allocate_zeroed(count, sizeof *sorted), weights, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, heaviest_first);
    uint64_t bytes = sorted[MAJOR_SITES];
    free(sorted);
    return bytes;
}

static void rank_links(struct merger *merger)
{
    struct catalog *catalog = merger->catalog;
    struct table known = TABLE_OF(uint8_t);
    merger->ranks = allocate_zeroed(catalog->links.count + 1, sizeof *merger->ranks);
    merger->leads = allocate_zeroed(catalog->links.count + 1, sizeof *merger->leads);
    for (uint32_t id = 1; id <= catalog->links.count; id++) {
        const struct link *link = &catalog->links.items[id - 1];
        uint8_t *rank_plus_one = table_at(&known, link_place_key(link));
        if (!*rank_plus_one)
            *rank_plus_one = (uint8_t)(stack_link_rank(catalog, link) + 1);
        merger->ranks[id] = *rank_plus_one - 1;
        uint32_t outer = merger->leads[link->caller];
        merger->leads[id] = merger->ranks[id] >= merger->ranks[outer] ? id : outer;
    }
    table_free(&known);
}

static uint32_t link_like(struct merger *merger, struct link link, uint32_t caller)
{
    uint32_t *id = table_at(&merger->links, hash_pair(link_place_key(&link), caller) | 1);
    if (!*id) {
        link.caller = caller;
        vector_push(&merger->catalog->links, link);
        *id = (uint32_t)merger->catalog->links.count;
    }
    return *id;
}

static uint32_t shorten(struct merger *merger, uint32_t stack)
{
    const struct link *links = merger->catalog->links.items;
    uint32_t lead = merger->leads[stack], lead_depth = links[lead - 1].depth, depth = links[stack - 1].depth;
    struct link kept[MOST_KEPT];
    size_t count = 0, callers = 0;
    for (uint32_t id = stack; id && callers < OWN_CALLERS; id = links[id - 1].caller) {
        const struct link *link = &links[id - 1];
        bool is_caller = link->depth < lead_depth && merger->ranks[id] >= FRAME_RANK_OWN_NATIVE;
        callers += is_caller;
        if (is_caller || link->depth + INNERMOST_FRAMES > depth ||
            (link->depth >= lead_depth && link->depth <= lead_depth + CALLED_FRAMES))
            kept[count++] = *link;
    }
    uint32_t shorter = link_like(merger, (struct link){.language = FRAME_CUT}, 0);
    while (count--)
        shorter = link_like(merger, kept[count], shorter);
    return shorter;
}

void minor_sites_merge(struct catalog *catalog, struct reader *reader)
{
    size_t count = catalog->sites.count;
    if (count <= MAJOR_SITES)
        return;
    uint64_t *weights = allocate_zeroed(count, sizeof *weights);
    reader_rewind(reader);
    for (const struct record *record; (record = reader_next(reader));)
        weights_take(weights, catalog, record);
    uint64_t least_bytes = least_weight(weights, count);

    struct merger merger = {catalog, .links = TABLE_OF(uint32_t), .sites = TABLE_OF(uint32_t)};
    rank_links(&merger);
    for (uint32_t i = 0; i < count; i++) {
        struct site *site = &catalog->sites.items[i];
        if (weights[i] > least_bytes || !site->stack || site->label || site->symbol)
            continue;
        site->stack = shorten(&merger, site->stack);
        uint32_t *first = table_at(&merger.sites, hash_pair(site->stack, site->role) | 1);
        site->counts_as = *first = *first ? *first : i + 1;
        catalog->most_minor_bytes = least_bytes;
    }
    table_free(&merger.links);
    table_free(&merger.sites);
    free(merger.ranks);
    free(merger.leads);
    free(weights);
}
