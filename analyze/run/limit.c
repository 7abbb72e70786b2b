#include "run/limit.h"

#define ARENA_BYTES (128 * MIB) /* glibc reserves up to this much for a thread's arena, beyond the block asked for */

enum { WHOLE_NODE_PERCENT = 75 }; /* a limit above this share of the RAM only protects the system */

const char *limit_source_name(enum limit_source source)
{
    static const char *const names[] = {"cgroup-v1",     "cgroup-v2", "rlimit-as", "rlimit-data",
                                        "slurm-request", "option",    "node"};
    return names[source];
}

bool limit_is_cgroup(const struct limit *limit)
{
    return limit->source == LIMIT_CGROUP_V1 || limit->source == LIMIT_CGROUP_V2;
}

bool limit_is_address_space(const struct limit *limit)
{
    return limit->source == LIMIT_RLIMIT_AS || limit->source == LIMIT_RLIMIT_DATA;
}

bool limit_is_unenforced(const struct limit *limit)
{
    return limit->source == LIMIT_OPTION || limit->source == LIMIT_SLURM_REQUEST;
}

static struct limit cgroup_limit(const struct limit_record *cgroup, uint64_t limit_bytes)
{
    return (struct limit){cgroup->cgroup_version == 1 ? LIMIT_CGROUP_V1 : LIMIT_CGROUP_V2, limit_bytes, *cgroup, 0};
}

static bool exceeds(uint64_t bytes, uint64_t size, uint64_t limit_bytes)
{
    return limit_bytes && excess(limit_bytes, bytes) <= size + min_u64(ARENA_BYTES, limit_bytes / 2);
}

static bool find_hit_limit(const struct facts *facts, const struct outcome *outcome, struct limit *limit)
{
    const struct kill *kill = outcome->kill;
    if (kill) {
        bool is_cgroup = kill->cgroup.limit_bytes && (kill->record.limit_hit || kill->record.kernel_limit_hit);
        *limit = is_cgroup ? cgroup_limit(&kill->cgroup, kill->cgroup.limit_bytes)
                           : (struct limit){LIMIT_NODE, facts->header.node_ram_bytes, kill->cgroup, 0};
        return true;
    }
    const struct refusal_record *refusal = outcome->refused ? &outcome->refused->refusal : NULL;
    if (!refusal)
        return false;
    bool is_as = exceeds(refusal->address_bytes, refusal->size, refusal->address_limit_bytes);
    bool is_data = exceeds(refusal->data_bytes, refusal->size, refusal->data_limit_bytes);
    if (is_as && is_data)
        is_as = excess(refusal->address_limit_bytes, refusal->address_bytes) <=
                excess(refusal->data_limit_bytes, refusal->data_bytes);
    *limit = (struct limit){is_as ? LIMIT_RLIMIT_AS : LIMIT_RLIMIT_DATA,
                            is_as ? refusal->address_limit_bytes : refusal->data_limit_bytes, facts->cgroup,
                            refusal->process};
    return is_as || is_data;
}

/* A limit of nearly the whole node that Slurm did not set says less than the request does. */
static struct limit tightest_limit(const struct facts *facts)
{
    uint64_t node_bytes = facts->header.node_ram_bytes, request_bytes = facts->job.request_bytes,
             ceiling = limit_ceiling_bytes(&facts->cgroup);
    bool has_request = request_bytes && request_bytes < node_bytes;
    struct limit limit = {has_request ? LIMIT_SLURM_REQUEST : LIMIT_NODE, has_request ? request_bytes : node_bytes,
                          facts->cgroup, 0};
    if (ceiling && !(has_request && request_bytes < ceiling && ceiling > percent_of(node_bytes, WHOLE_NODE_PERCENT) &&
                     !strstr(facts->cgroup.cgroup, "slurm")))
        limit = cgroup_limit(&facts->cgroup, ceiling);
    uint64_t option_bytes = facts->header.option_limit_bytes;
    if (option_bytes && (option_bytes < limit.bytes || limit.source == LIMIT_NODE))
        limit = (struct limit){LIMIT_OPTION, option_bytes, facts->cgroup, 0};
    return limit;
}

struct limit limit_choose(const struct facts *facts, const struct outcome *outcome, uint64_t asked_bytes)
{
    struct limit limit;
    bool is_hit = find_hit_limit(facts, outcome, &limit);
    if (asked_bytes && !(is_hit && asked_bytes >= limit.bytes))
        return (struct limit){LIMIT_OPTION, asked_bytes, facts->cgroup, 0};
    return is_hit ? limit : tightest_limit(facts);
}
