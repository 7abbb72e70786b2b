/* The sampled blocks of one address space, by address.
 *
 * A child of fork starts with all of its parent's, and changes few. So what was there at a fork is kept once for the
 * whole family, and each process has only its differences from that.
 */
#pragma once

#include "memtrace/containers.h"
#include "recorder/ingest/range_map.h"

/* A heap block below EXACT_BLOCK_BYTES. */
struct sample {
    struct block block; /* with --sample 0, its id counts the calls. The id is for the process of origin alone */
    uint32_t size, footprint;
    float weight; /* how many blocks it stands for */
};

static inline uint64_t sample_weighed_bytes(const struct sample *sample)
{
    return (uint64_t)((double)sample->weight * sample->size);
}

/* What it adds to the variance of their sum. */
static inline double sample_variance(const struct sample *sample)
{
    return (double)sample->weight * (sample->weight - 1) * sample->size * sample->size;
}

struct samples {
    struct common_samples *common; /* may be NULL */
    struct table own, gone;        /* `gone` hides samples of `common` */
};

struct samples samples_new(void);
void samples_free(struct samples *samples);

/* Those of a child of fork. */
struct samples samples_share(struct samples *samples);

size_t samples_count(const struct samples *samples);

/* NULL if there is none. Its table_key is its address. */
struct sample *samples_find(const struct samples *samples, uint64_t address);

/* Puts one in, in place of any that has the address. */
struct sample *samples_put(struct samples *samples, uint64_t address, const struct sample *sample);

/* `sample` is what samples_find gave. */
void samples_remove(struct samples *samples, struct sample *sample);

struct sample_cursor {
    struct sample *sample;
    bool is_in_common;
};

bool samples_next(const struct samples *samples, struct sample_cursor *cursor);

#define SAMPLES_FOR_EACH(cursor, samples) for (struct sample_cursor cursor = {0}; samples_next(samples, &(cursor));)
