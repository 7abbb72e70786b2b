#include "recorder/ingest/sites.h"

#define MOST_TOTAL_BYTES 1e19 /* just below 2^64; only a damaged ring gives more */

/* These bound the recorder's memory, which is charged to the job. Long before they are reached, the hooks are told to
 * shorten stacks. Past them, new stacks keep only the outer frames that they share with known ones. */
enum { MAX_FRAMES = 3 << 16, MAX_STACK_KEYS = 3 << 18 };

struct owner {
    uint32_t id;
    enum frame_language language;
};

void sites_start(struct sites *sites, struct trace *trace)
{
    sites->trace = trace;
    sites->owners = TABLE_OF(struct owner);
    sites->builds = sites->objects = TABLE_OF(uint64_t);
    sites->frames = sites->stacks = sites->ids = TABLE_OF(uint32_t);
}

static uint64_t build_key(const char *path, const char *build_id)
{
    return hash_text(FRAME_NATIVE, *build_id ? build_id : path) | 1;
}

static void define_module(struct sites *sites, uint64_t key, const char *path, const char *build_id,
                          uint64_t load_address)
{
    *(struct owner *)table_at(&sites->owners, key) = (struct owner){++sites->module_count, FRAME_NATIVE};
    *(uint64_t *)table_at(&sites->builds, build_key(path, build_id)) = key;
    trace_write(sites->trace, RECORD_MODULE,
                &(struct module_record){sites->module_count, load_address, path, build_id});
}

uint64_t sites_module(struct sites *sites, const char *path, const char *build_id, uint64_t load_address)
{
    uint64_t key = build_key(path, build_id);
    const uint64_t *known = table_find(&sites->builds, key);
    if (known)
        return *known;
    if (sites->owners.count < MAX_FRAMES)
        define_module(sites, key, path, build_id, load_address);
    return key;
}

bool sites_has_function(const struct sites *sites, uint64_t key)
{
    return table_find(&sites->owners, key);
}

static void define_function(struct sites *sites, uint64_t key, enum frame_language language, struct code_record code)
{
    code.id = ++sites->code_count;
    *(struct owner *)table_at(&sites->owners, key) = (struct owner){sites->code_count, language};
    trace_write(sites->trace, RECORD_CODE, &code);
}

void sites_add_function(struct sites *sites, uint64_t key, uint32_t process, const char *name, const char *file)
{
    define_function(sites, key, FRAME_PYTHON, (struct code_record){0, process, name, file});
}

static void define_owner(struct sites *sites, const union event *event, uint32_t process)
{
    uint64_t key = event->definition.key;
    if (!key || table_find(&sites->owners, key) || sites->owners.count >= MAX_FRAMES)
        return;
    const char *first = (const char *)(&event->definition + 1), *second = first + strlen(first) + 1;
    if (event_type(event->head) == EVENT_MODULE) {
        define_module(sites, key, first, second, event->definition.load_address);
    } else if (is_interpreted_language(event->definition.language)) {
        define_function(sites, key, (enum frame_language)event->definition.language,
                        (struct code_record){0, process, first, second});
    }
}

/* The hooks send a file again once they have forgotten that they did. */
static void write_object_piece(struct sites *sites, const struct object_event *piece)
{
    const struct owner *owner = piece->key ? table_find(&sites->owners, piece->key) : NULL;
    if (!owner || owner->language != FRAME_NATIVE)
        return;
    uint64_t *written_bytes = table_at(&sites->objects, piece->key);
    if (!*written_bytes && piece->file_bytes > MOST_OBJECT_BYTES - sites->object_bytes) {
        trace_note_capacity(sites->trace, CAPACITY_OBJECTS);
        *written_bytes = UINT64_MAX;
    }
    if (piece->offset < *written_bytes || piece->offset >= min_u64(piece->file_bytes, MOST_OBJECT_BYTES))
        return;
    sites->object_bytes += *written_bytes ? 0 : piece->file_bytes;
    size_t size = min_u64(min_u64(piece->file_bytes - piece->offset, OBJECT_PIECE_BYTES),
                          excess(event_words(piece->head) * sizeof(uint64_t), sizeof *piece));
    uint64_t *numbers = allocate_zeroed(OBJECT_FIRST_BYTE + size, sizeof *numbers);
    numbers[OBJECT_MODULE] = owner->id;
    numbers[OBJECT_FILE_BYTES] = piece->file_bytes;
    numbers[OBJECT_OFFSET] = piece->offset;
    for (size_t i = 0; i < size; i++)
        numbers[OBJECT_FIRST_BYTE + i] = ((const uint8_t *)(piece + 1))[i];
    trace_write_numbers(sites->trace, RECORD_OBJECT, numbers, OBJECT_FIRST_BYTE + size);
    free(numbers);
    *written_bytes = piece->offset + OBJECT_PIECE_BYTES;
}

static void note_cut_stacks(struct sites *sites)
{
    if (!sites->has_cut_note)
        trace_note(sites->trace, 0, NOTE_STACKS_CUT, 0, NULL);
    sites->has_cut_note = true;
}

/* Returns 0 if the table is full. */
static uint32_t frame_for(struct sites *sites, uint32_t caller, struct owner owner, uint64_t position)
{
    uint64_t key = hash_add(hash_pair((uint64_t)caller << 32 | owner.id, owner.language), position) | 1;
    const uint32_t *known = table_find(&sites->frames, key);
    if (known)
        return *known;
    if (sites->frames.count >= MAX_FRAMES) {
        note_cut_stacks(sites);
        return 0;
    }
    uint32_t id = (uint32_t)sites->frames.count + 1;
    *(uint32_t *)table_at(&sites->frames, key) = id;
    trace_write(sites->trace, RECORD_FRAME, &(struct frame_record){id, caller, owner.language, owner.id, position});
    return id;
}

uint32_t sites_stack(struct sites *sites, const struct stack_frame *frames, size_t count, bool is_cut)
{
    uint32_t innermost = is_cut ? frame_for(sites, 0, (struct owner){0, FRAME_CUT}, 0) : 0;
    for (size_t i = min_u64(count, MAX_STACK_FRAMES); i--;) {
        const struct owner *owner = table_find(&sites->owners, frames[i].owner_key);
        uint32_t next =
            frame_for(sites, innermost, owner ? *owner : (struct owner){0, FRAME_NATIVE}, frames[i].position);
        if (!next)
            break;
        innermost = next;
    }
    return innermost;
}

uint32_t sites_python_frame(struct sites *sites, uint32_t caller, uint64_t key, uint64_t line)
{
    const struct owner *owner = table_find(&sites->owners, key);
    return owner && owner->language == FRAME_PYTHON ? frame_for(sites, caller, *owner, line) : 0;
}

static void define_stack(struct sites *sites, const union event *event)
{
    uint64_t key = event->definition.key;
    if (!key || table_find(&sites->stacks, key))
        return;
    if (sites->stacks.count >= MAX_STACK_KEYS) {
        note_cut_stacks(sites);
        return;
    }
    const struct stack_frame *list = (const void *)(&event->definition + 1);
    size_t count = excess(event_words(event->head) * sizeof(uint64_t), sizeof event->definition) / sizeof *list;
    bool is_cut = (event_flags(event->head) & STACK_CUT) || count >= MAX_STACK_FRAMES;
    *(uint32_t *)table_at(&sites->stacks, key) = sites_stack(sites, list, count, is_cut);
}

uint32_t sites_kept_frames(struct sites *sites)
{
    static const uint32_t by_eighth[] = {0, 0, 0, 64, 16, 4, 2, 1, 1};
    size_t eighth = max_u64(sites->frames.count / (MAX_FRAMES / 8), sites->stacks.count / (MAX_STACK_KEYS / 8));
    if (by_eighth[eighth])
        trace_note_capacity(sites->trace, CAPACITY_WHOLE_STACKS);
    return by_eighth[eighth];
}

void sites_define(struct sites *sites, const union event *event, uint32_t process)
{
    if (event_type(event->head) == EVENT_STACK)
        define_stack(sites, event);
    else if (event_type(event->head) == EVENT_OBJECT)
        write_object_piece(sites, &event->object);
    else if (event_words(event->head) * sizeof(uint64_t) > sizeof event->definition)
        define_owner(sites, event, process);
}

uint32_t site_for(struct sites *sites, enum site_role role, uint32_t stack, const char *label, const char *symbol)
{
    uint32_t *id = table_at(&sites->ids, hash_text(hash_text(hash_pair(role, stack), label), symbol) | 1);
    if (!*id) {
        vector_push(&sites->list, (struct site){.stack = stack, .role = role});
        *id = (uint32_t)sites->list.count;
        trace_write(sites->trace, RECORD_SITE, &(struct site_record){*id, role, stack, label, symbol});
    }
    return *id;
}

uint32_t site_for_key(struct sites *sites, enum site_role role, uint64_t stack_key)
{
    struct recent_site *known = &sites->recent[(stack_key >> 1) % LENGTH_OF(sites->recent)];
    if (known->key == stack_key && known->role == role)
        return known->site;
    const uint32_t *frame = table_find(&sites->stacks, stack_key);
    if (!frame)
        return site_for(sites, role, 0, NULL, NULL);
    *known = (struct recent_site){.key = stack_key, .site = site_for(sites, role, *frame, NULL, NULL), .role = role};
    return known->site;
}

enum site_role site_role(const struct sites *sites, uint32_t site)
{
    return sites->list.items[site - 1].role;
}

uint32_t site_stack(const struct sites *sites, uint32_t site)
{
    return sites->list.items[site - 1].stack;
}

void site_count_calls(struct sites *sites, uint32_t site, double calls, uint64_t size)
{
    sites->list.items[site - 1].calls += calls;
    sites->list.items[site - 1].allocated_bytes += calls * (double)size;
}

void sites_write_totals(struct sites *sites)
{
    for (size_t i = 0; i < sites->list.count && !trace_is_congested(sites->trace); i++) {
        struct site *site = &sites->list.items[i];
        if (site->calls > 0 && site->allocated_bytes < MOST_TOTAL_BYTES)
            trace_write(sites->trace, RECORD_TOTALS,
                        &(struct totals_record){i + 1, (uint64_t)(site->calls + 0.5), (uint64_t)site->allocated_bytes});
        site->calls = site->allocated_bytes = 0;
    }
}
