#include <inttypes.h>

#include "render/csv_writer.h"
#include "render/drawn_timeline.h"
#include "render/export/exports.h"

static void put_text(FILE *out, const char *text)
{
    fputc(',', out);
    csv_text(out, text);
}

/* Holders are measured less often than use is. Of the moments on either side of a point, the one nearer in use speaks
 * for it, and neither does if use has moved on. *next follows the points. */
static const struct moment *moment_for(const struct timeline *timeline, const struct point *point, size_t *next)
{
    const struct moment *moments = timeline->moments.items, *best = NULL;
    while (*next < timeline->moments.count && moments[*next].time_us < point->time_us)
        ++*next;
    uint64_t least_bytes = percent_of(point->used_bytes, NOTABLE_PERCENT);
    for (size_t i = excess(*next, 1); i <= *next && i < timeline->moments.count; i++) {
        if (distance(moments[i].used_bytes, point->used_bytes) <= least_bytes) {
            least_bytes = distance(moments[i].used_bytes, point->used_bytes);
            best = &moments[i];
        }
    }
    return best;
}

static void put_point(FILE *out, const struct point *point)
{
    fprintf(out, "%" PRIu64 ".%06" PRIu64 ",%" PRIu64 ",%" PRId64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64,
            point->time_us / SECOND_US, point->time_us % SECOND_US, point->used_bytes,
            (int64_t)(point->limit_bytes - point->used_bytes), point->limit_bytes, point->cache_bytes,
            point->dirty_bytes, point->swap_bytes);
}

/* The latest at that time. *next follows the points. */
static const char *mark_for(const job_mark_list *marks, const struct point *point, size_t *next)
{
    while (*next < marks->count && marks->items[*next].time_us <= point->time_us)
        ++*next;
    return *next ? marks->items[*next - 1].text : "";
}

void render_csv(FILE *out, const struct job *job, size_t top)
{
    struct drawn_timeline drawn = drawn_timeline_of(job->domains.items->report);
    size_t columns = min_u64(top ? top : EXPORTED_HOLDERS, drawn.ranking.count), next = 0;
    bool has_many = job->domains.count > 1, has_marks = false;
    FOR_EACH (domain, &job->domains)
        has_marks |= domain->report->facts.marks.count > 0;
    fprintf(out, "time_s,used_bytes,headroom_bytes,limit_bytes,cache_bytes,dirty_bytes,swap_bytes%s%s",
            has_many ? ",host,job_id,trace" : "", has_marks ? ",mark" : "");
    for (size_t rank = 0; rank < columns; rank++)
        put_text(out, drawn_row_label(&drawn, rank));
    fputc('\n', out);
    FOR_EACH (domain, &job->domains) {
        const struct report *report = domain->report;
        size_t next_mark = 0;
        FOR_EACH (point, &report->usage.points) {
            put_point(out, point);
            if (has_many) {
                put_text(out, report_host(report));
                put_text(out, report->facts.job.job_id);
                put_text(out, report->facts.path);
            }
            if (has_marks)
                put_text(out, mark_for(&report->facts.marks, point, &next_mark));
            const struct moment *moment =
                domain == job->domains.items ? moment_for(&drawn.timeline, point, &next) : NULL;
            for (size_t rank = 0; rank < columns; rank++) {
                fputc(',', out);
                if (moment)
                    fprintf(out, "%" PRIu64, moment_entry(moment, drawn.ranking.items[rank]).resident_bytes);
            }
            fputc('\n', out);
        }
    }
    drawn_timeline_free(&drawn);
}
