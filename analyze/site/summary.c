#include "site/summary.h"

#include <malloc.h>
#include <sys/stat.h>

#include "base/own_memory.h"
#include "symbols/binaries.h"
#include "trace/identity.h"

#define MOST_SHARED_BYTES (48 * MIB) /* of the names, stacks and debug information that later jobs may use again */

enum { MOST_OPEN_BINARIES = 256 }; /* each holds a descriptor or two, and the usual limit is 1,024 */

struct listed {
    char *path;
    uint64_t job_key, written_unix_s;
    size_t number;
};

typedef VECTOR(struct listed) listing;

static int by_job(const void *a, const void *b)
{
    const struct listed *first = a, *second = b;
    int order = compare_u64(first->job_key, second->job_key);
    return order ? order : compare_u64(first->number, second->number);
}

/* *kept_bytes is the heap's size after the last release. */
static void release_if_large(uint64_t *kept_bytes)
{
    if (own_memory_read().anonymous_bytes < *kept_bytes + MOST_SHARED_BYTES && binaries_count() < MOST_OPEN_BINARIES)
        return;
    reports_release();
    malloc_trim(0);
    *kept_bytes = own_memory_read().anonymous_bytes;
}

/* A file that is no trace is a job of its own, whose reading will say what is wrong. */
static listing sort_into_jobs(const path_list *paths, progress_teller *tell_progress)
{
    listing entries = {0};
    FOR_EACH (path, paths) {
        struct stat file;
        vector_push(&entries,
                    (struct listed){copy_text(*path), .number = entries.count,
                                    .written_unix_s = stat(*path, &file) ? UINT64_MAX : (uint64_t)file.st_mtime});
    }
    FOR_EACH (entry, &entries) {
        struct identity identity;
        tell_progress("Sorting", entry->number, entries.count);
        if (identity_read(entry->path, &identity, &(const char *){NULL}))
            entry->job_key = job_key(&identity.header, &identity.job);
        if (intern_total_bytes() > MOST_SHARED_BYTES)
            reports_release();
    }
    vector_sort(&entries, by_job);
    return entries;
}

static void read_job(struct summary *summary, const struct listed *first, const struct listed *end,
                     uint64_t since_unix_s)
{
    path_list paths = {0};
    bool is_recent = false;
    for (const struct listed *entry = first; entry < end; entry++) {
        vector_push(&paths, entry->path);
        is_recent |= entry->written_unix_s >= since_unix_s;
    }
    struct job job = is_recent ? job_read(&paths, &(struct question){.is_skimming = true}) : (struct job){0};
    FOR_EACH (error, &job.errors)
        vector_push(&summary->errors, copy_text(*error));
    if (job.domains.count)
        vector_push(&summary->rows, job_row_of(&job));
    summary->trace_count += job.trace_count;
    job_free(&job);
    vector_free(&paths);
}

static int earliest_first(const void *a, const void *b)
{
    const struct job_row *first = a, *second = b;
    int order = compare_u64(first->start_unix_us, second->start_unix_us);
    return order ? order : strverscmp(first->texts[ROW_TRACE], second->texts[ROW_TRACE]);
}

static int most_jobs_first(const void *a, const void *b)
{
    const struct total *first = a, *second = b;
    int order = compare_u64(second->jobs, first->jobs);
    return order ? order : strcmp(first->name, second->name);
}

static int most_unused_first(const void *a, const void *b)
{
    double first = ((const struct total *)a)->unused_gib_hours, second = ((const struct total *)b)->unused_gib_hours;
    return first > second ? -1 : first < second ? 1 : most_jobs_first(a, b);
}

void total_add(struct total *sum, const struct total *part)
{
    sum->jobs += part->jobs;
    sum->out_of_memory += part->out_of_memory;
    sum->requested_gib_hours += part->requested_gib_hours;
    sum->unused_gib_hours += part->unused_gib_hours;
}

static const char *user_of(const struct job_row *row)
{
    return row->texts[ROW_USER];
}

static const char *memory_cause_of(const struct job_row *row)
{
    return row->is_out_of_memory ? row->texts[ROW_CAUSE] : NULL;
}

/* Rows whose name is NULL are left out. */
static total_list totals_by(const struct summary *summary, const char *(*name_of)(const struct job_row *),
                            int (*compare)(const void *, const void *))
{
    struct table by_name = TABLE_OF(struct total);
    FOR_EACH (row, &summary->rows) {
        const char *name = name_of(row);
        if (!name)
            continue;
        struct total *total = table_at(&by_name, hash_text(0, name) | 1);
        total->name = name;
        total_add(total, &(struct total){name, 1, row->is_out_of_memory, row->has_usage ? row->requested_gib_hours : 0,
                                         row->has_usage ? row->unused_gib_hours : 0});
    }
    total_list totals = {0};
    TABLE_FOR_EACH (struct total, total, &by_name)
        vector_push(&totals, *total);
    table_free(&by_name);
    vector_sort(&totals, compare);
    return totals;
}

struct summary summary_read(const path_list *paths, uint64_t since_unix_s, progress_teller *tell_progress)
{
    struct summary summary = {0};
    listing entries = sort_into_jobs(paths, tell_progress);
    uint64_t kept_bytes = own_memory_read().anonymous_bytes;
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        uint64_t key = entries.items[first].job_key;
        for (end = first + 1; key && end < entries.count && entries.items[end].job_key == key;)
            end++;
        tell_progress("Reading", first, entries.count);
        read_job(&summary, entries.items + first, entries.items + end, since_unix_s);
        release_if_large(&kept_bytes);
    }
    FOR_EACH (entry, &entries)
        free(entry->path);
    vector_free(&entries);
    vector_sort(&summary.rows, earliest_first);
    summary.by_state = totals_by(&summary, job_row_state, most_jobs_first);
    summary.by_cause = totals_by(&summary, memory_cause_of, most_jobs_first);
    summary.by_user = totals_by(&summary, user_of, most_unused_first);
    summary.by_name = totals_by(&summary, job_row_name, most_unused_first);
    FOR_EACH (state, &summary.by_state)
        total_add(&summary.all, state);
    return summary;
}

void summary_free(struct summary *summary)
{
    FOR_EACH (row, &summary->rows)
        job_row_free(row);
    FOR_EACH (error, &summary->errors)
        free(*error);
    vector_free(&summary->rows);
    vector_free(&summary->errors);
    vector_free(&summary->by_state);
    vector_free(&summary->by_cause);
    vector_free(&summary->by_user);
    vector_free(&summary->by_name);
}
