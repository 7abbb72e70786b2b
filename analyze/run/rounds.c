#include "run/rounds.h"

#include <ctype.h>

#include "base/intern.h"
#include "memtrace/marks.h"
#include "memtrace/trend.h"

#define DYING_TOGETHER_US SECOND_US /* a process that ended this shortly before was still a part of what happened */

enum {
    FEWEST_ROUNDS = 3,
    LAST_ROUND_TIMES = 4, /* of the longest before it; a job is slow at its limit. After more, the loop has ended */
    MOST_KINDS = 256,     /* that are tried, the latest first */
    LONGER_PERCENT = 75,  /* an outer loop may have begun a little after the inner one's first mark */
    LONGEST_NAME_BYTES = 24,
    MOST_DIGITS = 15,
    FREQUENT_MARKS = 256, /* of a kind with fewer, none has been left out */
    SKIPPED_TIMES = 2,    /* a loop may make another mark beside its number */
    TREND_SAMPLES = 5,    /* trend.h needs so many */
    LATE_SHARE = 4,       /* of the rounds: a rise that began after more is said to have */
    NOISE_SHARE = 50,     /* of the use: the peaks of like rounds differ by less */
};

typedef __typeof__(((struct rounds_seen *)NULL)->list) round_list;

/* An earlier command's last mark says nothing of what a later one was doing. */
static bool still_holds(const struct facts *facts, const struct job_mark *mark, uint64_t until_us, struct table *ended)
{
    if (mark->is_of_shell || table_find(ended, mark->pid + 1))
        return mark->is_of_shell;
    FOR_EACH (process, &facts->processes)
        if (process->pid == mark->pid && process->start_us <= mark->time_us &&
            (!process->has_ended || process->end_us + DYING_TOGETHER_US * process_has_failed(process) >= until_us))
            return true;
    table_at(ended, mark->pid + 1);
    return false;
}

static const struct job_mark *find_last(const struct facts *facts, const struct process *preferred, uint64_t until_us)
{
    const struct job_mark *last = NULL;
    FOR_EACH (mark, &facts->marks)
        if (preferred && mark->pid == preferred->pid && mark->time_us >= preferred->start_us &&
            mark->time_us <= until_us)
            last = mark;
    struct table ended = TABLE_OF(bool);
    for (size_t i = facts->marks.count; !last && i-- && ended.count < MOST_KINDS;)
        if (facts->marks.items[i].time_us <= until_us && still_holds(facts, &facts->marks.items[i], until_us, &ended))
            last = &facts->marks.items[i];
    table_free(&ended);
    return last;
}

static bool read_number(const char **cursor, uint64_t *number)
{
    size_t digits = strspn(*cursor, "0123456789");
    *number = strtoull(*cursor, NULL, 10);
    *cursor += digits;
    return digits && digits <= MOST_DIGITS && !(**cursor == '.' && isdigit((unsigned char)(*cursor)[1]));
}

/* The latest run in which the number does not fall, with one round for each number. Empty unless it counts evenly. */
static round_list count_by_number(const round_list *marks, bool has_gaps)
{
    round_list rounds = {0};
    bool is_even = true;
    FOR_EACH (each, marks) {
        struct round round = *each;
        const char *text = round.mark->text + mark_stem_length(round.mark->text);
        bool has_number = read_number(&text, &round.number);
        /* With far more marks left out than the number has risen, it has started again meanwhile. */
        uint64_t unseen = has_gaps ? round.mark->skipped / SKIPPED_TIMES : 0;
        if (!has_number || (rounds.count && round.number < rounds.items[rounds.count - 1].number + unseen))
            rounds.count = 0;
        if (has_number && (!rounds.count || round.number > rounds.items[rounds.count - 1].number))
            vector_push(&rounds, round);
    }
    for (size_t i = 2; i < rounds.count; i++)
        is_even &=
            rounds.items[i].number - rounds.items[i - 1].number == rounds.items[1].number - rounds.items[0].number;
    if (rounds.count < FEWEST_ROUNDS || !(is_even || has_gaps))
        vector_free(&rounds);
    return rounds;
}

/* The word before the number. */
static const char *name_in(const char *text)
{
    size_t end = mark_stem_length(text), start;
    while (end && !isalpha((unsigned char)text[end - 1]) && !(text[end - 1] & 0x80))
        end--;
    for (start = end; start && text[start - 1] != ' ' && text[start - 1] != '[';)
        start--;
    return end > start && end - start <= LONGEST_NAME_BYTES ? intern_span(text + start, end - start) : "round";
}

static uint64_t planned_in(const char *text)
{
    uint64_t number, planned;
    text += mark_stem_length(text);
    read_number(&text, &number);
    text += strspn(text, " ");
    size_t link = *text == '/' ? 1 : starts_with(text, "of ") ? 2 : 0;
    text += link + strspn(text + link, " ");
    return link && read_number(&text, &planned) && planned >= number ? planned : 0;
}

static bool is_still_going(const round_list *rounds, uint64_t until_us)
{
    uint64_t longest_us = 0;
    for (size_t i = 1; i < rounds->count; i++)
        longest_us = max_u64(longest_us, rounds->items[i].time_us - rounds->items[i - 1].time_us);
    return rounds->count >= FEWEST_ROUNDS &&
           until_us - rounds->items[rounds->count - 1].time_us <= LAST_ROUND_TIMES * longest_us;
}

/* The loop of this kind, up to the last mark; its list is empty if there is none. */
static struct rounds_seen loop_of(const struct facts *facts, const struct job_mark *last, uint64_t kind,
                                  uint64_t until_us)
{
    struct rounds_seen loop = {last, .name = "round"};
    for (const struct job_mark *mark = facts->marks.items; mark <= last; mark++)
        if (mark->kind == kind && (mark->pid == last->pid || (mark->is_of_shell && last->is_of_shell)))
            vector_push(&loop.list, (struct round){mark->time_us, 0, mark});
    bool has_gaps = false;
    FOR_EACH (round, &loop.list) {
        round->number = (uint64_t)(round - loop.list.items);
        has_gaps |= round->mark->skipped && loop.list.count >= FREQUENT_MARKS;
    }
    round_list numbered = count_by_number(&loop.list, has_gaps);
    loop.counting = numbered.count ? ROUNDS_BY_NUMBER : has_gaps ? ROUNDS_UNCOUNTED : ROUNDS_BY_MARK;
    if (numbered.count) {
        vector_free(&loop.list);
        loop.list = numbered;
        loop.name = name_in(numbered.items->mark->text);
        loop.planned = planned_in(numbered.items[numbered.count - 1].mark->text);
    }
    if (!is_still_going(&loop.list, until_us))
        vector_free(&loop.list);
    return loop;
}

static bool is_outer(const struct rounds_seen *loop, const struct rounds_seen *rival, uint64_t until_us)
{
    const round_list *one = &loop->list, *other = &rival->list;
    if (!one->count || !other->count)
        return one->count;
    uint64_t one_us = until_us - one->items->time_us, other_us = until_us - other->items->time_us;
    if (min_u64(one_us, other_us) < percent_of(max_u64(one_us, other_us), LONGER_PERCENT))
        return one_us > other_us;
    return loop->counting != rival->counting ? loop->counting > rival->counting : one->count < other->count;
}

/* With too few samples for trend.h: whether each step is at least half of the mean. */
static struct trend short_trend(const struct sample *samples, size_t count)
{
    uint64_t gained_bytes = excess(samples[count - 1].bytes, samples->bytes);
    for (size_t i = 1; i < count; i++)
        if (count < FEWEST_ROUNDS || excess(samples[i].bytes, samples[i - 1].bytes) < gained_bytes / (count - 1) / 2)
            return (struct trend){0};
    return (struct trend){
        .from_us = samples->time_us, .to_us = samples[count - 1].time_us, .gained_bytes = gained_bytes};
}

/* The estimator is given the peak of each finished round, with the round's number for its time. */
static void measure_gain(struct rounds_seen *rounds, const struct usage_series *usage)
{
    size_t count = rounds->list.count - 1, next = 0;
    const struct point *points = usage->points.items;
    struct sample *samples = allocate_zeroed(count, sizeof *samples);
    for (size_t i = 0; i < count; i++) {
        const struct round *round = &rounds->list.items[i];
        while (next < usage->points.count && points[next].time_us <= round->time_us)
            next++;
        samples[i] = (struct sample){round[1].number, .bytes = next ? points[next - 1].used_bytes : 0};
        for (; next < usage->points.count && points[next].time_us <= round[1].time_us; next++)
            samples[i].bytes = max_u64(samples[i].bytes, points[next].used_bytes);
    }
    struct trend trend = count < TREND_SAMPLES ? short_trend(samples, count) : trend_of(samples, count);
    if (trend.gained_bytes > MIB + samples[count - 1].bytes / NOISE_SHARE) {
        rounds->gained_bytes = scale(trend.gained_bytes, 1, trend.to_us - trend.from_us);
        rounds->gaining_since = trend.first > count / LATE_SHARE ? rounds->list.items[trend.first + 1].mark : NULL;
    }
    free(samples);
}

struct rounds_seen rounds_find(const struct facts *facts, const struct usage_series *usage,
                               const struct process *preferred, uint64_t until_us)
{
    struct rounds_seen best = {.last = find_last(facts, preferred, until_us)};
    struct table tried = TABLE_OF(bool);
    for (size_t i = best.last ? (size_t)(best.last - facts->marks.items) + 1 : 0; i-- && tried.count < MOST_KINDS;) {
        uint64_t kind = facts->marks.items[i].kind;
        if (table_find(&tried, kind | 1))
            continue;
        table_at(&tried, kind | 1);
        struct rounds_seen loop = loop_of(facts, best.last, kind, until_us);
        bool is_better = is_outer(&loop, &best, until_us);
        free(is_better ? best.list.items : loop.list.items);
        best = is_better ? loop : best;
    }
    table_free(&tried);
    if (best.list.count && best.counting != ROUNDS_UNCOUNTED)
        measure_gain(&best, usage);
    return best;
}

size_t rounds_between(const struct rounds_seen *rounds, uint64_t from_us, uint64_t to_us)
{
    size_t count = 0;
    FOR_EACH (round, &rounds->list)
        count += round->time_us >= from_us && round->time_us <= to_us;
    return count;
}

bool rounds_end_in_sight(const struct rounds_seen *rounds)
{
    return rounds->list.count && rounds->planned &&
           rounds->list.items[rounds->list.count - 1].number >= rounds->planned / 2;
}
