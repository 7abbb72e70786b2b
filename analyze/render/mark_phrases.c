#include "render/mark_phrases.h"

#include <ctype.h>

#include "base/intern.h"
#include "memtrace/units.h"
#include "render/terminal.h"

enum {
    MARK_COLUMNS = 80,
    INNER_TIMES = 4, /* a kind with so many marks for each round is a step inside it */
};

/* Text that could be taken for a part of memtrace's own sentence is put in quotes. */
static const char *phrase_of(const struct job_mark *mark)
{
    size_t blanks = 0;
    bool is_plain = *mark->text;
    for (const char *at = mark->text; *at; at++) {
        blanks += *at == ' ';
        is_plain &= isalnum((unsigned char)*at) || strchr(" /_-", *at);
    }
    const char *text = terminal_shorten(mark->text, MARK_COLUMNS);
    return is_plain && blanks <= 1 ? intern_text(text) : intern_format("\"%s\"", text);
}

static const char *opening(const struct report *report)
{
    if (report->outcome.kill)
        return "It was killed in";
    if (report->outcome.is_running)
        return "It is in";
    return report->outcome.kind == OUTCOME_COMPLETED ? "Its peak came in" : "It was in";
}

const char *marks_sentence(const struct report *report)
{
    const struct rounds_seen *rounds = &report->rounds;
    if (!rounds->last)
        return NULL;
    const struct job_mark *round = rounds->list.count ? rounds->list.items[rounds->list.count - 1].mark : rounds->last;
    const char *place = round->kind == rounds->last->kind
                            ? phrase_of(rounds->last)
                            : intern_format("%s, at %s", phrase_of(round), phrase_of(rounds->last));
    if (!rounds->gained_bytes)
        return intern_format("%s %s.", opening(report), place);
    return intern_format("%s %s; %seach %s gained %s.", opening(report), place,
                         rounds->gaining_since ? intern_format("from %s on, ", phrase_of(rounds->gaining_since)) : "",
                         rounds->name, SIZE(rounds->gained_bytes));
}

/* Where a stretch of the run has several, one of the rarest kind says most: the epoch, and not a step. */
drawn_mark_list marks_to_draw(const struct report *report, size_t most)
{
    const job_mark_list *marks = &report->facts.marks;
    const struct job_mark *lead = report->rounds.last ? report->rounds.last : marks->items;
    struct table counts = TABLE_OF(size_t);
    FOR_EACH (mark, marks)
        ++*(size_t *)table_at(&counts, mark->kind | 1);
    const struct rounds_seen *rounds = &report->rounds;
    size_t most_count =
        rounds->list.count ? INNER_TIMES * *(size_t *)table_at(&counts, rounds->list.items->mark->kind | 1) : SIZE_MAX;
    drawn_mark_list drawn = {0};
    uint64_t last_stretch = UINT64_MAX;
    size_t least_count = 0;
    FOR_EACH (mark, marks) {
        uint64_t stretch = scale(mark->time_us, most, report->facts.end.time_us + 1);
        size_t count = *(size_t *)table_at(&counts, mark->kind | 1);
        bool is_echo =
            mark->pid != lead->pid && drawn.count && strcmp(drawn.items[drawn.count - 1].text, mark->text) == 0;
        if (is_echo || count > most_count || (stretch == last_stretch && count >= least_count))
            continue;
        drawn.count -= stretch == last_stretch;
        bool is_minor = rounds->list.count && count > 1 && mark->kind != rounds->list.items->mark->kind &&
                        mark->time_us > rounds->list.items->time_us;
        vector_push(&drawn, (struct drawn_mark){mark->time_us, mark->text, is_minor});
        last_stretch = stretch;
        least_count = count;
    }
    table_free(&counts);
    return drawn;
}
