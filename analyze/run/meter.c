#include "run/meter.h"

/* Slurm sets one limit on a job and on its step, and the recorder reads whichever is the fuller at the time. */
static bool stands_for(const struct limit_record *level, const struct limit_record *chosen)
{
    size_t length = strlen(chosen->cgroup);
    return strncmp(level->cgroup, chosen->cgroup, length) == 0 &&
           (!level->cgroup[length] || (level->cgroup[length] == '/' && level->limit_bytes == chosen->limit_bytes));
}

static void take_limit(struct meter *meter, const struct record *record)
{
    struct limit_record cgroup;
    record_unpack(record, &cgroup);
    const struct limit *limit = meter->limit;
    bool is_same = limit_is_cgroup(limit) && stands_for(&cgroup, &limit->cgroup);
    meter->cgroup_limit_bytes = !is_same ? 0
                                : limit->bytes == limit->cgroup.limit_bytes && cgroup.limit_bytes
                                    ? cgroup.limit_bytes
                                    : limit_ceiling_bytes(&cgroup);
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
        meter->point = (struct point){time_us, meter->limit->image ? meter->address_bytes : reading->own_bytes,
                                      .limit_bytes = meter->limit->bytes};
}

static bool take_address_space(struct meter *meter, const struct record *record)
{
    const struct limit *limit = meter->limit;
    bool is_as = limit->source == LIMIT_RLIMIT_AS;
    if (record->type == RECORD_USAGE) {
        struct usage_record usage;
        record_unpack(record, &usage);
        if (usage.process == limit->image)
            meter->address_bytes = is_as ? usage.address_bytes : usage.data_bytes;
        return false;
    }
    struct refusal_record refusal;
    record_unpack(record, &refusal);
    if (refusal.process != limit->image)
        return false;
    meter->address_bytes = is_as ? refusal.address_bytes : refusal.data_bytes;
    meter->point = (struct point){max_u64(refusal.time_us, meter->point.time_us), meter->address_bytes,
                                  .limit_bytes = limit->bytes};
    return true;
}

static bool take_point(struct meter *meter, const struct record *record)
{
    if (record->type == RECORD_LIMIT)
        take_limit(meter, record);
    else if (record->type == RECORD_READING)
        take_reading(meter, record);
    else if (record->type == RECORD_KILL && record->number_count) /* the reading that led to it is written after it */
        meter->point.time_us = max_u64(meter->point.time_us, record->numbers[0]);
    else if (meter->limit->image && (record->type == RECORD_USAGE || record->type == RECORD_REFUSAL))
        return take_address_space(meter, record);
    return record->type == RECORD_READING;
}

bool meter_take(struct meter *meter, const struct record *record)
{
    uint64_t *recent = meter->recent_bytes;
    if (record->type == RECORD_SNAPSHOT) {
        meter->drift_bytes = recent[0] ? excess(recent[1], recent[0]) : 0;
        recent[0] = recent[1] = 0;
    }
    if (!take_point(meter, record))
        return false;
    recent[0] = recent[1];
    recent[1] = meter->point.used_bytes;
    return true;
}
