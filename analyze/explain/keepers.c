#include "explain/keepers.h"

#include <inttypes.h>

#include "base/intern.h"

enum {
    LEAST_CENSUSES = 2,       /* at which it had grown */
    COVERED_PERCENT = 30,     /* of the growth's time */
    LATE_PERCENT = 65,        /* of that time, which had passed at the last of them */
    OWN_PART_PERCENT = 20,    /* of the gain, for a container to be named beside others */
    ONE_CENSUS_PERCENT = 150, /* of its own gain: a sample may be far too heavy, and must not make up for the others */
};

/* A container since it was last seen to shrink. */
struct account {
    struct keeper_record last;
    uint64_t from_us, censuses, kept_bytes;
    uint64_t first_bytes; /* of its process */
    uint64_t percent;
};

static uint64_t name_key(const struct keeper_record *record)
{
    return hash_text(hash_text(hash_add(0, record->id), record->name), record->function) | 1;
}

static void enter(struct account *account, const struct keeper_record *record, const struct growth *growth,
                  struct table *names)
{
    if (!record->added || record->length < account->last.length + record->added / 2)
        *account = (struct account){0};
    if (!record->added || record->time_us <= max_u64(growth->from_us, record->since_us))
        return;
    uint64_t span_us = record->time_us - record->since_us;
    uint64_t within_us = record->time_us - max_u64(record->since_us, growth->from_us);
    uint64_t rate =
        growth->bytes_per_second / (growth->row.kind == KIND_SHARED_MEMORY ? 1 : max_u64(growth->row.processes, 1));
    uint64_t gained_bytes = scale(excess(record->process_bytes, record->before_bytes), within_us, span_us);
    uint64_t kept_bytes = growth->row.kind == KIND_SHARED_MEMORY ? record->shared_bytes : record->kept_bytes;
    account->kept_bytes +=
        min_u64(scale(kept_bytes, within_us, span_us),
                percent_of(max_u64(gained_bytes, scale(rate, within_us, SECOND_US)), ONE_CENSUS_PERCENT));
    if (!account->censuses++) {
        account->from_us = record->time_us - within_us;
        account->first_bytes = record->process_bytes - gained_bytes;
    }
    account->percent = scale(100, account->kept_bytes,
                             max_u64(excess(record->process_bytes, account->first_bytes),
                                     scale(rate, record->time_us - account->from_us, SECOND_US)));

    uint64_t count = ++*(uint64_t *)table_at(names, name_key(record));
    struct keeper_record named = *record;
    if (account->last.name && count <= *(uint64_t *)table_at(names, name_key(&account->last))) {
        named.name = account->last.name;
        named.function = account->last.function;
    }
    account->last = named;
}

static bool is_sure(const struct account *account, const struct growth *growth, struct table *names)
{
    uint64_t span_us = growth->to_us - growth->from_us;
    bool is_in_process =
        account->last.pid == growth->row.pid || growth->row.processes > 1 || growth->row.kind == KIND_SHARED_MEMORY;
    return is_in_process && account->censuses >= LEAST_CENSUSES && account->percent >= OWN_PART_PERCENT &&
           keeper_kind_name(account->last.kind) &&
           account->last.time_us - account->from_us >= percent_of(span_us, COVERED_PERCENT) &&
           account->last.time_us >= growth->from_us + percent_of(span_us, LATE_PERCENT) &&
           *(uint64_t *)table_at(names, name_key(&account->last)) >= LEAST_CENSUSES;
}

static int largest_first(const void *a, const void *b)
{
    const struct account *first = a, *second = b;
    int order = compare_u64(second->percent, first->percent);
    return order ? order : strcmp(first->last.name, second->last.name);
}

struct keepers keepers_find(const struct facts *facts, const struct growth *growth)
{
    struct table accounts = TABLE_OF(struct account), names = TABLE_OF(uint64_t);
    uint64_t until_us = growth->to_us + percent_of(growth->to_us - growth->from_us, 100 - LATE_PERCENT);
    FOR_EACH (record, &facts->keepers)
        if (growth->reading >= GROWTH_UNCLEAR && record->time_us <= (record->added ? until_us : growth->to_us))
            enter(table_at(&accounts, hash_pair(record->pid, record->id) | 1), record, growth, &names);
    VECTOR(struct account) sure = {0};
    TABLE_FOR_EACH (struct account, account, &accounts)
        if (is_sure(account, growth, &names))
            vector_push(&sure, *account);
    vector_sort(&sure, largest_first);

    struct keepers keepers = {0};
    uint64_t percent = 0;
    FOR_EACH (account, &sure) {
        if (account->last.pid == sure.items->last.pid && keepers.count < MOST_KEEPERS) {
            keepers.items[keepers.count++] = account->last;
            percent += account->percent;
        }
    }
    vector_free(&sure);
    table_free(&accounts);
    table_free(&names);
    return percent >= MOST_PERCENT ? keepers : (struct keepers){0};
}

const char *keeper_kind_name(uint64_t kind)
{
    static const char *const names[] = {[KEEPER_LIST] = "list",
                                        [KEEPER_DICT] = "dict",
                                        [KEEPER_SET] = "set",
                                        [KEEPER_DEQUE] = "deque",
                                        [KEEPER_LRU_CACHE] = "lru_cache"};
    return kind < LENGTH_OF(names) ? names[kind] : NULL;
}

static const char *phrase_of(const struct keeper_record *keeper)
{
    const char *type = keeper_kind_name(keeper->kind);
    const char *name = *keeper->function && *keeper->function != '<'
                           ? intern_format("`%s` in %s()", keeper->name, keeper->function)
                           : intern_format("`%s`", keeper->name);
    if (keeper->containers > 1)
        return intern_format("%s, %" PRIu64 " %ss of %" PRIu64 " items in all", name, keeper->containers, type,
                             keeper->length);
    return intern_format("%s, %s %s of %" PRIu64 " items", name, keeper->kind == KEEPER_LRU_CACHE ? "an" : "a", type,
                         keeper->length);
}

const char *keepers_phrase(const struct keepers *keepers)
{
    const char *phrase = NULL;
    for (size_t i = 0; i < keepers->count; i++)
        phrase = phrase ? intern_format("%s, and by %s", phrase, phrase_of(&keepers->items[i]))
                        : phrase_of(&keepers->items[i]);
    return phrase;
}
