#include "recorder/ingest/sites.h"

#include "memtrace/containers.h"
#include "recorder/output/trace.h"

/* These bound the recorder's memory, which is charged to the job. Past them, new stacks keep only the outer frames
 * that they share with known ones. */
enum { MAX_FRAMES = 3 << 16, MAX_STACK_KEYS = 3 << 18 };

struct owner {
    uint32_t id;
    enum frame_language language;
};

struct site {
    uint32_t stack;
    enum site_role role;
    double calls, allocated_bytes; /* since the totals were last written */
};

static struct table owners = {.value_size = sizeof(struct owner)};
static struct table frames = {.value_size = sizeof(uint32_t)};
static struct table stacks = {.value_size = sizeof(uint32_t)}; /* the innermost frame, by key */
static struct table site_ids = {.value_size = sizeof(uint32_t)};
static VECTOR(struct site) sites; /* site N is item N - 1 */
static uint32_t module_count, code_count;

static void define_owner(const union event *event, uint32_t process)
{
    uint64_t key = event->definition.key;
    if (!key || table_find(&owners, key) || owners.count >= MAX_FRAMES)
        return;
    const char *first = (const char *)(&event->definition + 1), *second = first + strlen(first) + 1;
    struct owner *owner = table_at(&owners, key);
    if (event_type(event->head) == EVENT_MODULE) {
        *owner = (struct owner){++module_count, FRAME_NATIVE};
        trace_write(RECORD_MODULE, &(struct module_record){owner->id, event->definition.load_address, first, second});
    } else {
        *owner = (struct owner){++code_count, FRAME_PYTHON};
        trace_write(RECORD_CODE, &(struct code_record){owner->id, process, first, second});
    }
}

static void note_cut_stacks(void)
{
    static bool is_noted;
    if (!is_noted)
        trace_note(0, NOTE_STACKS_CUT, 0, NULL);
    is_noted = true;
}

/* Returns 0 if the table is full. */
static uint32_t frame_for(uint32_t caller, struct owner owner, uint64_t position)
{
    uint64_t key = hash_add(hash_pair((uint64_t)caller << 32 | owner.id, owner.language), position) | 1;
    const uint32_t *known = table_find(&frames, key);
    if (known)
        return *known;
    if (frames.count >= MAX_FRAMES) {
        note_cut_stacks();
        return 0;
    }
    uint32_t id = (uint32_t)frames.count + 1;
    *(uint32_t *)table_at(&frames, key) = id;
    trace_write(RECORD_FRAME, &(struct frame_record){id, caller, owner.language, owner.id, position});
    return id;
}

static void define_stack(const union event *event)
{
    uint64_t key = event->definition.key;
    if (!key || table_find(&stacks, key))
        return;
    if (stacks.count >= MAX_STACK_KEYS) {
        note_cut_stacks();
        return;
    }
    const struct stack_frame *list = (const void *)(&event->definition + 1);
    size_t count = excess(event_words(event->head) * sizeof(uint64_t), sizeof event->definition) / sizeof *list;
    uint32_t innermost = count >= MAX_STACK_FRAMES ? frame_for(0, (struct owner){0, FRAME_CUT}, 0) : 0;
    for (size_t i = min_u64(count, MAX_STACK_FRAMES); i--;) {
        const struct owner *owner = table_find(&owners, list[i].owner_key);
        uint32_t next = frame_for(innermost, owner ? *owner : (struct owner){0, FRAME_NATIVE}, list[i].position);
        if (!next)
            break;
        innermost = next;
    }
    *(uint32_t *)table_at(&stacks, key) = innermost;
}

void sites_define(const union event *event, uint32_t process)
{
    if (event_type(event->head) == EVENT_STACK)
        define_stack(event);
    else if (event_words(event->head) * sizeof(uint64_t) > sizeof event->definition)
        define_owner(event, process);
}

uint32_t site_for(enum site_role role, uint32_t stack, const char *label, const char *symbol)
{
    uint32_t *id = table_at(&site_ids, hash_text(hash_text(hash_pair(role, stack), label), symbol) | 1);
    if (!*id) {
        vector_push(&sites, (struct site){.stack = stack, .role = role});
        *id = (uint32_t)sites.count;
        trace_write(RECORD_SITE, &(struct site_record){*id, role, stack, label, symbol});
    }
    return *id;
}

uint32_t site_for_key(enum site_role role, uint64_t stack_key)
{
    static struct {
        uint64_t key;
        uint32_t site;
        enum site_role role;
    } recent[256]; /* with --sample 0, this is asked for every call */
    __typeof__(*recent) *known = &recent[(stack_key >> 1) % LENGTH_OF(recent)];
    if (known->key == stack_key && known->role == role)
        return known->site;
    const uint32_t *frame = table_find(&stacks, stack_key);
    if (!frame)
        return site_for(role, 0, NULL, NULL);
    *known = (__typeof__(*recent)){stack_key, site_for(role, *frame, NULL, NULL), role};
    return known->site;
}

enum site_role site_role(uint32_t site)
{
    return sites.items[site - 1].role;
}

uint32_t site_stack(uint32_t site)
{
    return sites.items[site - 1].stack;
}

void site_count_calls(uint32_t site, double calls, uint64_t size)
{
    sites.items[site - 1].calls += calls;
    sites.items[site - 1].allocated_bytes += calls * (double)size;
}

void sites_write_totals(void)
{
    for (size_t i = 0; i < sites.count && !trace_is_congested(); i++) {
        struct site *site = &sites.items[i];
        if (site->calls > 0 && site->allocated_bytes < 1e19)
            trace_write(RECORD_TOTALS,
                        &(struct totals_record){i + 1, (uint64_t)(site->calls + 0.5), (uint64_t)site->allocated_bytes});
        site->calls = site->allocated_bytes = 0;
    }
}
