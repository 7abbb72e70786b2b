#include "recorder/ingest/samples.h"

/* Differences up to this many, and this part of the common samples, are copied at a fork. */
enum { FEW_SAMPLES = 64, FEW_SAMPLES_SHARE = 32 };

struct common_samples {
    struct table table;
    size_t users;
};

struct samples samples_new(void)
{
    return (struct samples){.own = TABLE_OF(struct sample), .gone = TABLE_OF(bool)};
}

void samples_free(struct samples *samples)
{
    if (samples->common && --samples->common->users == 0) {
        table_free(&samples->common->table);
        free(samples->common);
    }
    samples->common = NULL;
    table_free(&samples->own);
    table_free(&samples->gone);
}

size_t samples_count(const struct samples *samples)
{
    return samples->own.count + (samples->common ? samples->common->table.count - samples->gone.count : 0);
}

static void make_common(struct samples *samples)
{
    struct common_samples *common = allocate_zeroed(1, sizeof *common);
    *common = (struct common_samples){.table = samples->own, .users = 1};
    samples->own = TABLE_OF(struct sample);
    SAMPLES_FOR_EACH (at, samples)
        *(struct sample *)table_at(&common->table, table_key(at.sample)) = *at.sample;
    samples_free(samples);
    samples->common = common;
}

struct samples samples_share(struct samples *samples)
{
    if (samples->own.count + samples->gone.count > FEW_SAMPLES + samples_count(samples) / FEW_SAMPLES_SHARE)
        make_common(samples);
    if (samples->common)
        samples->common->users++;
    return (struct samples){samples->common, table_copy(&samples->own), table_copy(&samples->gone)};
}

static struct sample *find_common(const struct samples *samples, uint64_t address)
{
    return samples->common && !table_find(&samples->gone, address) ? table_find(&samples->common->table, address)
                                                                   : NULL;
}

struct sample *samples_find(const struct samples *samples, uint64_t address)
{
    struct sample *own = table_find(&samples->own, address);
    return own ? own : find_common(samples, address);
}

struct sample *samples_put(struct samples *samples, uint64_t address, const struct sample *sample)
{
    if (find_common(samples, address))
        table_at(&samples->gone, address);
    return memcpy(table_at(&samples->own, address), sample, sizeof *sample);
}

void samples_remove(struct samples *samples, struct sample *sample)
{
    if (sample == find_common(samples, table_key(sample)))
        table_at(&samples->gone, table_key(sample));
    else
        table_remove(&samples->own, sample);
}

bool samples_next(const struct samples *samples, struct sample_cursor *cursor)
{
    if (!cursor->is_in_common) {
        cursor->sample = table_next(&samples->own, cursor->sample);
        if (cursor->sample || !samples->common)
            return cursor->sample;
        cursor->is_in_common = true;
    }
    do
        cursor->sample = table_next(&samples->common->table, cursor->sample);
    while (cursor->sample && table_find(&samples->gone, table_key(cursor->sample)));
    return cursor->sample;
}
