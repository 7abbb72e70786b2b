#include "recorder/keepers/keepers.h"

#include <fcntl.h>
#include <math.h>
#include <unistd.h>

#include "recorder/ingest/events.h"
#include "recorder/keepers/search.h"
#include "recorder/keepers/weigh.h"

#define LEAST_STEP_BYTES (4 * MIB)        /* a smaller gain is lost in the allocators' own steps */
#define LEAST_HEADROOM_BYTES (4 * MIB)    /* a census takes up to 1 MiB, which must not be what ends the job */
#define SLOW_US (250 * MILLISECOND_US)    /* the least time between censuses that no new peak has caused */
#define FILLED_PER_READ_BYTES (6 * KIB)   /* by a thread that does nothing else */
#define MOST_BYTES 1e15                   /* a greater weight comes from objects that changed as they were read */
#define LONGEST_NS (100 * MILLISECOND_NS) /* ends a census whose reads have to wait */

/* A share is one part in this many. */
enum {
    STEP_SHARE = 12,         /* of the use: a leak that is a quarter of it is counted three times */
    SLOW_STEP_SHARE = 64,    /* or this, also below a peak, if the last census is older than: */
    SLOW_TIME_SHARE = 10,    /* of the run */
    TIME_SHARE = 50,         /* that censuses may take while use rises */
    BURST_US = 10000,        /* and what they may take at once */
    WORTH_RECORD_SHARE = 16, /* of the gain */

    /* A read takes some 3 µs. The longer ago the last census was, the more it may read. */
    LEAST_READS = 1500,
    MOST_READS = 12000,
    MICROSECONDS_PER_READ = 150,
    WEIGHING_READS = 1500, /* for one container */
    WEIGHED_AT_LENGTH = 3, /* so many containers may take that */

    REMEMBERED_CENSUSES = 4, /* a search may miss a container that the next one finds again */
    MOST_LENGTHS = 8192,
};

/* A container when its length last changed. */
struct length {
    uint64_t length, time_us, process_bytes;
    uint32_t seen; /* in the census of this number */
    bool has_record;
};

/* The containers of one name. */
struct group {
    const struct found_container *first;
    uint64_t length, added, removed, members, weighed;
    struct length before;
    struct grown {
        const struct found_container *container;
        uint64_t added;
    } grown[WEIGHED_ITEMS];
};

/* In reads of the process's memory. */
struct budget {
    uint64_t own, library, weighing;
};

struct taking {
    struct census *census;
    const struct process *process;
    struct search search;
    struct weighing weighing;
    uint64_t time_us, process_bytes, last_read;
    uint64_t explained_bytes;
};

static uint64_t bytes_of(const struct process *process)
{
    return process->memory.anonymous_bytes + process->memory.shmem_bytes;
}

/* New items are at the end, unless they are put in at the start. The one beside them and the furthest are older. */
static struct weight weigh_at(struct taking *taking, const struct group *group, bool is_at_start)
{
    struct objects *objects = &taking->search.objects;
    struct reference newer[WEIGHED_ITEMS], older[2 * WEIGHED_ITEMS];
    struct references new_items = REFERENCES_IN(newer), older_items = REFERENCES_IN(older);
    uint64_t slot_bytes = 0;
    for (const struct grown *grown = group->grown; grown < group->grown + group->weighed; grown++) {
        struct object object = object_at(objects, grown->container->address);
        uint64_t length = grown->container->length, count = min_u64(grown->added, WEIGHED_ITEMS / group->weighed);
        if (is_at_start && object.form != FORM_LIST && object.form != FORM_DEQUE)
            continue;
        object_items(objects, &object, is_at_start ? 0 : length - count, count, &new_items);
        object_items(objects, &object, is_at_start ? count : length - count - 1, 1, &older_items);
        if (grown == group->grown)
            object_items(objects, &object, is_at_start ? length - 1 : 0, 1, &older_items);
        slot_bytes = object_bytes_per_item(&object);
    }
    if (!new_items.count)
        return (struct weight){0};
    taking->weighing.last_read = min_u64(*taking->weighing.reads + WEIGHING_READS, taking->last_read);
    struct weight weight = weigh_items(&taking->weighing, &new_items, &older_items);
    double times = (double)group->added / (double)new_items.count;
    return (struct weight){fmin(weight.private_bytes * times + (double)(slot_bytes * group->added), MOST_BYTES),
                           fmin(weight.shared_bytes * times, MOST_BYTES)};
}

static enum keeper_kind kind_of(enum object_form form, const struct container_name *name)
{
    return name->is_lru_cache   ? KEEPER_LRU_CACHE
           : form == FORM_LIST  ? KEEPER_LIST
           : form == FORM_DICT  ? KEEPER_DICT
           : form == FORM_SET   ? KEEPER_SET
           : form == FORM_DEQUE ? KEEPER_DEQUE
                                : 0;
}

static bool write_record(struct taking *taking, const struct group *group, struct weight weight)
{
    struct container_name name;
    if (!search_name(&taking->search, group->first, &name))
        return false;
    trace_write(
        taking->search.executing->processes->trace, RECORD_KEEPER,
        &(struct keeper_record){.time_us = taking->time_us,
                                .pid = (uint64_t)taking->process->pid,
                                .id = (uint32_t)hash_pair(taking->process->id, group->first->group),
                                .kind = kind_of(object_at(&taking->search.objects, group->first->address).form, &name),
                                .containers = group->members,
                                .length = group->length,
                                .since_us = group->before.time_us,
                                .added = excess(group->added, group->removed),
                                .kept_bytes = (uint64_t)weight.private_bytes,
                                .shared_bytes = (uint64_t)weight.shared_bytes,
                                .before_bytes = group->before.process_bytes,
                                .process_bytes = taking->process_bytes,
                                .name = name.path,
                                .function = name.function});
    return true;
}

/* Returns whether it has a record now. */
static bool settle(struct taking *taking, struct group *group)
{
    if (group->removed > group->added)
        return group->before.has_record && !write_record(taking, group, (struct weight){0});
    group->added -= group->removed;
    group->removed = 0;
    if (!group->added || *taking->weighing.reads >= taking->last_read)
        return group->before.has_record;
    /* An item may have been made a while before it was put in. */
    taking->weighing.born_after_us = excess(group->before.time_us, taking->time_us - group->before.time_us);
    double least_bytes = (double)max_u64(excess(taking->process_bytes, group->before.process_bytes), LEAST_STEP_BYTES) /
                         WORTH_RECORD_SHARE;
    struct weight weight = weigh_at(taking, group, false);
    if (weight.private_bytes + weight.shared_bytes < least_bytes)
        weight = weigh_at(taking, group, true);
    if (weight.private_bytes + weight.shared_bytes < least_bytes || !write_record(taking, group, weight))
        return group->before.has_record;
    taking->explained_bytes += group->first->is_of_library ? 0 : (uint64_t)(weight.private_bytes + weight.shared_bytes);
    return true;
}

static void add_member(struct group *group, const struct found_container *container, const struct length *before)
{
    group->first = group->first ? group->first : container;
    group->members++;
    group->length += container->length;
    if (!before || before->length == container->length)
        return;
    bool had_record = group->before.has_record;
    group->before = group->before.time_us > before->time_us ? group->before : *before;
    group->before.has_record |= had_record;
    group->removed += excess(before->length, container->length);
    group->added += excess(container->length, before->length);
    if (container->length > before->length && group->weighed < WEIGHED_ITEMS)
        group->grown[group->weighed++] = (struct grown){container, container->length - before->length};
}

static void remember(struct taking *taking, const struct found_container *container, bool has_record)
{
    struct table *lengths = &taking->census->lengths;
    if (lengths->count >= MOST_LENGTHS && !table_find(lengths, container->address))
        return;
    struct length *known = table_at(lengths, container->address);
    if (known->length != container->length)
        *known = (struct length){container->length, taking->time_us, taking->process_bytes, .has_record = has_record};
    known->seen = (uint32_t)taking->census->number;
}

static void compare_lengths(struct taking *taking)
{
    struct table *lengths = &taking->census->lengths, groups = TABLE_OF(struct group);
    FOR_EACH (container, &taking->search.containers) {
        const struct length *before = table_find(lengths, container->address);
        if (before && before->length != container->length)
            table_at(&groups, container->group);
    }
    FOR_EACH (container, &taking->search.containers) {
        struct group *group = table_find(&groups, container->group);
        if (group)
            add_member(group, container, table_find(lengths, container->address));
    }
    FOR_EACH (container, &taking->search.containers) {
        struct group *group = table_find(&groups, container->group);
        if (group && group->first == container)
            group->before.has_record = settle(taking, group);
        remember(taking, container, group && group->before.has_record);
    }
    table_free(&groups);
    TABLE_FOR_EACH (struct length, length, lengths)
        if (length->seen + REMEMBERED_CENSUSES <= taking->census->number)
            table_remove(lengths, length);
}

static struct census *census_of(struct keepers *keepers, const struct process *process)
{
    for (struct census *census = keepers->censuses; census < keepers->censuses + COUNTED_PROCESSES; census++)
        if (census->process == process->id)
            return census;
    return NULL;
}

static struct census *replace_oldest_census(struct keepers *keepers, const struct process *process)
{
    struct census *oldest = keepers->censuses;
    for (struct census *census = keepers->censuses; census < keepers->censuses + COUNTED_PROCESSES; census++)
        oldest = census->time_us < oldest->time_us ? census : oldest;
    table_free(&oldest->lengths);
    *oldest = (struct census){.process = process->id, .lengths = TABLE_OF(struct length)};
    return oldest;
}

static void take_census(struct keepers *keepers, struct process *process, struct budget budget)
{
    struct executing *executing = &keepers->looks->executing;
    struct interpreter *interpreter = looks_interpreter(keepers->looks, process);
    int pagemap_fd = open_process_file(process->visible_thread, "pagemap", O_RDONLY);
    if (pagemap_fd < 0)
        return;
    struct census *census = census_of(keepers, process);
    census = census ? census : replace_oldest_census(keepers, process);
    process_refresh_memory(process);
    struct taking taking = {census, process, .time_us = trace_now_us(executing->processes->trace),
                            .process_bytes = bytes_of(process)};
    executing_turn_to(executing, process, interpreter, pagemap_fd, now_ns() + LONGEST_NS);
    taking.search = search_run(
        executing, (struct search_plan){budget.own, census->is_unexplained ? budget.library : 0, &census->modules});
    events_drain(executing->processes, process, false); /* so that the blocks of all that was found are known */
    remote_memory_refresh(&executing->memory);
    taking.weighing =
        (struct weighing){&taking.search.objects, &process->space, pagemap_fd, .reads = &executing->memory.reads};
    taking.last_read = executing->memory.reads + budget.weighing;
    census->number++;
    compare_lengths(&taking);
    census->is_unexplained = !taking.search.is_importing &&
                             taking.explained_bytes <= excess(taking.process_bytes, census->process_bytes) / 2;
    census->time_us = taking.time_us;
    census->process_bytes = taking.process_bytes;
    search_free(&taking.search);
    close(pagemap_fd);
}

/* A process that has been counted before comes first, since it takes two censuses to show anything. */
static uint64_t claim_of(struct keepers *keepers, const struct process *process)
{
    const struct census *census = census_of(keepers, process);
    uint64_t gained_bytes = excess(bytes_of(process), census ? census->process_bytes : 0);
    return census ? gained_bytes : excess(bytes_of(process), process->bytes_at_census) / COUNTED_PROCESSES;
}

static uint64_t step_of(const struct keepers_cue *cue, uint64_t share)
{
    return (uint64_t)((double)cue->yardstick_bytes * cue->leisure) / share;
}

static bool is_due(const struct keepers *keepers, uint64_t now_us, const struct keepers_cue *cue)
{
    uint64_t used_bytes = cue->used_bytes, headroom_bytes = cue->headroom_bytes;
    if (headroom_bytes < LEAST_HEADROOM_BYTES)
        return false;
    /* The last ones before a kill decide. Headroom can halve only a few times, and the other half will last as long. */
    if (excess(used_bytes, keepers->peak_bytes) >= headroom_bytes &&
        now_us - keepers->time_us >= LONGEST_NS / MICROSECOND_NS)
        return true;
    if (keepers->rested_us > now_us + (uint64_t)BURST_US * TIME_SHARE)
        return false;
    /* With time to spare, a small gain has to last: each round of a loop makes one that does not. */
    if (now_us - keepers->time_us > now_us / SLOW_TIME_SHARE + SLOW_US &&
        (double)(now_us - keepers->ungained_us) > SLOW_US * (cue->leisure - 1))
        return true;
    return excess(used_bytes, keepers->peak_bytes) >=
           max_u64(min_u64(step_of(cue, STEP_SHARE), headroom_bytes), LEAST_STEP_BYTES);
}

/* Readings wait during a census, so it is brief where the job could reach its limit meanwhile. */
static struct budget budget_of(uint64_t since_us, const struct keepers_cue *cue, bool is_new_peak)
{
    uint64_t most = clamp_u64(cue->headroom_bytes / FILLED_PER_READ_BYTES, LEAST_READS, MOST_READS);
    uint64_t earned = min_u64((uint64_t)((double)since_us / MICROSECONDS_PER_READ / pow(cue->leisure, 2)), most);
    /* A short search of the libraries seldom gets far, and is worth it only where there may be no other. */
    bool has_libraries = is_new_peak && (earned >= LEAST_READS || cue->leisure <= 1);
    return (struct budget){max_u64(earned, LEAST_READS), has_libraries ? earned : 0,
                           min_u64(most, (uint64_t)WEIGHED_AT_LENGTH * WEIGHING_READS)};
}

void keepers_run(struct keepers *keepers, const struct keepers_cue *cue)
{
    struct processes *processes = keepers->looks->processes;
    uint64_t used_bytes = cue->used_bytes;
    uint64_t now_us = trace_now_us(processes->trace), gained_bytes = excess(used_bytes, keepers->peak_bytes);
    keepers->trough_bytes = min_u64(keepers->trough_bytes, used_bytes);
    if (used_bytes - keepers->trough_bytes < max_u64(step_of(cue, SLOW_STEP_SHARE), LEAST_STEP_BYTES))
        keepers->ungained_us = now_us;
    if (!is_due(keepers, now_us, cue))
        return;
    struct process *grower = NULL, *eldest = NULL;
    uint64_t most_bytes = 0, started_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    PROCESS_FOR_EACH (process, processes) {
        if (process->end.is_gone || process->end.has_exited || !looks_interpreter(keepers->looks, process))
            continue;
        process_refresh_memory(process);
        uint64_t claim_bytes = claim_of(keepers, process);
        grower = claim_bytes >= most_bytes ? process : grower;
        most_bytes = max_u64(most_bytes, claim_bytes);
        process->bytes_at_census = bytes_of(process);
        eldest = process;
    }
    struct budget budget = budget_of(now_us - keepers->time_us, cue, gained_bytes >= LEAST_STEP_BYTES);
    if (grower)
        take_census(keepers, grower, budget);
    /* It may keep what its workers have made in shared memory, which is then in no process's figure. */
    if (eldest != grower && most_bytes < gained_bytes / 2)
        take_census(keepers, eldest, budget);
    uint64_t cost_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - started_ns) / MICROSECOND_NS;
    keepers->rested_us = max_u64(keepers->rested_us, now_us) + cost_us * TIME_SHARE;
    keepers->peak_bytes = max_u64(keepers->peak_bytes, used_bytes);
    keepers->trough_bytes = used_bytes;
    keepers->time_us = keepers->ungained_us = now_us;
}
