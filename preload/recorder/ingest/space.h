/* What the hooks have said about one address space: its live blocks and mappings. */
#pragma once

#include "recorder/ingest/block_records.h"
#include "recorder/ingest/samples.h"
#include "recorder/ingest/sites.h"

/* A page belongs to the first layer that has a range over it. */
enum layer { LAYER_PINS, LAYER_BLOCKS, LAYER_MAPPINGS, LAYER_COUNT };

/* A call under way that may fill its block before it returns, and so before its address is known. */
struct pending_call {
    struct block block;
    uint64_t size;
    bool has_private_blocks; /* a call that pins: the driver has allocated private memory inside it */
    unsigned inner_calls;    /* such a call: those of the driver's own calls that are under way */
};

/* Pinned memory that has a handle and no address. */
struct pinned_handle {
    struct block block;
    uint64_t size;
};

/* What a release took out, kept in case the call fails. */
struct released {
    uint64_t serial, address;
    enum layer layer;
    struct range range;
    struct sample sample; /* if the layer is LAYER_COUNT */
};

struct space {
    struct sites *sites;
    struct block_records *records;
    uint32_t process;
    uint64_t sample_bytes;
    struct range_map layers[LAYER_COUNT];
    struct samples samples;
    struct table pending_calls; /* by thread */
    struct table handles;
    struct table remapped;        /* the flags of mappings that are inside mremap, by their old address */
    struct pending_call resizing; /* the latest heap block that is inside mremap, with its new size; or zeroes */
    bool has_registered_memory;   /* with a GPU, at any time */
    uint64_t sampled_bytes, most_sampled_bytes;
    double sampling_variance; /* of sampled_bytes */
    struct released recently_released[16];
    uint64_t released_count, release_serial;
};

struct space space_new(struct sites *sites, struct block_records *records, uint32_t process, uint64_t sample_bytes);

/* The space that a child of fork starts with. */
struct space space_copy(struct space *space);
void space_free(struct space *space);

/* The role of the memory that a call with these flags and this size asks for. */
enum site_role space_role_of(unsigned flags, uint64_t size);

/* How many blocks of its size a sample stands for. */
double space_sample_weight(const struct space *space, uint64_t size, uint64_t gap_bytes);

/* The gap for its next samples. A large heap needs no more of them than a smaller one, to be known as well. But what
 * takes the last of the headroom must be seen in small steps. */
uint64_t space_wanted_gap_bytes(const struct space *space, uint64_t headroom_bytes);

/* The one gap that would give the error that its samples have, or 0 if theirs are as narrow as ever. */
uint64_t space_mean_gap_bytes(const struct space *space);

/* Whether a block asks for more memory. Of all that concerns one pinned block, only the call that made it does. */
bool space_is_new_request(enum layer layer, unsigned flags);

/* The site whose mappings take most address space without asking for memory, or 0; and how much that is. */
uint32_t space_largest_mapper(const struct space *space, uint64_t *bytes);

/* Whether a driver has made a pinned block of it, or is about to. It then counts as that block alone. */
bool space_sample_is_pinned(const struct space *space, const struct sample *sample);

/* Writes a record for each large block born after this time that has none yet. Given the holdings of the snapshot of
 * that time, it writes the small ones too. */
void space_write_new_blocks(struct space *space, uint64_t since_us, const struct table *holdings);
