#include "trace/job_marks.h"

#include "memtrace/marks.h"

enum {
    MOST_MARKS = 1 << 15,
    RARE_SHARE = 16, /* a kind that has less than this part of them is thinned only if all are so rare */
};

struct kind {
    size_t count, seen;
    uint64_t skipped;
};

/* Leaves out every second one, counting from the latest of each kind. Returns how many went. */
static size_t thin(job_mark_list *marks, bool by_kind)
{
    struct table kinds = TABLE_OF(struct kind);
    FOR_EACH (mark, marks)
        ((struct kind *)table_at(&kinds, by_kind ? mark->kind | 1 : 1))->count++;
    size_t kept = 0, count = marks->count;
    FOR_EACH (mark, marks) {
        struct kind *kind = table_at(&kinds, by_kind ? mark->kind | 1 : 1);
        mark->skipped += kind->skipped;
        kind->skipped = 0;
        if (kind->count >= count / RARE_SHARE && (kind->count - ++kind->seen) % 2) {
            kind->skipped = mark->skipped + 1;
            free(mark->text);
        } else {
            marks->items[kept++] = *mark;
        }
    }
    table_free(&kinds);
    marks->count = kept;
    return count - kept;
}

uint64_t job_marks_take(job_mark_list *marks, const struct record *record)
{
    struct mark_record mark;
    record_unpack(record, &mark);
    if (marks->count == MOST_MARKS && !thin(marks, true))
        thin(marks, false);
    char *text = copy_span(mark.text, strnlen(mark.text, MARK_TEXT_BYTES - 1));
    vector_push(marks,
                (struct job_mark){mark.time_us, mark.pid, mark.skipped, mark_kind(text), mark.is_of_shell, text});
    return mark.time_us;
}

/* Several may have the same microsecond, and qsort need not keep their order. */
static int by_time_and_place(const void *a, const void *b)
{
    const struct job_mark *first = *(struct job_mark *const *)a, *second = *(struct job_mark *const *)b;
    int order = compare_u64(first->time_us, second->time_us);
    return order ? order : compare_u64((uintptr_t)first, (uintptr_t)second);
}

void job_marks_finish(job_mark_list *marks)
{
    VECTOR(struct job_mark *) order = {0};
    job_mark_list sorted = {0};
    FOR_EACH (mark, marks)
        vector_push(&order, mark);
    vector_sort(&order, by_time_and_place);
    FOR_EACH (mark, &order)
        vector_push(&sorted, **mark);
    vector_free(&order);
    vector_free(marks);
    *marks = sorted;
}

void job_marks_free(job_mark_list *marks)
{
    FOR_EACH (mark, marks)
        free(mark->text);
    vector_free(marks);
}
