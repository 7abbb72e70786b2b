#include "terms.h"

#include "ending.h"

const char *source_name(enum limit_source source)
{
    static const char *const names[] = {"cgroup-v1",     "cgroup-v2", "rlimit-as", "rlimit-data",
                                        "slurm-request", "option",    "node"};
    return names[source];
}

bool terms_are_cgroup(const struct terms *terms)
{
    return terms->source == SOURCE_CGROUP_V1 || terms->source == SOURCE_CGROUP_V2;
}

bool terms_are_address_space(const struct terms *terms)
{
    return terms->source == SOURCE_RLIMIT_AS || terms->source == SOURCE_RLIMIT_DATA;
}

bool terms_are_unenforced(const struct terms *terms)
{
    return terms->source == SOURCE_OPTION || terms->source == SOURCE_SLURM_REQUEST;
}

static struct terms cgroup_terms(const struct limit_record *cgroup, uint64_t limit_bytes)
{
    return (struct terms){cgroup->cgroup_version == 1 ? SOURCE_CGROUP_V1 : SOURCE_CGROUP_V2, limit_bytes, *cgroup, 0};
}

/* glibc reserves up to this much for a thread's arena, beyond the block that was asked for. */
static bool exceeds(uint64_t bytes, uint64_t size, uint64_t limit_bytes)
{
    return limit_bytes && excess(limit_bytes, bytes) <= size + min_u64(128 * MIB, limit_bytes / 2);
}

static bool find_hit_limit(const struct facts *facts, const struct ending *ending, struct terms *terms)
{
    const struct kill *kill = ending->kill;
    if (kill) {
        bool is_cgroup = kill->limit.limit_bytes && (kill->record.limit_hit || kill->record.kernel_limit_hit);
        *terms = is_cgroup ? cgroup_terms(&kill->limit, kill->limit.limit_bytes)
                           : (struct terms){SOURCE_NODE, facts->header.node_ram_bytes, kill->limit, 0};
        return true;
    }
    const struct refusal_record *refusal = ending->refused ? &ending->refused->refusal : NULL;
    if (!refusal)
        return false;
    bool is_as = exceeds(refusal->address_bytes, refusal->size, refusal->address_limit_bytes);
    bool is_data = exceeds(refusal->data_bytes, refusal->size, refusal->data_limit_bytes);
    if (is_as && is_data)
        is_as = excess(refusal->address_limit_bytes, refusal->address_bytes) <=
                excess(refusal->data_limit_bytes, refusal->data_bytes);
    *terms = (struct terms){is_as ? SOURCE_RLIMIT_AS : SOURCE_RLIMIT_DATA,
                            is_as ? refusal->address_limit_bytes : refusal->data_limit_bytes, facts->limit,
                            refusal->process};
    return is_as || is_data;
}

/* A limit of nearly the whole node that Slurm did not set says less than the request does. */
static struct terms tightest_terms(const struct facts *facts)
{
    uint64_t node_bytes = facts->header.node_ram_bytes, request_bytes = facts->job.request_bytes,
             ceiling = limit_ceiling_bytes(&facts->limit);
    bool has_request = request_bytes && request_bytes < node_bytes;
    struct terms terms = {has_request ? SOURCE_SLURM_REQUEST : SOURCE_NODE, has_request ? request_bytes : node_bytes,
                          facts->limit, 0};
    if (ceiling && !(has_request && request_bytes < ceiling && ceiling > node_bytes / 4 * 3 &&
                     !strstr(facts->limit.cgroup, "slurm")))
        terms = cgroup_terms(&facts->limit, ceiling);
    uint64_t option_bytes = facts->header.option_limit_bytes;
    if (option_bytes && (option_bytes < terms.limit_bytes || terms.source == SOURCE_NODE))
        terms = (struct terms){SOURCE_OPTION, option_bytes, facts->limit, 0};
    return terms;
}

struct terms terms_choose(const struct facts *facts, const struct ending *ending, uint64_t asked_bytes)
{
    struct terms terms;
    bool is_hit = find_hit_limit(facts, ending, &terms);
    if (asked_bytes && !(is_hit && asked_bytes >= terms.limit_bytes))
        return (struct terms){SOURCE_OPTION, asked_bytes, facts->limit, 0};
    return is_hit ? terms : tightest_terms(facts);
}

static void take_limit(struct meter *meter, const struct record *record)
{
    struct limit_record limit;
    record_unpack(record, &limit);
    const struct terms *terms = meter->terms;
    bool is_same = terms_are_cgroup(terms) && strcmp(limit.cgroup, terms->cgroup.cgroup) == 0;
    meter->cgroup_limit_bytes = !is_same ? 0
                                : terms->limit_bytes == terms->cgroup.limit_bytes && limit.limit_bytes
                                    ? limit.limit_bytes
                                    : limit_ceiling_bytes(&limit);
}

static void take_reading(struct meter *meter, const struct record *record)
{
    const struct reading_record *reading = &meter->reading;
    record_unpack(record, &meter->reading);
    meter->is_of_cgroup = meter->cgroup_limit_bytes && reading->used_bytes;
    uint64_t time_us = max_u64(reading->time_us, meter->point.time_us);
    if (meter->is_of_cgroup)
        meter->point = (struct point){time_us,
                                      reading->used_bytes,
                                      meter->cgroup_limit_bytes,
                                      reading->cache_bytes,
                                      reading->dirty_bytes,
                                      reading->swap_bytes};
    else
        meter->point = (struct point){time_us, meter->terms->image ? meter->address_bytes : reading->own_bytes,
                                      .limit_bytes = meter->terms->limit_bytes};
}

static bool take_address_space(struct meter *meter, const struct record *record)
{
    const struct terms *terms = meter->terms;
    bool is_as = terms->source == SOURCE_RLIMIT_AS;
    if (record->type == RECORD_USAGE) {
        struct usage_record usage;
        record_unpack(record, &usage);
        if (usage.process == terms->image)
            meter->address_bytes = is_as ? usage.address_bytes : usage.data_bytes;
        return false;
    }
    struct refusal_record refusal;
    record_unpack(record, &refusal);
    if (refusal.process != terms->image)
        return false;
    meter->address_bytes = is_as ? refusal.address_bytes : refusal.data_bytes;
    meter->point = (struct point){max_u64(refusal.time_us, meter->point.time_us), meter->address_bytes,
                                  .limit_bytes = terms->limit_bytes};
    return true;
}

bool meter_take(struct meter *meter, const struct record *record)
{
    if (record->type == RECORD_LIMIT)
        take_limit(meter, record);
    else if (record->type == RECORD_READING)
        take_reading(meter, record);
    else if (record->type == RECORD_KILL && record->number_count) /* the reading that led to it is written after it */
        meter->point.time_us = max_u64(meter->point.time_us, record->numbers[0]);
    else if (meter->terms->image && (record->type == RECORD_USAGE || record->type == RECORD_REFUSAL))
        return take_address_space(meter, record);
    return record->type == RECORD_READING;
}
