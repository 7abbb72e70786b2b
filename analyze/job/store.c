#include "job/store.h"

#include "base/intern.h"
#include "memtrace/r_calls.h"
#include "run/outcome.h"
#include "symbols/binaries.h"
#include "symbols/stacks.h"
#include "trace/append.h"
#include "trace/remote_writer.h"
#include "trace/weights.h"

#define QUICK_LOCK_WAIT_NS (250 * MILLISECOND_NS)
#define LOCK_WAIT_NS (2 * SECOND_NS)
#define QUICK_WALL_NS (2 * SECOND_NS) /* the launcher ends a run that takes three */
#define LEAST_CPU_NS (30 * MILLISECOND_NS)
#define SILENCE_S 120 /* a living recorder writes more often than this */

/* A job that succeeded pays at most this part of its own time. */
enum { JOB_TIME_PARTS = 200 };

struct weighed_stack {
    uint32_t stack;
    uint64_t bytes;
};

struct storer {
    struct appender appender;
    struct catalog catalog;
    VECTOR(struct weighed_stack) stacks; /* those that held most come first */
    struct table seen;                   /* addresses */
    uint64_t deadline_ns, cpu_deadline_ns;
    bool is_quick, is_printing;
    struct stored result;
};

static int heaviest_first(const void *a, const void *b)
{
    return compare_u64(((const struct weighed_stack *)b)->bytes, ((const struct weighed_stack *)a)->bytes);
}

static void weigh_stacks(struct storer *storer, struct reader *reader)
{
    uint64_t *weights = allocate_zeroed(storer->catalog.sites.count, sizeof *weights);
    struct table writers = TABLE_OF(struct writer_record);
    reader_rewind(reader);
    for (const struct record *record; (record = reader_next(reader));) {
        weights_take(weights, &storer->catalog, record);
        if (record->type == RECORD_WRITER) {
            struct writer_record writer;
            record_unpack(record, &writer);
            if (writer.stack && writer.stack <= storer->catalog.links.count)
                *(struct writer_record *)table_at(&writers, hash_pair(writer.stack, writer.site) | 1) = writer;
        }
    }
    for (size_t i = 0; i < storer->catalog.sites.count; i++)
        vector_push(&storer->stacks, (struct weighed_stack){storer->catalog.sites.items[i].stack, weights[i]});
    free(weights);
    /* A writer matters as much as the memory that it writes. */
    TABLE_FOR_EACH (struct writer_record, writer, &writers) {
        bool has_site = writer->site && writer->site <= storer->catalog.sites.count;
        uint64_t bytes = has_site ? storer->stacks.items[writer->site - 1].bytes : 0;
        vector_push(&storer->stacks, (struct weighed_stack){(uint32_t)writer->stack, excess(bytes, 1)});
    }
    table_free(&writers);
    vector_sort(&storer->stacks, heaviest_first);
}

static void note_missing(struct stored *result, const char *path)
{
    FOR_EACH (known, &result->missing)
        if (*known == path)
            return;
    vector_push(&result->missing, path);
}

/* A name without a line is looked up again by a full run, as the debug information may have been installed since. */
static void store_address(struct storer *storer, const struct module *module, const struct link *link)
{
    struct locations known = catalog_stored(&storer->catalog, link), found = {0};
    if (!known.count || (!known.items->line && !storer->is_quick))
        found = binary_locate(module, link->position);
    if (known.count && (!found.count || !found.items->line)) {
        storer->result.known_addresses++;
        return;
    }
    for (size_t level = 0; level < found.count; level++)
        appender_add(&storer->appender, RECORD_SYMBOL,
                     &(struct symbol_record){link->owner, link->position, level, found.items[level].line,
                                             found.items[level].function, found.items[level].file});
    storer->result.added_addresses += found.count > 0;
    if (!found.count && module->path[0] == '/' && !binary_is_available(module))
        note_missing(&storer->result, module->path);
}

/* The script may be edited as soon as the job has failed. */
static void store_r_place(struct storer *storer, uint32_t id)
{
    const struct link *link = &storer->catalog.links.items[id - 1];
    struct frame frame = stack_interpreted_frame(&storer->catalog, link);
    if (!catalog_stored(&storer->catalog, link).count && (frame.file || frame.is_passing))
        appender_add(&storer->appender, RECORD_SYMBOL,
                     &(struct symbol_record){0, id, 0, frame.line, frame.function, frame.file});
}

static bool has_time(const struct storer *storer)
{
    return !storer->is_quick ||
           (now_ns() < storer->deadline_ns && clock_ns(CLOCK_PROCESS_CPUTIME_ID) < storer->cpu_deadline_ns);
}

/* Each is written by itself, so that a slow library does not cost the user's own names. */
enum part { PART_NONE, PART_R_SCRIPT, PART_OWN_MODULES, PART_LIBRARIES };

static enum part part_of(const struct module *module, const struct link *link)
{
    if (module)
        return module_is_foreign(module) ? PART_LIBRARIES : PART_OWN_MODULES;
    return link->language == FRAME_R && link->position >= R_POSITION_IS_HASHED ? PART_R_SCRIPT : PART_NONE;
}

static void store_part(struct storer *storer, enum part wanted)
{
    const struct catalog *catalog = &storer->catalog;
    bool *is_walked = allocate_zeroed(catalog->links.count + 1, sizeof(bool));
    FOR_EACH (weighed, &storer->stacks) {
        if (weighed != storer->stacks.items && !has_time(storer))
            break;
        for (uint32_t id = weighed->stack; id && !is_walked[id]; id = catalog->links.items[id - 1].caller) {
            const struct link *link = &catalog->links.items[id - 1];
            is_walked[id] = true;
            const struct module *module =
                link->language == FRAME_NATIVE && link->owner ? &catalog->modules.items[link->owner - 1] : NULL;
            if (part_of(module, link) != wanted || table_find(&storer->seen, link_place_key(link)))
                continue;
            table_at(&storer->seen, link_place_key(link));
            if (module)
                store_address(storer, module, link);
            else
                store_r_place(storer, id);
        }
    }
    free(is_walked);
    if (storer->is_printing)
        appender_print(&storer->appender);
    else
        storer->result.error = appender_commit(&storer->appender);
}

/* Some cluster file systems have no locks, and some keep them to one node. */
static bool may_still_grow(const struct appender *appender, const struct facts *facts)
{
    return !(appender->has_locks && trace_is_of_this_host(facts)) && trace_is_fresh(facts, SILENCE_S);
}

static void store_with_facts(struct storer *storer, struct reader *reader, struct facts *facts)
{
    struct outcome outcome = outcome_find(facts);
    bool is_well = outcome.kind == OUTCOME_COMPLETED || (outcome.is_running && !outcome.kill);
    if (facts->following) {
        storer->result.error =
            intern_format("%s holds several traces. Store the symbols of each before you join them", facts->path);
    } else if (facts->damage) {
        storer->result.error = intern_format("%s is %s, so nothing that is added to it could be read. It is left as it "
                                             "is; --html makes a report that needs no binaries",
                                             facts->path, facts->damage);
    } else if (!storer->is_printing && (facts->is_growing || may_still_grow(&storer->appender, facts))) {
        storer->result.error = intern_format(
            "%s may still be being written. Store its symbols two minutes after the job has ended", facts->path);
    } else {
        uint64_t allowed_ns = is_well ? scale(facts->end.time_us, MICROSECOND_NS, JOB_TIME_PARTS) : QUICK_WALL_NS;
        weigh_stacks(storer, reader);
        storer->cpu_deadline_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + max_u64(allowed_ns, LEAST_CPU_NS);
        if (storer->catalog.r_script)
            store_part(storer, PART_R_SCRIPT);
        if (!storer->result.error)
            store_part(storer, PART_OWN_MODULES);
        if (!storer->result.error && has_time(storer) && (!storer->is_quick || allowed_ns > LEAST_CPU_NS))
            store_part(storer, PART_LIBRARIES);
    }
}

static struct stored look_up(const char *path, bool is_quick, bool is_printing)
{
    struct storer storer = {.appender = {.fd = -1},
                            .seen = TABLE_OF(bool),
                            .deadline_ns = now_ns() + QUICK_WALL_NS,
                            .is_quick = is_quick,
                            .is_printing = is_printing};
    const char **error = &storer.result.error;
    *error = is_printing ? NULL : appender_open(&storer.appender, path, is_quick ? QUICK_LOCK_WAIT_NS : LOCK_WAIT_NS);
    struct reader *reader = *error ? NULL : reader_open(path, error);
    if (reader) {
        struct facts facts;
        storer.catalog = catalog_new(reader_owner(reader));
        if (facts_read(reader, path, &facts, &storer.catalog, error))
            store_with_facts(&storer, reader, &facts);
        facts_free(&facts);
        catalog_free(&storer.catalog);
        reader_close(reader);
    }
    appender_close(&storer.appender);
    vector_free(&storer.stacks);
    table_free(&storer.seen);
    return storer.result;
}

struct stored store_symbols(const char *path, bool is_quick)
{
    return look_up(path, is_quick, false);
}

void print_symbols(const char *path)
{
    struct stored stored = look_up(path, true, true);
    vector_free(&stored.missing);
}
