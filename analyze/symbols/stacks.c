#include "symbols/stacks.h"

#include "base/intern.h"
#include "sources/julia_names.h"
#include "sources/r_script.h"
#include "symbols/binaries.h"
#include "symbols/frame_rank.h"
#include "symbols/notebooks.h"
#include "symbols/r_frames.h"

#define PLENTY_OF_BYTES (256 * MIB) /* of all that is interned: beyond this, stacks are no longer joined */

enum { MAX_FRAMES = 1024 };

typedef VECTOR(struct frame) frame_list;

static struct table by_content = {.value_size = sizeof(const struct stack *)};

static struct table ranks = {.value_size = sizeof(unsigned)};

struct frame stack_interpreted_frame(struct catalog *catalog, const struct link *link)
{
    const struct code *code = &catalog->codes.items[link->owner - 1];
    const char *path = code->file[0] == '/'                   ? code->file
                       : code->folder && code->file[0] != '<' ? intern_format("%s/%s", code->folder, code->file)
                                                              : NULL;
    bool is_in_cell = is_cell_file(code->file);
    struct cell cell = is_in_cell ? cell_find(catalog, code->file) : (struct cell){0};
    struct frame frame = {
        *code->function ? code->function : NULL,
        *code->file ? code->file : NULL,
        link->position,
        .language = link->language,
        .source = {path, link->position, code->loaded_unix_us, catalog->owner, cell.text, code->image},
        .is_in_cell = is_in_cell,
        .cell = cell.number};
    if (frame.language == FRAME_R)
        r_frame_complete(&frame, code, catalog_stored(catalog, link).items);
    return frame;
}

/* Source that was edited between the build and the run is not what ran either. */
static uint64_t built_unix_us(struct module *module)
{
    if (module->built_unix_us)
        return module->built_unix_us;
    struct stat file;
    uint64_t built = stat(module->path, &file) == 0 ? (uint64_t)file.st_mtime * SECOND_US + SECOND_US : UINT64_MAX;
    return module->built_unix_us = min_u64(built, module->loaded_unix_us);
}

/* Julia's functions are compiled, and so come as native frames. */
static void recognise_julia(struct frame *frame)
{
    bool is_generated = frame->module && strcmp(frame->module, GENERATED_MODULE_PATH) == 0;
    if (!frame->file || !frame->function || !(ends_with(frame->file, ".jl") || is_generated))
        return;
    frame->language = FRAME_JULIA;
    frame->function = julia_function_name(frame->function);
    frame->module = NULL;
    frame->offset = 0;
}

static void add_native_frames(frame_list *list, const struct catalog *catalog, const struct link *link)
{
    struct module *module = link->owner ? &catalog->modules.items[link->owner - 1] : NULL;
    struct locations found = catalog_stored(catalog, link);
    if (module && !(found.count && found.items->line)) { /* at a job's end, libraries' lines are not stored */
        struct locations here = binary_locate(module, link->position);
        found = here.count && (!found.count || here.items->line) ? here : found;
    }
    const struct frame nameless = {.module = module ? module->path : NULL, .offset = link->position};
    if (!found.count)
        vector_push(list, nameless);
    for (size_t level = 0; level < found.count; level++) {
        const struct location *location = &found.items[level];
        struct frame frame = nameless;
        frame.is_inlined = level + 1 < found.count;
        frame.function = location->function;
        frame.file = location->file;
        frame.line = location->file ? location->line : 0;
        recognise_julia(&frame);
        if (module && frame.line &&
            (frame.language == FRAME_JULIA ? !julia_library_file(frame.file) : !is_library_path(module->path)))
            frame.source = (struct source){frame.file,     frame.line, built_unix_us(module),
                                           catalog->owner, NULL,       module->images.paths[0]};
        vector_push(list, frame);
    }
}

/* Many stacks have the same frames, and to rank one takes many patterns. */
static enum frame_rank rank_of(const struct frame *frame, const struct frame *callee)
{
    uint64_t key = hash_pair(hash_pair(frame_key(frame), (uintptr_t)frame->module), callee ? frame_key(callee) : 0);
    unsigned *rank_plus_one = table_at(&ranks, key | 1);
    if (!*rank_plus_one)
        *rank_plus_one = frame_rank_of(frame, callee) + 1;
    return (enum frame_rank)(*rank_plus_one - 1);
}

/* Returns the lead. */
static const struct frame *rank_frames(struct frame *frames, size_t count)
{
    const struct frame *lead = frames;
    for (size_t i = 0; i < count; i++) {
        frames[i].rank = rank_of(&frames[i], i ? &frames[i - 1] : NULL);
        lead = frames[i].rank > lead->rank ? &frames[i] : lead;
    }
    while (lead + 1 < frames + count && is_comprehension_in(lead, lead + 1))
        lead++;
    return lead;
}

static const struct stack *intern_stack(const frame_list *list, bool is_cut)
{
    uint64_t key = is_cut;
    FOR_EACH (frame, list)
        key = hash_pair(key, frame_key(frame));
    const struct stack **known = table_at(&by_content, key | 1);
    if (*known)
        return *known;
    size_t count = list->count;
    struct frame *frames = intern_copy(list->items, count * sizeof *frames);
    const struct frame *lead = rank_frames(frames, count);
    return *known = intern_copy(&(struct stack){frames, count, lead, is_cut, key, NULL}, sizeof(struct stack));
}

/* Stacks are kept written out, and so can take far more room than in the trace. Once they have taken much, later ones
 * keep only their inner frames. */
static size_t frames_allowed(const struct catalog *catalog)
{
    enum { PLENTY_OF_FRAMES = 2 << 20, INNER_FRAMES = 16 };
    return catalog->resolved_frames < PLENTY_OF_FRAMES           ? MAX_FRAMES
           : catalog->resolved_frames < PLENTY_OF_FRAMES * 3 / 2 ? INNER_FRAMES
                                                                 : 1;
}

const struct stack *stack_resolve(struct catalog *catalog, uint64_t id)
{
    if (!id)
        return NULL;
    const struct stack *const *known = table_find(&catalog->stacks, id);
    if (known)
        return *known;
    frame_list list = {0};
    bool is_cut = false;
    uint64_t next = id;
    for (size_t most_frames = frames_allowed(catalog); next && list.count < most_frames;) {
        const struct link *link = &catalog->links.items[next - 1];
        if (is_interpreted_language(link->language))
            vector_push(&list, stack_interpreted_frame(catalog, link));
        else if (link->language == FRAME_NATIVE)
            add_native_frames(&list, catalog, link);
        is_cut |= link->language == FRAME_CUT;
        next = link->caller;
    }
    catalog->resolved_frames += list.count;
    const struct stack *stack = list.count ? intern_stack(&list, is_cut || next) : NULL;
    vector_free(&list);
    return *(const struct stack **)table_at(&catalog->stacks, id) = stack;
}

enum frame_rank stack_link_rank(struct catalog *catalog, const struct link *link)
{
    frame_list list = {0};
    if (is_interpreted_language(link->language))
        vector_push(&list, stack_interpreted_frame(catalog, link));
    else if (link->language == FRAME_NATIVE)
        add_native_frames(&list, catalog, link);
    enum frame_rank rank = list.items ? rank_frames(list.items, list.count)->rank : FRAME_RANK_RUNTIME;
    vector_free(&list);
    return rank;
}

struct line stack_line(struct catalog *catalog, uint64_t id)
{
    catalog->lines.value_size = sizeof(struct line);
    struct line *line = table_at(&catalog->lines, id);
    if (line->key)
        return *line;
    frame_list list = {0};
    for (uint64_t next = id; next && list.count < MAX_FRAMES; next = catalog->links.items[next - 1].caller)
        if (is_interpreted_language(catalog->links.items[next - 1].language))
            vector_push(&list, stack_interpreted_frame(catalog, &catalog->links.items[next - 1]));
    if (list.items) {
        const struct frame *lead = rank_frames(list.items, list.count);
        *line = (struct line){lead > list.items ? hash_text(0, lead[-1].function) : 0, lead->rank,
                              lead->rank > list.items->rank, .main_key = 0};
        const struct frame *root = &list.items[list.count - 1];
        line->main_key = root->function && strcmp(root->function, "<module>") == 0 ? frame_key(root) : 0;
        FOR_EACH (frame, &list)
            line->key = frame == lead || frame_is_own(frame) ? hash_pair(line->key, frame_key(frame)) : line->key;
    }
    line->key |= 1;
    vector_free(&list);
    return *line;
}

const struct stack *stack_join(const struct stack *inner, size_t count, const struct stack *outer)
{
    if (!count || intern_total_bytes() > PLENTY_OF_BYTES)
        return outer;
    frame_list list = {0};
    for (size_t i = 0; i < count + outer->count; i++)
        vector_push(&list, i < count ? inner->frames[i] : outer->frames[i - count]);
    const struct stack *joined = intern_stack(&list, outer->is_cut);
    vector_free(&list);
    return joined;
}

const struct stack *stack_led_by(const struct stack *stack, const struct frame *lead)
{
    struct stack led = *stack;
    led.inner_lead = stack->lead;
    led.lead = lead;
    led.key = hash_pair(stack->key, (uint64_t)(lead - stack->frames));
    const struct stack **known = table_at(&by_content, led.key | 1);
    return *known = *known ? *known : intern_copy(&led, sizeof led);
}

const struct frame *stack_find(const struct stack *stack, uint64_t key)
{
    for (size_t i = 0; stack && i < stack->count; i++)
        if (frame_key(&stack->frames[i]) == key)
            return &stack->frames[i];
    return NULL;
}

bool stack_is_of_first_thread(const struct stack *stack)
{
    for (size_t i = stack ? stack->count : 0; i--;)
        if (stack->frames[i].function && starts_with(stack->frames[i].function, "__libc_start_main"))
            return true;
    return false;
}

void stacks_release(void)
{
    table_free(&by_content);
    table_free(&ranks);
    r_scripts_release();
}
