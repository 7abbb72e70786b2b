#include "cures/match.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/intern.h"
#include "cures/family.h"
#include "cures/traits.h"
#include "memtrace/units.h"

enum {
    NEAR_LINES = 6,           /* on either side: what is done with a result is seldom further away */
    BUDGET_PERCENT = 60,      /* of the room: the rest is for what a program takes beside its own budget */
    MOST_BUDGET_PERCENT = 85, /* for a setting that covers all of the program, and that it may pass for a moment */
    MOST_OWN_LINES = 16,
};

typedef VECTOR(const char *) text_list;

/* The query, with the texts of each aspect but the frames and the commands. */
struct scene {
    const struct cure_query *query;
    struct family family;
    text_list texts[ASPECT_COUNT];
};

void cure_query_add(struct cure_query *query, const struct stack *stack)
{
    size_t i = 0;
    while (i < MOST_QUERY_STACKS && query->stacks[i] && query->stacks[i] != stack)
        i++;
    if (i < MOST_QUERY_STACKS)
        query->stacks[i] = stack;
}

static void add_source(struct scene *scene, struct table *seen, const struct frame *frame)
{
    if (!frame_is_own(frame) || seen->count >= MOST_OWN_LINES || table_find(seen, frame_key(frame) | 1))
        return;
    table_at(seen, frame_key(frame) | 1);
    struct source source = frame->source;
    for (source.line = excess(frame->line, NEAR_LINES); source.line <= frame->line + NEAR_LINES; source.line++) {
        const char *text = source_text(&source);
        if (text && *text != '#')
            vector_push(&scene->texts[ASPECT_NEAR], text);
        if (text && source.line == frame->line)
            vector_push(&scene->texts[ASPECT_LINE], text);
    }
}

static void add_settings(struct scene *scene)
{
    const struct process *process = scene->query->process;
    for (const char *at = process && process->settings ? process->settings : ""; *(at += strspn(at, "\n"));
         at = strchrnul(at, '\n'))
        vector_push(&scene->texts[ASPECT_SETTING], intern_span(at, strcspn(at, "\n")));
}

static struct scene scene_of(const struct cure_query *query)
{
    struct scene scene = {.query = query, .family = family_of(query->process, query->processes)};
    struct table seen = TABLE_OF(bool);
    for (size_t i = 0; i < MOST_QUERY_STACKS && query->stacks[i]; i++)
        for (size_t depth = 0; depth < query->stacks[i]->count; depth++)
            add_source(&scene, &seen, &query->stacks[i]->frames[depth]);
    table_free(&seen);
    add_settings(&scene);
    for (size_t i = 0; i < MOST_QUERY_FACTS; i++)
        if (query->facts[i])
            vector_push(&scene.texts[ASPECT_FACT], query->facts[i]);
    if (query->process && (query->process->is_go || query->process->runs_jvm))
        vector_push(&scene.texts[ASPECT_FACT], query->process->is_go ? "go" : "jvm");
    return scene;
}

static void scene_free(struct scene *scene)
{
    for (size_t i = 0; i < ASPECT_COUNT; i++)
        vector_free(&scene->texts[i]);
}

static bool matches(const struct scene *scene, enum aspect aspect, const char *pattern)
{
    const struct stack *const *stacks = scene->query->stacks;
    for (size_t i = 0; aspect == ASPECT_FRAME && i < MOST_QUERY_STACKS && stacks[i]; i++)
        for (size_t depth = 0; depth < stacks[i]->count; depth++)
            if (frame_matches(&stacks[i]->frames[depth], pattern))
                return true;
    const struct family *family = &scene->family;
    for (size_t i = 0; i < family->count; i++)
        if ((aspect == ASPECT_COMMAND || (aspect == ASPECT_PROGRAM && i == 0) ||
             (aspect == ASPECT_STARTER && family->line[i] == family->starter)) &&
            command_matches(family->line[i], pattern))
            return true;
    pattern = aspect == ASPECT_LINE || aspect == ASPECT_NEAR ? intern_format("*%s*", pattern) : pattern;
    FOR_EACH (text, &scene->texts[aspect])
        if (fnmatch(pattern, *text, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

/* How closely a rule fits. */
struct fit {
    const struct rule *rule; /* NULL if it does not */
    size_t conditions, letters;
};

static struct fit fit_of(const struct scene *scene, const struct rule *rule)
{
    struct fit fit = {.rule = rule};
    FOR_EACH (condition, &rule->conditions) {
        size_t letters = 0;
        FOR_EACH (pattern, &condition->patterns->texts)
            if (strlen(*pattern) > letters && matches(scene, condition->aspect, *pattern))
                letters = strlen(*pattern);
        if (!letters != condition->is_negated)
            return (struct fit){0};
        fit.conditions += !condition->is_negated;
        fit.letters += letters;
    }
    return fit;
}

static bool is_closer(struct fit fit, struct fit best)
{
    if (!fit.rule || !best.rule)
        return fit.rule;
    if (fit.rule->entry->layer != best.rule->entry->layer)
        return fit.rule->entry->layer > best.rule->entry->layer;
    if (fit.rule->priority != best.rule->priority)
        return fit.rule->priority > best.rule->priority;
    return fit.conditions != best.conditions ? fit.conditions > best.conditions : fit.letters > best.letters;
}

/* A program's setting covers all that it holds, and a library's only the library's part. */
static uint64_t room_for(const struct cure_query *query, const struct rule *rule)
{
    bool is_of_program = false, is_of_part = false;
    FOR_EACH (condition, &rule->conditions) {
        is_of_program |= condition->aspect == ASPECT_PROGRAM && !condition->is_negated;
        is_of_part |= condition->aspect == ASPECT_FRAME && !condition->is_negated;
    }
    return max_u64(query->room_bytes, is_of_program && !is_of_part ? query->program_room_bytes : 0);
}

/* Down to two digits, as people type a setting. */
static uint64_t round_mib(uint64_t bytes)
{
    uint64_t mib = bytes / MIB, step = 1;
    while (mib / step >= 100)
        step *= 10;
    return mib / step * step;
}

/* NULL if it is not known. */
static const char *figure_text(const struct cure_query *query, const struct rule *rule, enum figure figure)
{
    uint64_t budget_bytes = percent_of(room_for(query, rule), BUDGET_PERCENT),
             each_mib = round_mib(budget_bytes / max_u64(query->workers, 1));
    const uint64_t values[FIGURE_UNKNOWN] = {
        [FIGURE_LIMIT] = query->limit_bytes,
        [FIGURE_MEM] = query->mem_bytes,
        [FIGURE_HELD] = query->held_bytes,
        [FIGURE_BUDGET] = round_mib(budget_bytes),
        [FIGURE_BUDGET_MIB] = round_mib(budget_bytes),
        [FIGURE_BUDGET_EACH] = each_mib,
        [FIGURE_BUDGET_EACH_MIB] = each_mib,
        [FIGURE_MOST_EACH_MIB] =
            round_mib(percent_of(room_for(query, rule), MOST_BUDGET_PERCENT) / max_u64(query->workers, 1)),
        [FIGURE_WORKERS] = query->workers,
        [FIGURE_FIT] = query->fitting_workers};
    uint64_t value = values[figure];
    if (!value)
        return NULL;
    if (figure == FIGURE_LIMIT || figure == FIGURE_HELD)
        return intern_text(SIZE(value));
    if (figure == FIGURE_MEM)
        return intern_text(format_mem_option(value).text);
    return intern_format("%" PRIu64 "%s", value, figure == FIGURE_BUDGET || figure == FIGURE_BUDGET_EACH ? "M" : "");
}

/* NULL if it needs a figure that is not known. */
static const char *filled_in(const struct cure_query *query, const struct rule *rule)
{
    const char *done = "", *text = rule->cure;
    for (const char *at = text; *at; at++) {
        enum figure figure = FIGURE_LIMIT;
        size_t length = figure_at(at, &figure);
        if (!length)
            continue;
        const char *value = figure_text(query, rule, figure);
        if (!value)
            return NULL;
        done = intern_format("%s%.*s%s", done, (int)(at - text), text, value);
        text = at + length;
    }
    return intern_format("%s%s", done, text);
}

struct cure cure_find(const struct cure_query *query, const char *generic)
{
    struct scene scene = scene_of(query);
    struct cure cure = {generic, NULL};
    struct fit best = {0};
    uint64_t mechanisms = (uint64_t)1 << query->mechanism | (uint64_t)query->is_also_growth << FINDING_UNCLEAR_GROWTH;
    FOR_EACH (rule, &cure_table()->rules) {
        struct fit fit = rule->mechanisms & mechanisms ? fit_of(&scene, rule) : (struct fit){0};
        const char *text = is_closer(fit, best) ? filled_in(query, rule) : NULL;
        if (text) {
            const char *source = entry_text(rule->entry, "source");
            cure = (struct cure){text, intern_text(source ? source : rule->entry->path)};
            best = fit;
        }
    }
    scene_free(&scene);
    return cure;
}

bool query_has_trait(const struct cure_query *query, enum trait trait)
{
    struct scene scene = scene_of(query);
    bool has_trait = false;
    FOR_EACH (rule, &cure_table()->rules)
        has_trait = has_trait || (rule->trait == trait && fit_of(&scene, rule).rule);
    scene_free(&scene);
    return has_trait;
}
